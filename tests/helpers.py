import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from facesweep.boxes import overlaps
from facesweep.simd import padded_copy

FACE = np.array([178.0, 62, 272, 178])
"""Where the face is in the sample photo."""
POINTS = np.array([[204.0, 101], [247, 104], [224, 127], [202, 140], [245, 142]])
"""Its eyes, nose tip and mouth corners."""
COMMAND = [sys.executable, "-m", "facesweep"]


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def slow_except(values, *quick):
    """Parameters of which `make test` runs only the quick ones."""
    return [value if value in quick else pytest.param(value, marks=pytest.mark.slow) for value in values]


def finds(detections, box=FACE, least=0.5):
    return len(detections) > 0 and overlaps(detections.xyxy[:1], np.array([box]))[0, 0] > least


def assert_same_arrays(first_path, second_path):
    with np.load(first_path) as first, np.load(second_path) as second:
        assert first.files == second.files and all(np.array_equal(first[name], second[name]) for name in first.files)


def small_plan(plan, rounds, patches):
    stages = [replace(stage, patches=patches, batch=36, learning_rate=0.01) for stage in plan.stages]
    return replace(plan, stages=stages, rounds=rounds)


def texture(random, height, width):
    """Padded grey pixels with both smooth and sharp parts."""
    coarse = Image.fromarray(random.integers(0, 256, (height // 4 + 2, width // 4 + 2), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return padded_copy((smooth + random.integers(-12, 13, smooth.shape)).clip(0, 255).astype(np.uint8))


def scene(random, count, size=(200, 150), aspect=1.0):
    """A cluttered picture with ringed crosses in it, and their boxes."""
    picture = Image.fromarray(texture(random, size[1], size[0]) // 2 + 60)
    pen, boxes = ImageDraw.Draw(picture), []
    for _ in range(8):
        pen.line(random.integers(0, size[0], 4).tolist(), int(random.integers(256)), 2)
    for slot in range(count):
        height = int(random.integers(26, 44))
        width = round(height * aspect)
        left = slot * size[0] // count + int(random.integers(2, size[0] // count - width - 2))
        top = int(random.integers(2, size[1] - height - 2))
        boxes.append([left, top, left + width, top + height])
        pen.ellipse(boxes[-1], 230, 20, 3)
        pen.line([left + width / 2, top, left + width / 2, top + height], 20, 3)
        pen.line([left, top + height / 2, left + width, top + height / 2], 20, 3)
    return picture, np.array(boxes, float).reshape(-1, 4)


def write_scenes(folder, count, seed=0, **options):
    """Write scenes of two objects each, and return the path of their labels."""
    folder.mkdir(parents=True, exist_ok=True)
    random, lines = np.random.default_rng(seed), ["image,xmin,ymin,xmax,ymax,class"]
    for number in range(count):
        picture, boxes = scene(random, 2, **options)
        picture.save(folder / f"{number}.png")
        lines += [f"{number}.png,{','.join(map(str, box))},wheel" for box in boxes]
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


def write_crops(random, count=50):
    """Write crops of objects to yes/, and scenes without any to no/."""
    Path("yes").mkdir(), Path("no").mkdir()
    for number in range(count):
        picture, boxes = scene(random, 1)
        picture.crop(tuple(boxes[0])).save(f"yes/{number}.png")
        scene(random, 0)[0].save(f"no/{number}.png")


def damaged(data, random):
    """The bytes with a few of them changed, a run cut out, or the end cut off."""
    data, place = bytearray(data), int(random.integers(len(data)))
    kind = random.integers(3)
    if kind == 0:
        for place in random.integers(len(data), size=3):
            data[place] = random.choice(list(b"0123456789-.e<> \xff"))
    else:
        del data[place : place + 30 if kind == 1 else None]
    return bytes(data)
