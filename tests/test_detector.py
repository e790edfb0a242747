import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import FACE, finds
from PIL import Image

import facesweep
from facesweep.boxes import overlaps
from facesweep.models.catalogue import bundled_models


@pytest.mark.parametrize("name", ["face", "viola-jones", "viola-jones-triangles"])
def test_the_sample_photo_has_one_face(name):
    found = facesweep.detect(facesweep.sample_photo(), name)
    assert len(found) == 1 and finds(found) and found.scores[0] > 0.8


@pytest.mark.parametrize("name", bundled_models())
def test_threads_sharing_and_pickling_change_nothing(name, portrait):
    image, detector = np.tile(np.asarray(portrait), (2, 2, 1)), facesweep.load(name)
    options = {"threshold": 0, "min_size": 32}
    alone = detector.detect(image, threads=1, **options)
    assert len(alone) >= 4 and (np.diff(alone.scores) <= 0).all() and 0 < alone.scores.min() <= alone.scores.max() < 1
    assert alone.xyxy.min() >= 0 and alone.xyxy.max() <= 1024
    copy = pickle.loads(pickle.dumps(detector))
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda d, n: d.detect(image, threads=n, **options), [detector, detector, copy], [2, 5, 1])
        assert all(result == alone for result in results)


@pytest.mark.parametrize("name", bundled_models())
def test_any_tiny_or_thin_image_is_fine(name, random):
    for shape in [(1, 1), (1, 300), (300, 1, 3), (2, 2, 3), (7, 9), (15, 400, 3), (400, 13), (24, 24), (31, 17, 3)]:
        found = facesweep.detect(random.integers(0, 256, shape, np.uint8), name, min_size=8, threshold=0.99)
        assert found.image_size == shape[1::-1] and found.xyxy.shape == (len(found), 4)


def test_detections_behave_like_a_sequence(portrait):
    found = facesweep.detect(np.tile(np.asarray(portrait), (1, 3, 1)))
    assert len(found) == 3 and [d.score for d in found] == found.scores.tolist()
    assert found[-1][:4] == tuple(found.xywh[2]) and isinstance(found[0].x, float) and found.angles is None
    assert len(found[1:]) == 2 and len(found[found.xyxy[:, 0] < 512]) == 1
    empty = facesweep.detect(np.zeros((100, 100), np.uint8))
    assert type(empty) is type(found) and not empty and empty.xywh.shape == (0, 4) and list(empty) == []


@pytest.mark.parametrize("name", ["face", "viola-jones"])
class TestHardPlaces:
    def test_a_dim_photo(self, name, portrait):
        assert finds(facesweep.detect(np.asarray(portrait) // 10, name))

    def test_a_face_that_fills_the_frame(self, name, portrait):
        assert finds(facesweep.detect(portrait.crop(tuple(FACE)), name), FACE - np.tile(FACE[:2], 2))

    @pytest.mark.parametrize("view", [(178, 0, 512, 512), (0, 62, 272, 512), (0, 0, 272, 178), (188, 62, 512, 512)])
    def test_a_face_at_the_edge(self, name, portrait, view):
        assert finds(facesweep.detect(portrait.crop(view), name), FACE - np.tile(view[:2], 2))

    def test_the_corner_of_a_white_24_megapixel_image(self, name, portrait):
        image = np.full((4000, 6000, 3), 255, np.uint8)
        image[-200:, -300:] = np.asarray(portrait)[:200, :300]
        found = facesweep.detect(image, name)
        assert len(found) == 1 and finds(found, FACE + np.tile([5700, 3800], 2))

    def test_sizes_say_what_is_scanned(self, name, portrait):
        small = portrait.resize((64, 64), Image.Resampling.LANCZOS)
        assert finds(facesweep.detect(small, name, min_size=12), FACE / 8, least=0.4)
        assert not facesweep.detect(small, name, min_size=40) and not facesweep.detect(portrait, name, max_size=40)
        assert finds(facesweep.detect(portrait, name, min_size=116, max_size=116))


def test_a_crowd(portrait):
    head = np.asarray(portrait.crop((130, 20, 322, 244)).resize((48, 56), Image.Resampling.LANCZOS))
    assert len(facesweep.detect(np.tile(head, (25, 40, 1)))) == 1000


@pytest.mark.parametrize("degrees", [0, 25, 70, 90, 140, 180, -110, -40])
def test_rotations(portrait, degrees):
    centred = portrait.crop((225 - 120, 0, 225 + 120, 240))
    found = facesweep.detect(centred.rotate(degrees, Image.Resampling.BICUBIC), rotations=True)
    assert len(found) == 1 and abs((found.angles[0] - degrees + 180) % 360 - 180) < 15
    assert overlaps(found.xyxy, np.array([[67, 67, 173, 173]]))[0, 0] > 0.6


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_sideways_photo_scores_as_an_upright_one(portrait, quarters):
    pixels = np.asarray(portrait.resize((128, 128)))
    upright, turned = (facesweep.detect(np.rot90(pixels, turns), rotations=True) for turns in (0, quarters))
    assert len(turned) == 1 and turned.scores == pytest.approx(upright.scores, abs=0.005)


def test_a_sideways_face_takes_nothing_from_the_upright_ones(portrait):
    pixels = np.asarray(portrait)
    both = np.hstack([pixels, np.rot90(pixels)])
    found = facesweep.detect(both, rotations=True)
    assert len(found) == 2 and found.scores[found.xyxy[:, 0].argmin()] == facesweep.detect(both).scores[0]


def test_bgr_arrays(portrait):
    pixels = np.asarray(portrait)
    assert facesweep.detect(pixels[..., ::-1], bgr=True, threshold=0) == facesweep.detect(pixels, threshold=0)


@pytest.mark.parametrize("name", bundled_models())
def test_classifying_crops(name, portrait):
    face = portrait.crop((180, 78, 270, 168) if name == "eigenboost" else (167, 62, 283, 178))
    scores = facesweep.load(name).classify([face, portrait.crop((350, 100, 466, 216)), np.zeros((20, 20), np.uint8)])
    assert scores[0] > 0.5 > max(scores[1:]) and scores.min() >= 0
    assert facesweep.load(name).classify([]).shape == (0,)


@pytest.mark.parametrize(
    "options", [{"min_size": 0}, {"min_size": np.nan}, {"max_size": 10}, {"threshold": 50}, {"threads": 0}]
)
def test_wrong_settings(options, portrait):
    with pytest.raises(ValueError, match=r"must be|below"):
        facesweep.detect(portrait, **options)


@pytest.mark.parametrize("size", ["5", "0%", "101%", "-5%", "nan%", "five%", "%"])
def test_wrong_percentages(size, portrait):
    with pytest.raises(ValueError, match="or a percentage"):
        facesweep.detect(portrait, min_size=size)


def test_a_percentage_is_of_the_shorter_side(portrait, tmp_path):
    portrait.crop((0, 0, 512, 256)).resize((2048, 1024)).save(path := tmp_path / "wide.jpg")
    share, pixels = (facesweep.detect(path, min_size=size, threshold=0) for size in ("12.5%", 128))
    assert share == pixels != facesweep.detect(path, min_size=256, threshold=0) and finds(share, 4 * FACE)
    assert finds(facesweep.detect(portrait, max_size="30%")) and not facesweep.detect(portrait, max_size="8%")
    assert not facesweep.detect(portrait, min_size="22%", max_size=100)  # in this image the range is empty
    tiny = portrait.resize((64, 64))
    assert facesweep.detect(tiny, min_size="1%", threshold=0) == facesweep.detect(tiny, min_size=4, threshold=0)
    with pytest.raises(ValueError, match="below"):
        facesweep.detect(portrait, min_size="10%", max_size="5%")


def test_enlarging_has_a_limit():
    with pytest.raises(facesweep.ImageError, match="would enlarge"):
        facesweep.detect(np.zeros((8000, 8000), np.uint8), min_size=4)
