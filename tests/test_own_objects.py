"""The default method, on the kinds of data that people bring."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import records, scene, texture, write_crops, write_scenes
from PIL import Image, ImageDraw

import facesweep
from facesweep.boxes import overlaps
from facesweep.methods.evidence import likeliest_classes
from facesweep.options import Options, Sizes
from facesweep.training.naming import Naming
from facesweep.training.networks import planning
from facesweep.training.networks.scenes import as_scenes
from facesweep.training.run import Run
from facesweep.training.sampling.sampler import Sampler
from facesweep.training.shape import measure_shape, measure_sizes

CLASSES = "Left arrow", "right arrow", "=Ball, red"


def signs(random):
    """A photo of arrows of many shapes, which mirror into each other, and of small balls. Each has two points."""
    picture, rows = Image.fromarray(texture(random, 130, 300) // 2 + 60).convert("RGB"), []
    for slot, kind in enumerate(random.permutation(3)):
        width, height = (random.integers(14, 19),) * 2 if kind == 2 else np.exp(random.uniform(3.2, 4.45, 2))
        left, top = 100 * slot + random.uniform(2, 98 - width), random.uniform(2, 128 - height)
        box, base, tip = [left, top, left + width, top + height], *(left + width * np.array([1 - kind % 2, kind % 2]))
        if kind == 2:
            ImageDraw.Draw(picture).ellipse(box, "red")
        else:
            ImageDraw.Draw(picture).polygon([base, top, base, top + height, tip, top + height / 2], "yellow", "black")
        rows.append((box, CLASSES[kind], np.array([[tip, top + height / 2], [base, top]]) * (1, 1, np.nan)[kind]))
    boxes, classes, points = map(np.array, zip(*rows, strict=True))
    return facesweep.Photo(np.asarray(picture), boxes, classes=classes, landmarks=points)


def labelled_signs(count, seed):
    random = np.random.default_rng(seed)
    return facesweep.Labels([signs(random) for _ in range(count)], landmark_names=("tip", "corner"))


def run_on(photos, folder):
    shape = measure_shape(photos)
    return Run(Sampler(photos), shape, folder, sizes=measure_sizes(photos, shape.aspect))


@pytest.fixture(scope="module")
def sign_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "signs.npz"
    facesweep.train(labelled_signs(80, 0), rounds=4, output=path)
    return path


@pytest.mark.slow
def test_classes_shapes_sizes_and_points_in_one_model(sign_model):
    detector, unseen = facesweep.load(sign_model), labelled_signs(20, 1)
    assert set(detector.class_names) == set(CLASSES) and detector.landmark_names == ("tip", "corner")
    figures = facesweep.evaluate(unseen, detector).figures()
    assert all(figures["classes"][name]["average_precision"] > 0.9 for name in CLASSES)
    assert figures["detection_rate"] > 0.85 and figures["precision"] > 0.9
    errors = []
    for photo in unseen.photos:
        found = detector.detect(photo.source)
        for truth, index in np.argwhere(overlaps(photo.boxes, found.xyxy) > 0.5):
            errors += np.linalg.norm(found.landmarks[index] - photo.landmarks[truth], axis=1).tolist()
    assert np.isfinite(errors).sum() > 60 and np.nanmedian(errors) < 4


@pytest.mark.slow
def test_the_command_names_the_classes(sign_model, run):
    Image.fromarray(labelled_signs(1, 2).photos[0].source).save("signs.png")
    words = "detect", "signs.png", "--model", sign_model
    (record,) = records(run(*words, "--format", "jsonl").stdout)
    assert sorted(each["class"] for each in record["detections"]) == sorted(CLASSES)
    assert {each["name"] for each in json.loads(run(*words, "--format", "coco").stdout)["categories"]} == set(CLASSES)
    for output in (run(*words), run(*words, "--format", "csv"), run(*words, "--rotations"), run("inspect", sign_model)):
        assert output.exit_code == 0 and "Ball, red" in output.stdout


@pytest.mark.slow
def test_crops_without_their_surroundings_are_classified(sign_model):
    detector, photos = facesweep.load(sign_model), labelled_signs(20, 3).photos
    objects = [Image.fromarray(photo.source).crop(tuple(box)) for photo in photos for box in photo.boxes]
    background = [texture(np.random.default_rng(side), side, side) // 2 + 60 for side in range(20, 60)]
    assert np.mean(detector.classify(objects) >= 0.5) > 0.9 and np.mean(detector.classify(background) < 0.5) > 0.9


@pytest.mark.slow
def test_from_crops_alone(run, random):
    write_crops(random)
    assert run("train", "--positives", "yes", "--negatives", "no", "--output", "m.npz", "--rounds", 3).exit_code == 0
    figures = facesweep.evaluate(write_scenes(Path("unseen"), 15, seed=1), "m.npz").figures()
    assert figures["average_precision"] > 0.95 and figures["detection_rate"] > 0.8 and figures["precision"] > 0.9
    # It saw no colour, so colour of the same brightness must change nothing.
    grey = np.asarray(Image.open("unseen/0.png"))
    tinted = (grey[..., None] + np.array([15, 0, -15])).clip(0, 255).astype(np.uint8)
    assert len(found := facesweep.detect(grey, "m.npz")) == 2
    assert np.allclose(facesweep.detect(tinted, "m.npz").scores, found.scores, atol=0.01)
    assert not facesweep.load("m.npz").model.proposer.layers[0].weights[:, :, 2:].any()


@pytest.mark.slow
def test_a_time_budget_ends_with_a_model(run):
    result = run("train", write_scenes(Path("data"), 10), "--output", "m.npz", "--minutes", 1e-4)
    assert result.exit_code == 0 and "Stopped after 1 of" in result.stderr and facesweep.load("m.npz").class_names == ()


def test_a_size_alone_asks_for_ferns(run):
    assert run("train", write_scenes(Path("data"), 10), "--output", "m.npz", "--size", 4).exit_code == 0
    model = facesweep.load("m.npz").model
    assert model.kind == "ferns" and 20 < model.sizes.smallest <= 26


def test_sizes_come_from_the_smallest_class_and_grow_with_the_photo():
    boxes = np.array([[0.0, 0, 40, 40]] * 200 + [[0, 0, 10, 10]])
    photo = facesweep.Photo(np.zeros((400, 600), np.uint8), boxes, classes=np.array(["cell"] * 200 + ["speck"]))
    sizes = measure_sizes([photo], 1.0)
    assert Options().size_range(600, 400, sizes) == pytest.approx((10, 100))
    assert Options().size_range(6000, 4000, sizes) == pytest.approx((10, 1000))
    assert Options(min_size=150).size_range(600, 400, sizes) == (150, math.inf)
    assert Options(min_size=40).size_range(600, 400, Sizes(40, 60)) == (40, 60)
    assert Options(max_size="100%").size_range(600, 400, sizes) == pytest.approx((10, 400))
    assert measure_sizes([replace(photo, boxes=10 * boxes, is_crop=True)], 1.0) == Sizes()


def test_a_model_scans_its_own_sizes_by_default(portrait):
    face, tiny = facesweep.load().model, np.full((200, 200, 3), 128, np.uint8)
    tiny[60:124, 60:124] = portrait.resize((64, 64), Image.Resampling.LANCZOS)
    small, large = (facesweep.Detector(replace(face, sizes=sizes)) for sizes in (Sizes(10, 30), Sizes(60)))
    assert (len(small.detect(tiny)), len(small.detect(portrait)), len(small.detect(portrait, max_size=200))) == (
        1,
        0,
        1,
    )
    assert (len(large.detect(tiny)), len(large.detect(tiny, min_size=10))) == (0, 1)
    with pytest.raises(ValueError, match="below the minimum size, 60"):
        large.detect(tiny, max_size=40)


def test_a_maximum_below_the_models_sizes_says_what_to_do(portrait):
    detector = facesweep.Detector(replace(facesweep.load().model, sizes=Sizes(60.123456)))
    with pytest.raises(ValueError, match=r"minimum size, 60\.1, which is the model's own\. Give a lower minimum"):
        detector.detect(portrait, max_size=40)


def test_a_class_gets_no_made_up_plural(run):
    facesweep.Detector(replace(facesweep.load().model, label="bus")).save("m.npz")
    photo = Image.open(facesweep.sample_photo())
    Image.fromarray(np.tile(photo, (1, 2, 1))).save("two.png")
    assert "Found 2 objects (bus) in" in run("detect", "two.png", "--model", "m.npz").stderr
    assert "objects (bus) in" in run("redact", "two.png", "--model", "m.npz", "-o", "o.png", "--no-rotations").stderr


def test_a_drawn_name_stays_inside_the_picture():
    def ink(left):
        found = facesweep.Detection(left, 40, 20, 20, 0.9, class_name="black-bishop")
        return np.asarray(facesweep.draw(np.zeros((80, 200), np.uint8), found))[:39].any(2).sum()

    assert ink(175) == pytest.approx(ink(10), rel=0.15)


def test_boxes_may_crowd_as_the_labels_do(tmp_path):
    def crowding(*boxes):
        return planning.plan_for(run_on([facesweep.Photo(np.zeros((200, 200)), np.array(boxes))], tmp_path)).crowding

    apart, nested = crowding([0.0, 0, 30, 30], [50, 0, 80, 30]), crowding([0.0, 0, 90, 90], [9, 9, 40, 40])
    assert apart == facesweep.load().model.crowding and nested.smallest_part == math.inf
    assert crowding([0.0, 0, 30, 30], [10, 0, 40, 30]).overlap == pytest.approx(0.5)


def test_any_mixture_of_shapes_has_a_window(tmp_path, random):
    for _ in range(200):
        sizes = np.exp(random.uniform(1.4, 4.3, 2) + random.normal(0, random.choice([0, 1]), (5, 2))).clip(4, 79)
        run = run_on([facesweep.Photo(np.zeros((99, 99)), np.hstack([0 * sizes, sizes]))], tmp_path)
        window = planning.plan_for(run).window
        assert 17 < np.hypot(window.object_width / window.squeeze, window.object_height) < 32


def test_landmarks_are_learned_only_if_they_are_given_alike():
    def naming(*shapes, value=1.0):
        photos = [facesweep.Photo("", np.ones((1, 4)), landmarks=np.full(shape, value)) for shape in shapes]
        return Naming.of(facesweep.Labels(photos))

    assert naming((1, 2, 2)) == Naming((), ("point_0", "point_1"), None) and naming((1, 2, 2), value=np.nan) == Naming()
    with pytest.raises(facesweep.DataError, match="numbers of landmarks differ"):
        naming((1, 2, 2), (1, 3, 2))


def test_large_photos_are_reduced_with_their_labels(tmp_path):
    picture, box = Image.new("RGB", (3001, 2000)), [1200.0, 600, 1800, 1100]
    picture.paste("white", tuple(map(int, box)))
    picture.save(tmp_path / "large.jpg")
    large = facesweep.Photo(tmp_path / "large.jpg", np.array([box]), landmarks=np.array([[box[2:]]]))
    reduced, kept = as_scenes(run_on([large, replace(large, boxes=np.array([[0.0, 0, 30, 30]]))], tmp_path))
    shown = Image.open(reduced.source)
    assert kept.source == large.source and shown.width < 1100
    assert np.allclose(shown.convert("L").point(lambda level: level > 128).getbbox(), reduced.boxes[0], atol=1)
    assert np.allclose(reduced.landmarks[0, 0], reduced.boxes[0, 2:])


def test_crops_are_pasted_where_their_boxes_say(tmp_path, random):
    crops = [
        facesweep.Photo(
            np.full((30, 70, 3), colour, np.uint8), np.array([[0.0, 0, 70, 30]]), is_crop=True, classes=[name]
        )
        for name, colour in (("red", (255, 0, 0)), ("blue", (0, 0, 255)))
    ]
    _, *pasted = as_scenes(run_on([*crops, facesweep.Photo(scene(random, 0)[0])], tmp_path))
    assert len(pasted) > 20
    for photo in pasted[:20]:
        for (left, top, right, bottom), name in zip(photo.boxes.astype(int), photo.classes, strict=True):
            assert np.asarray(Image.open(photo.source))[top:bottom, left:right, 0 if name == "red" else 2].mean() > 225


def test_redaction_goes_below_a_models_sizes_and_has_no_upper_limit(portrait):
    tiny, face = np.full((200, 200, 3), 128, np.uint8), facesweep.load().model
    tiny[60:108, 60:108] = portrait.resize((48, 48), Image.Resampling.LANCZOS)
    detector = facesweep.Detector(replace(face, sizes=Sizes(8, 20)))
    assert facesweep.redact_image(tiny, model=detector).getpixel((81, 71)) == (0, 0, 0)
    assert facesweep.redact_image(portrait, model=detector).getpixel((225, 120)) == (0, 0, 0)


def test_doubt_about_the_class_lowers_a_score_but_keeps_a_sure_object():
    classes, margins = likeliest_classes(np.array([[0.0, 20, 0], [1, 1, 1.01]]), np.full(2, 4.0))
    assert classes.tolist() == [1, 2] and margins[0] == pytest.approx(4) and 1 < margins[1] < 3
