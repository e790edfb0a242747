"""Landmarks on their way from a model to every output, with a made-up model whose right answers are known."""

import csv
import io
import json
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import facesweep
from facesweep.boxes import around
from facesweep.methods.base import FACE_LANDMARKS, WindowModel
from facesweep.scan.objects import Objects
from facesweep.scan.window import Window

POINTS = np.array([[-20, -20], [20, -20], [0, 0], [-15, 30], [15, 90]])
"""From the object's centre, in hundredths of its height. The last lies far below it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BrightSquare(WindowModel):
    """Finds the one white square on black, and is surest of it when it is upright with its red half on top."""

    kind = "bright-square"
    views: int = 4
    landmark_names = FACE_LANDMARKS

    def scan(self, pixels):
        return np.empty((0, 3))

    def margins(self, patches):
        return np.zeros(len(patches))

    def resolve(self, pyramid, boxes, margins):
        ys, xs = np.nonzero(pyramid.pixels.max(2) > 128)
        if not len(xs):
            return Objects(np.empty((0, 4)), np.empty(0), np.empty(0), np.empty((0, 5, 2)), np.empty(0, int))
        centre, height = np.array([xs.mean(), ys.mean()]) + 0.5, np.ptp(ys) + 1
        is_upright = np.nonzero(pyramid.pixels[..., 1] > 128)[0].mean() > centre[1] + height / 8
        box, landmarks = around(centre, np.full(2, height)), centre + POINTS * height / 100
        return Objects(
            box[None], np.array([5.0 if is_upright else -5.0]), np.zeros(1), landmarks[None], np.zeros(1, int)
        )


DETECTOR = facesweep.Detector(BrightSquare(window=Window(20, 20, 20, 20), label="face"))
EXPECTED = POINTS + np.array([150, 130])


@pytest.fixture
def pixels():
    pixels = np.zeros((200, 320, 3), np.uint8)
    pixels[80:180, 100:200] = 255
    pixels[80:130, 100:200, 1:] = 0
    return pixels


@pytest.fixture
def detect(run, pixels, monkeypatch):
    """Runs the command with the made-up model."""
    monkeypatch.setattr("facesweep.detector._read", lambda path, version: DETECTOR)
    Image.fromarray(pixels).save("square.png")
    Image.new("RGB", (40, 30)).save("blank.png")
    return lambda *words: run("detect", *words).stdout


def test_they_are_not_clipped_and_are_none_without_them(pixels):
    assert np.allclose(DETECTOR.detect(pixels).landmarks, [EXPECTED]) and EXPECTED[4, 1] > len(pixels)
    assert DETECTOR.detect(0 * pixels).landmarks.shape == (0, 5, 2) and DETECTOR.landmark_names == FACE_LANDMARKS
    without = facesweep.detect(facesweep.sample_photo(), "viola-jones", rotations=True, min_size=80)
    assert without.landmarks is None and without[0].landmarks is None
    assert "landmarks" not in without.to_dict()["detections"][0]


def test_indexing_and_equality(random):
    boxes, points = np.array([[0.0, 0, 9, 9]] * 3), random.uniform(0, 9, (3, 5, 2))
    three = facesweep.Detections(boxes, np.ones(3), (9, 9), landmarks=points)
    assert np.array_equal(three[1].landmarks, points[1]) and np.array_equal(three[[2, 0]].landmarks, points[[2, 0]])
    assert three[np.zeros(3, bool)].landmarks.shape == (0, 5, 2)
    assert three == replace(three, landmarks=points.copy()) and three[0] == three[:1][0] and three[0] != three[1]
    assert three != replace(three, landmarks=points + 1) and three != replace(three, landmarks=None)
    assert len({*three, *three}) == 3


def test_they_are_scaled_back_after_reduced_decoding(pixels, tmp_path):
    Image.fromarray(pixels).resize((2560, 1600), Image.Resampling.NEAREST).save(tmp_path / "large.jpg", quality=95)
    assert np.allclose(DETECTOR.detect(tmp_path / "large.jpg", min_size=400).landmarks, [8 * EXPECTED], atol=4)


def test_they_turn_with_the_object(pixels):
    (turned,) = DETECTOR.detect(np.rot90(pixels), rotations=True)
    assert turned.angle == 90 and np.allclose(turned.landmarks, EXPECTED[:, ::-1] * [1, -1] + [0, 320], atol=0.5)


def test_json_lines_and_to_dict(detect, pixels):
    record = json.loads(detect("square.png", "--format", "jsonl"))
    assert record["detections"][0]["landmarks"] == EXPECTED.tolist()
    assert record == {"image": "square.png", **DETECTOR.detect(pixels).to_dict()}


def test_the_table(detect):
    header, square, blank = (line.split() for line in detect("square.png", "blank.png").splitlines())
    assert header[5:] == [*FACE_LANDMARKS, "image"] and square[5:10] == [f"{x},{y}" for x, y in EXPECTED]
    assert blank == ["-"] * 10 + ["blank.png"]


def test_csv(detect):
    square, blank = csv.DictReader(io.StringIO(detect("square.png", "blank.png", "--format", "csv")))
    assert [[float(square[f"{name}_{axis}"]) for axis in "xy"] for name in FACE_LANDMARKS] == EXPECTED.tolist()
    assert set(blank.values()) == {"blank.png", ""}


def test_coco_keypoints(detect):
    document = json.loads(detect("square.png", "--format", "coco"))
    (annotation,) = document["annotations"]
    assert document["categories"][0]["keypoints"] == list(FACE_LANDMARKS) and annotation["num_keypoints"] == 5
    assert annotation["keypoints"] == np.column_stack([EXPECTED, [2, 2, 2, 2, 1]]).ravel().tolist()


@pytest.mark.parametrize("name", ["results.csv", "results.json"])
def test_results_with_landmarks_read_back_as_labels(detect, name):
    detect("square.png", "blank.png", "--output", name)
    assert [photo.boxes.tolist() for photo in facesweep.read_labels(name).photos] == [[[100, 80, 200, 180]], []]


def test_they_are_drawn(detect):
    detect("square.png", "--draw", "drawn")
    drawn = np.asarray(Image.open("drawn/square.png"))
    assert [drawn[y, x].tolist() for x, y in EXPECTED[:4]] == [[255, 220, 0]] * 4


def test_video(detect, pixels):
    with av.open(str(Path("clip.mkv").absolute()), "w") as file:
        stream = file.add_stream("ffv1", 25, width=320, height=200, pix_fmt="yuv444p")
        for shift in (0, 8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(pixels, shift, 1), "rgb24")))
        file.mux(stream.encode())
    rows = [json.loads(line)["detections"][0] for line in detect("clip.mkv", "--format", "jsonl").splitlines()]
    assert [row["track"] for row in rows] == [1, 1]
    assert np.allclose([row["landmarks"] for row in rows], [EXPECTED, EXPECTED + np.array([8, 0])], atol=0.5)
