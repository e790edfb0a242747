"""What redaction takes for a face."""

import numpy as np
import pytest
from helpers import FACE
from PIL import Image

import facesweep
from facesweep.redaction.finding import is_worth_covering, with_room_for_error
from facesweep.redaction.following import Coverage, Sightings
from facesweep.redaction.weighing import weighed
from facesweep.scan.objects import Objects
from facesweep.scan.suppression import Crowding


def found(*rows):
    """From left, side and score."""
    lefts, sides, scores = np.array(rows, float).reshape(-1, 3).T
    return facesweep.Detections(np.c_[lefts, 0 * lefts, lefts + sides, sides], scores, (1000, 1000))


def scan(*rows):
    """From left, top, side and evidence."""
    rows = np.array(rows, float).reshape(-1, 4)
    return Objects.plain(np.c_[rows[:, :2], rows[:, :2] + rows[:, 2:3]], rows[:, 3], 0 * rows[:, 3])


def evidence_by_left(first, second):
    objects = weighed([scan(*first)], scan(*second), Crowding())
    return dict(zip(objects.boxes[:, 0].round().tolist(), objects.margins.tolist(), strict=True))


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


def test_a_box_that_both_scans_see_counts_for_more():
    sure, both = (0, 900, 200, 5), (300, 0, 40, -0.5)
    evidence = evidence_by_left([sure, both, (400, 0, 40, -0.5)], [sure, both, (500, 0, 40, -0.5)])
    assert evidence[300] > evidence[400] == pytest.approx(evidence[500])


def test_faces_vouch_for_boxes_of_their_size_and_level():
    row = [(50 * place, 100, 40, 3) for place in range(300)]
    beside, below, larger = (20_000, 105, 42, -0.5), (21_000, 600, 42, -0.5), (22_000, 20, 200, -0.5)
    evidence = evidence_by_left(*[[*row, beside, below, larger]] * 2)
    assert evidence[20_000] > 0 > max(evidence[21_000], evidence[22_000])


def test_a_photos_best_box_needs_less_evidence():
    doubtful, sure = (0, 0, 300, -0.3), (900, 900, 30, 3)
    assert evidence_by_left([doubtful], [doubtful])[0] > -0.3 > evidence_by_left([doubtful, sure], [doubtful, sure])[0]
    assert evidence_by_left([], []) == {}


def test_what_detect_finds_is_never_marked_down():
    evidence = evidence_by_left([(0, 900, 20, 5), (100, 0, 300, 0.05)], [(2000, 2000, 300, 0.05)])
    assert evidence[100] >= 0.05 and evidence[2000] < 0
    (displaced,) = evidence_by_left([(100, 100, 100, 0.02)], [(50, 50, 250, 0.05)]).values()
    assert displaced >= 0.05


def test_unclear_boxes_are_enlarged_as_far_as_they_spoil_nothing():
    def widths(*rows):
        return with_room_for_error(found(*rows)).xywh[:, 2].tolist()

    assert widths((0, 30, 0.9), (100, 30, 0.4)) == pytest.approx([30, 39]) and widths() == []
    assert widths((0, 100, 0.4)) == pytest.approx([1000 * 0.014**0.5]) and widths((0, 300, 0.6)) == [300]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_the_smallest_faces_of_a_turned_photo_are_covered(portrait, turns):
    picture = Image.new("RGB", (800, 512), "grey")
    picture.paste(portrait)
    picture.paste(portrait.resize((70, 70), Image.Resampling.LANCZOS), (650, 100))
    after = np.rot90(facesweep.redact_image(np.rot90(picture, turns)), -turns)
    assert not after[110:123, 676:686].any()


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
