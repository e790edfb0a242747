"""A damaged label file is read or refused, and nothing else. FACESWEEP_FUZZ_ROUNDS makes the search longer."""

import json
import os
import re
import struct

import numpy as np
import pytest
from helpers import damaged
from label_samples import WITH_KEYPOINTS, YOLO_ROW, coco, cvat, cvat_image, labelme, region, shape, task, voc, write

import facesweep

ROUNDS = int(os.environ.get("FACESWEEP_FUZZ_ROUNDS", 25))
WORDS = ["", "-1", "0", "1e308", "nan", "9" * 5000, "\0", "\r", '"', "[" * 3000, "a" * 300, "é", "*a", "null", "١"]  # noqa: RUF001
VALUES = [None, True, -1, 1e308, float("nan"), 10**400, "", "\0", "\ud800", "a" * 300, [], [[]], [1], {}, {"a": []}]
OUTLINES = '<polygon label="a" points="1,1;9,9;1,9"/><ellipse label="a" cx="9" cy="9" rx="4" ry="2" rotation="3"/>'
SAMPLES = WITH_KEYPOINTS | {
    "voc": {"Annotations/a.xml": voc("a.png"), "ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "a  1"},
    "wider": {"l.dat": "a.png\n2\n1 2 30 40 0 0 0 1 0 0\n20 15 1.5 25 40 1"},
    "info.dat": {"l.dat": "a.png 1 1 2 30 40"},
    "darknet": {"o.data": "train = l.txt\nnames = o.names", "l.txt": "a.png", "o.names": "tile", "a.txt": YOLO_ROW},
    "vec": {"l.vec": struct.pack("<iihh", 1, 36, 0, 0) + b"\0" + np.tile(np.arange(6, dtype="<i2"), 6).tobytes()},
    "cvat outlines": {
        "l.xml": cvat(cvat_image("a.png", OUTLINES), f"<track>{OUTLINES.replace('label', 'frame')}</track>")
    },
    "labelme outlines": {"a.json": labelme("a.png", shape("circle"), shape("polygon", group=1), imageData="AAAA")},
    "label studio outlines": {"l.json": [task("a.png", region({"points": [[1, 1], [9, 9]], "labels": ["a"]}))]},
}


def with_another_value(thing, random):
    if not isinstance(thing, dict | list) or not thing or random.random() < 0.1:
        return VALUES[random.integers(len(VALUES))]
    key = list(thing if isinstance(thing, dict) else range(len(thing)))[random.integers(len(thing))]
    thing[key] = with_another_value(thing[key], random)
    return thing


def mutated(data, random):
    kind = random.integers(4)
    if kind == 0 or b"\0" in data:
        return damaged(data, random)
    if kind > 1 and data.startswith((b"[", b"{")) and b"\n" not in data:
        return json.dumps(with_another_value(json.loads(data), random)).encode()
    words = list(re.finditer(rb"[\w.]+", data))
    start, end = words[random.integers(len(words))].span()
    return data[:start] + WORDS[random.integers(len(WORDS))].encode() + data[end:]


def refusals(folder, names, read, random):
    """How many of the changed files `read` refuses."""
    count = 0
    for number in range(ROUNDS):
        path = folder / names[number % len(names)]
        original = path.read_bytes()
        path.write_bytes(mutated(original, random))
        try:
            read(number)
        except facesweep.DataError:
            count += 1
        path.write_bytes(original)
    return count


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_labels(tmp_path, random, name):
    folder, names = write(tmp_path / "set", SAMPLES[name] | {"a.png": None}), list(SAMPLES[name])
    starts = [folder / names[0]] * (names[0] != "a.txt") + [folder] * (name != "vec")

    def read(number):
        labels = facesweep.read_labels(starts[number // len(names) % len(starts)], split="all")
        assert all(
            np.isfinite(photo.boxes).all() and (photo.boxes[:, 2:] > photo.boxes[:, :2]).all()
            for photo in labels.photos
        )

    assert refusals(folder, names, read, random)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "found",
    [
        {"image": "a.png", "detections": [{"x": 80, "y": 30, "width": 40, "height": 40, "score": 1, "class": "tile"}]},
        [{"image_id": 0, "category_id": 1, "bbox": [80, 30, 40, 40], "score": 1}],
    ],
)
def test_detections(tmp_path, random, found):
    labels = facesweep.read_labels(write(tmp_path, {"a.png": None, "l.json": coco("a.png"), "found": found}))
    assert refusals(tmp_path, ["found"], lambda _: facesweep.evaluate(labels, detections=tmp_path / "found"), random)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", "image,x,y,w,h\n" + ("(" * 130_000 + ",1,1,9,9\n") * 5),
        ("l.txt", "a.jpg" * 50_000 + "!"),
        ("l.xml", "<annotations>" + "<image>" * 50_000),
        (
            "l.yaml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)) + "names: *a60",
        ),
    ],
    ids=["brackets", "suffixes", "nesting", "aliases"],
)
def test_files_that_invite_endless_work(tmp_path, name, text):
    with pytest.raises(facesweep.DataError):
        facesweep.read_labels(write(tmp_path / "set", {name: text}) / name)
