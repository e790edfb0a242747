"""What redaction takes for a face."""

import numpy as np
import pytest
from helpers import FACE
from PIL import Image

import facesweep
from facesweep.redaction.finding import is_worth_covering
from facesweep.redaction.following import Coverage, Sightings


def found(*rows):
    """From left, side and score."""
    lefts, sides, scores = np.array(rows, float).reshape(-1, 3).T
    return facesweep.Detections(np.c_[lefts, 0 * lefts, lefts + sides, sides], scores, (1000, 1000))


def coverage_of(frames):
    sightings = Sightings(0.25)
    for number, detections in enumerate(frames):
        sightings.add(detections, number / 10, np.ones(4))
    return Coverage(*sightings.tracks())


def test_doubtful_boxes_are_covered_as_far_as_they_spoil_nothing():
    few = found((0, 900, 0.5), (0, 400, 0.45), (0, 30, 0.3))
    assert is_worth_covering(few, 0.25).tolist() == [True, False, True] and is_worth_covering(few, 0.2).all()
    crowd = found(*((30 * number, 30, 0.49 - number / 200) for number in range(30)))
    worth = is_worth_covering(crowd, 0.25)
    assert 5 < worth.sum() < 20 and worth[: worth.sum()].all()


def test_a_followed_face_needs_less_evidence():
    frames = [found((10 * number, 300, 0.9 if number == 20 else 0.3)) for number in range(40)]
    assert all(len(coverage_of(frames)(number / 10)) for number in range(40))
    frames[20] = found((200, 300, 0.3))
    assert not any(len(coverage_of(frames)(number / 10)) for number in range(40))


@pytest.mark.parametrize(("side", "score", "frames"), [(300, 0.3, 0), (30, 0.3, 1), (300, 0.55, 1), (300, 0.9, 11)])
def test_only_a_clear_face_that_is_seen_once_is_covered_beyond_its_frame(side, score, frames):
    coverage = coverage_of([found((100, side, score)) if number == 10 else found() for number in range(21)])
    assert sum(len(coverage(number / 10)) > 0 for number in range(21)) == frames


@pytest.mark.parametrize("seam", [190, 205, 225, 258])
@pytest.mark.parametrize("width", [512, 1024])
def test_a_face_on_a_panoramas_seam_is_covered_at_both_edges(portrait, tmp_path, seam, width):
    scene = np.pad(np.asarray(portrait).clip(1), ((0, 0), (0, width - 512), (0, 0)), constant_values=90)
    Image.fromarray(np.roll(scene, -seam, 1)).save(tmp_path / "in.png")
    facesweep.redact(tmp_path / "in.png", tmp_path / "out.png")
    left, top, right, bottom = FACE.astype(int)
    assert not np.roll(np.asarray(Image.open(tmp_path / "out.png")), seam, 1)[top:bottom, left:right].any()
