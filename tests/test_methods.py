"""Each scoring kernel against a slow, obvious version."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import slow_except
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from processors import EMULATED, environment_for, python_for

import facesweep
from facesweep.boxes import areas_of, overlaps, shared_areas
from facesweep.features import channels
from facesweep.inspection.visualisation import feature_weights
from facesweep.methods.eigenface import NORMALISATIONS
from facesweep.methods.ferns import VOTES_PER_UNIT
from facesweep.models.catalogue import bundled_models, stock_cascades
from facesweep.scan.stacks import Stack, empty_stack
from facesweep.scan.suppression import distinct_objects, rank, suppress_non_maxima
from facesweep.simd import kernel, padded_copy, padded_empty
from facesweep.simd.target import HAS_DOT_PRODUCT

FERNS = Path(__file__).parent / "format_1/ferns.npz"


@pytest.fixture(scope="module")
def tile(portrait):
    return padded_copy(np.asarray(portrait.convert("L").resize((100, 100)))[:76, :90])


def windows_of(pixels, window):
    """Every scanned window, and its x and y."""
    views = sliding_window_view(pixels, (window.height, window.width))[:: window.stride, :: window.stride]
    return views.reshape(-1, window.height, window.width), window.stride * np.indices(views.shape[:2]).reshape(2, -1).T[
        :, ::-1
    ]


def assert_scan_gives(model, pixels, margins):
    hits, (_, places) = model.scan(pixels), windows_of(pixels, model.window)
    hits = hits[np.lexsort(hits.T[:2])]
    assert np.isfinite(margins).any()
    assert np.array_equal(hits[:, :2], places[np.isfinite(margins)])
    assert np.allclose(hits[:, 2], margins[np.isfinite(margins)], atol=2e-3)


@pytest.mark.parametrize("name", [*sorted(bundled_models().keys() - {"eigenface", "face"}), "ferns"])
def test_a_scan_equals_the_model_on_extracted_windows(name, tile):
    model = facesweep.load(FERNS if name == "ferns" else name).model
    tile = padded_copy(np.asarray(Image.fromarray(tile).resize((120, 102)))) if name == "eigenboost" else tile
    pixels = padded_copy(tile.repeat(2, 0).repeat(2, 1)[:-2, :-2]) if name == "hog" else tile
    pixels = padded_copy(pixels[:, : pixels.shape[1] - (pixels.shape[1] - model.window.width) % model.window.stride])
    assert_scan_gives(model, pixels, model.margins(windows_of(pixels, model.window)[0]))


@pytest.mark.parametrize("name", ["viola-jones", "viola-jones-triangles"])
@pytest.mark.parametrize("stride", [1, 2])
def test_the_cascade_against_trees_walked_by_hand(name, stride, tile):
    model = facesweep.load(name).model
    model = replace(model, window=replace(model.window, stride=stride))
    patches = windows_of(tile, model.window)[0].astype(float)
    inner = patches[:, 1:-1, 1:-1]
    alive, sums = inner.std((1, 2)) > model.flatness, np.zeros(len(patches))
    starts = np.r_[0, model.tree_ends]
    for first, end, least in zip([0, *model.stage_ends], model.stage_ends, model.stage_thresholds, strict=False):
        rows = np.flatnonzero(alive)
        for tree in range(first, end):
            masks = np.array([feature_weights(model, node) for node in range(starts[tree], starts[tree + 1])])
            values = (
                np.tensordot(patches[rows], masks, ((1, 2), (1, 2)))
                / (inner[rows].std((1, 2)) * inner[0].size)[:, None]
            )
            for row, row_values in zip(rows, values, strict=True):
                child = 0
                while True:
                    node, side = starts[tree] + child, int(row_values[child] >= model.thresholds[starts[tree] + child])
                    if not (child := model.children[node, side]):
                        break
                sums[row] += model.leaves[node, side]
        alive &= sums >= least
    assert_scan_gives(model, tile, np.where(alive, sums, -np.inf))


@pytest.mark.parametrize("name", ["haarcascade_frontalface_default", "haarcascade_smile", "lbpcascade_frontalface"])
@pytest.mark.parametrize("stride", [1, 2])
def test_narrow_features_give_what_their_pieces_do(name, stride, portrait):
    if name not in stock_cascades():
        pytest.skip("this cascade is not installed")
    whole, grey = facesweep.load(name).model, np.asarray(portrait.convert("L").resize((100, 100)))
    stages = {"stage_ends": whole.stage_ends[-1:], "stage_thresholds": np.float32([-1e9])}
    for model, pixels in ((whole, grey), (replace(whole, **stages), (grey > 128) * np.uint8(255))):
        wide = replace(model)
        vars(wide)["_is_narrow"] = np.zeros(len(model.corners), bool)
        stack = Stack(padded_copy(pixels).reshape(-1), [pixels.shape])
        hits, expected = (each.scan_at(stack, stride)[0] for each in (model, wide))
        assert model._is_narrow.mean() > 0.8 and len(hits) == len(expected) and np.allclose(hits, expected, 0, 1e-7)
    assert len(hits) > 500


@pytest.mark.parametrize("name", ["haarcascade_frontalface_default", "haarcascade_smile", "viola-jones-triangles"])
def test_no_image_overflows_a_narrow_feature(name):
    model = facesweep.load(name).model
    masks = np.array([feature_weights(model, node) for node in range(400)])
    extremes = 255 * np.maximum(masks.clip(0).sum((1, 2)), -masks.clip(max=0).sum((1, 2)))
    assert extremes[model._is_narrow[:400]].max() < 1 << 15 <= extremes.max()


@pytest.mark.parametrize("name", ["viola-jones", "viola-jones-triangles", "haarcascade_smile"])
def test_a_stack_gives_what_its_images_do(name, portrait):
    model, shapes = facesweep.load(name).model, [(70, 64), (75, 81), (30, 9), (9, 50), (66, 71)]
    model = replace(model, stage_thresholds=model.stage_thresholds - 2)
    head = portrait.convert("L").crop((80, 0, 380, 300))
    images = [padded_copy(np.asarray(head.resize(shape[::-1]))) for shape in shapes]
    stack = empty_stack(shapes)
    for target, image in zip(stack.images(), images, strict=True):
        target[:] = image
    hits, numbers = model.scan_stack(stack)
    assert set(numbers) == {0, 1, 4}
    assert all(np.array_equal(hits[numbers == number], model.scan(image)) for number, image in enumerate(images))


@pytest.mark.parametrize("name", ["viola-jones-triangles", "haarcascade_smile", "lbpcascade_frontalface"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_corners_that_make_no_feature_are_refused(name, axis):
    if name not in stock_cascades().keys() | bundled_models():
        pytest.skip("this cascade is not installed")
    model = facesweep.load(name).model
    corners = model.corners.copy()
    corners[7, 2, axis] = abs(corners[7, 2, axis] - 1)
    with pytest.raises(facesweep.ModelError, match="node 7 make no feature"):
        replace(model, corners=corners)


def test_hog_sums_survive_the_greatest_inputs():
    program = facesweep.load("hog").model._program
    pairs = program.weights.view(np.int8).reshape(len(program.taps), -1, 2).astype(int)
    for run in np.split(pairs, program.run_ends[:-1]):
        assert HAS_DOT_PRODUCT or 127 * max(run.clip(0).sum((0, 2)).max(), -run.clip(max=0).sum((0, 2)).min()) < 1 << 15


def test_ferns_against_plain_indexing(tile):
    ferns = facesweep.load(FERNS).model
    planes = padded_empty((channels.CHANNELS, channels.plane_size(*tile.shape)), np.uint8)
    channels.compute_channels(tile, planes)
    cells, margins = planes[:, : 38 * 45].reshape(-1, 38, 45).astype(int), []
    for x, y in windows_of(tile, ferns.window)[1] // 2:
        values = cells[ferns.cells[..., 0], y + ferns.cells[..., 1], x + ferns.cells[..., 2]]
        outcomes = (values[..., 0] - values[..., 1] > ferns.thresholds) @ [8, 4, 2, 1]
        sums = ferns.votes[np.arange(len(outcomes)), outcomes].cumsum(dtype=int)
        margins.append(
            sums[-1] / VOTES_PER_UNIT if (sums[ferns.stage_ends - 1] >= ferns.stage_thresholds).all() else -np.inf
        )
    assert_scan_gives(ferns, tile, np.array(margins))


def test_the_eigenface_scan_at_its_own_threshold(portrait):
    """It equalises only the windows whose centred correlation comes close, which may lose weak hits but adds none."""
    model, pixels = facesweep.load("eigenface").model, padded_copy(np.asarray(portrait.convert("L").reduce(4)))
    patches = windows_of(pixels, model.window)[0]
    margins, centred = model.margins(patches), replace(model, normalisation="centred").lenient().margins(patches)
    comes_close = centred >= model.threshold - 0.05
    assert_scan_gives(model, pixels, np.where(comes_close, margins, -np.inf))
    assert comes_close[margins.argmax()]


@pytest.mark.parametrize("normalisation", NORMALISATIONS)
def test_every_eigenface_normalisation(normalisation, tile):
    model = replace(facesweep.load("eigenface").model, normalisation=normalisation, threshold=-1.0)
    patches = windows_of(tile, model.window)[0]
    assert_scan_gives(model, tile, model.margins(patches))
    if normalisation == "plain":
        rows, template = patches.reshape(len(patches), -1).astype(float), model.template.reshape(-1)
        assert np.allclose(model.margins(patches), rows @ template / np.linalg.norm(rows, axis=1), atol=1e-4)


def test_eigenboost_features_are_weights_and_reconstruction_error(tile):
    model = facesweep.load("eigenboost").model
    patches, basis = windows_of(tile, model.window)[0][::20], model.eigenfaces.reshape(len(model.eigenfaces), -1)
    rows = patches.reshape(len(patches), -1).astype(float)
    rows = (rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)
    weights = rows @ basis.T
    assert np.allclose(model.features_of(patches).T, np.c_[weights, ((rows - weights @ basis) ** 2).mean(1)], atol=0.01)


def random_boxes(random, count):
    corners, sizes = random.uniform(-20, 300, (count, 2)), np.exp(random.uniform(2, 5, (count, 1)))
    return np.hstack([corners, corners + sizes * random.uniform(0.6, 1.5, (count, 2))]), random.normal(size=count)


def test_suppression_against_a_greedy_reference(random):
    for overlap in (0.2, 0.3, 0.5):
        boxes, scores = random_boxes(random, 400)
        left, expected = np.argsort(-scores), []
        while len(left):
            is_member = overlaps(boxes[left[:1]], boxes[left])[0] > overlap
            votes = np.exp(scores[left[is_member]] / 2)
            expected.append([*votes @ boxes[left[is_member]] / votes.sum(), 2 * np.log(votes.sum()), left[0]])
            left = left[~is_member]
        assert np.allclose(np.column_stack(suppress_non_maxima(boxes, scores, overlap, temperature=2.0)), expected)


def test_no_reported_box_lies_inside_another(random):
    for _ in range(10):
        boxes = distinct_objects(*random_boxes(random, 150))[0]
        inside = shared_areas(boxes, boxes) / areas_of(boxes)
        assert len(boxes) > 10 and (inside - np.eye(len(boxes))).max() < 0.72


SCRIPT = """
import json, facesweep, facesweep.simd
from facesweep.models.catalogue import bundled_models
photo, names = facesweep.sample_photo(), bundled_models()
found = {n: facesweep.detect(photo, n, threshold=0, min_size=40, rotations=n == "face") for n in names}
print(json.dumps([facesweep.simd.LANES, {n: [d[:5] for d in found[n]] for n in names}]))
"""


def detections_on(processor):
    return json.loads(subprocess.check_output([*python_for(processor), "-c", SCRIPT], env=environment_for(processor)))


@pytest.mark.parametrize("processor", slow_except(["portable", "sse4", "avx2", *EMULATED], "portable"))
def test_other_processors_give_the_same_results(processor):
    lanes, theirs = detections_on(processor)
    assert lanes == 8
    for name, ours in detections_on("native")[1].items():
        assert len(ours) and np.allclose(ours, theirs[name], atol=1e-3), name


@pytest.mark.parametrize("count", [0, 1, 2, 7, 1000])
def test_ranking_against_numpy(random, count):
    scores, order = random.integers(50, size=count).astype(float), random.permutation(count)
    kernel(lambda scores, order: rank(scores, order))(scores, order)
    assert np.array_equal(order, np.argsort(-scores, kind="stable"))
