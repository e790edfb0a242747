"""Ordinary but hard photos, made from the clear portraits of a labelled set. Boxes here are given by their corners."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.datasets import write_labels
from benchmarks.scorer import read_labels

Portrait = tuple[np.ndarray, np.ndarray]
"""An image, and its face's box."""
_MOST_PORTRAITS = 100
_LEAST_HEIGHT = 120


def _cropped(image: np.ndarray, box: np.ndarray, region: np.ndarray, scale: float) -> Portrait:
    left, top, right, bottom = region = np.clip(region, 0, image.shape[1::-1] * 2).astype(int)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    part = cv2.resize(image[top:bottom, left:right], None, fx=scale, fy=scale, interpolation=method)
    return part, (box - np.tile(region[:2], 2)) * scale


def _with_context(image: np.ndarray, box: np.ndarray, face_height: float) -> Portrait:
    size = box[2:] - box[:2]
    return _cropped(image, box, box + np.r_[-size, size], face_height / size[1])


def close_up(image: np.ndarray, box: np.ndarray, random: Generator, heights: tuple[int, int] = (200, 700)) -> Portrait:
    """The picture is smaller than the head, with eyes, nose and mouth in view."""
    size = box[2:] - box[:2]
    centre, half = (box[:2] + box[2:]) / 2 + [0, 0.07 * size[1]], size * random.uniform(0.3, 0.42)
    half[0] *= random.uniform(1, 1.5)
    return _cropped(image, box, np.r_[centre - half, centre + half], random.uniform(*heights) / (2 * half[1]))


def thumbnail(image: np.ndarray, box: np.ndarray, random: Generator) -> Portrait:
    return close_up(image, box, random, (48, 64))


def half_out(image: np.ndarray, box: np.ndarray, random: Generator) -> Portrait:
    """A third to a half of the face lies beyond the left or the right edge."""
    image, box = _with_context(image, box, random.uniform(50, 200))
    region, hidden = np.array([0.0, 0, *image.shape[1::-1]]), random.uniform(0.33, 0.5) * (box[2] - box[0])
    side = random.choice([0, 2])
    region[side] = box[side] + hidden * (1 - side)
    return _cropped(image, box, region, 1)


def backlit(image: np.ndarray, box: np.ndarray, random: Generator) -> Portrait:
    """A dark head and shoulders before a white background."""
    image, box = _with_context(image, box, random.uniform(50, 140))
    person, half = np.zeros(image.shape[:2], np.float32), (box[2:] - box[:2]) / 2
    cv2.ellipse(person, (box[:2] + half * [1, 0.9]).astype(int), (half * 1.2).astype(int), 0, 0, 360, 1, -1)
    person[int(box[3] - 0.1 * half[1]) :] = 1
    person = cv2.GaussianBlur(person, (0, 0), 2)[..., None]
    return (image * random.uniform(0.06, 0.15) + 8) * person + 245 * (1 - person), box


def night_clock(image: np.ndarray, box: np.ndarray, random: Generator) -> Portrait:
    """A dark, noisy camera frame with a white time stamp."""
    image, box = _with_context(image, box, random.uniform(40, 120))
    image = (image * random.uniform(0.07, 0.14) + random.normal(4, 0.8, image.shape)).clip(0, 255).astype(np.uint8)
    return cv2.putText(image, "02:41:07", (2, 14), cv2.FONT_HERSHEY_PLAIN, 1, (255, 255, 255), 2), box


def faded(image: np.ndarray, box: np.ndarray, random: Generator) -> Portrait:
    """A small, pale face in an old print that has dark parts elsewhere."""
    image, box = _with_context(image, box, random.uniform(32, 48))
    soft = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (0, 0), 0.8)
    pale = 235 - (255 - soft) * random.uniform(0.15, 0.3)
    return np.pad(pale, ((0, len(pale) // 2), (0, 0)), constant_values=20), box


HARDSHIPS = (close_up, thumbnail, half_out, backlit, night_clock, faded)


def write_hardships(source: Path, target: Path) -> list[Path]:
    """Write a labelled set for each hardship, with the boxes of the faces' visible parts, and return their folders."""
    alone = {name: rows[0] for name, rows in read_labels(source / "labels.csv").items() if len(rows) == 1}
    portraits = [(name, row) for name, row in alone.items() if row[3] >= _LEAST_HEIGHT][:_MOST_PORTRAITS]
    folders = [target / hardship.__name__ for hardship in HARDSHIPS]
    for hardship, folder in zip(HARDSHIPS, folders, strict=True):
        random, labels = np.random.default_rng(0), {}
        (folder / "images").mkdir(parents=True, exist_ok=True)
        for name, row in portraits:
            image, box = hardship(cv2.imread(str(source / "images" / name)), np.r_[row[:2], row[:2] + row[2:4]], random)
            cv2.imwrite(str(folder / "images" / name), image.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 95])
            box = box.clip(0, image.shape[1::-1] * 2)
            labels[name] = np.array([[*box[:2], *box[2:] - box[:2], 0]])
        write_labels(folder, labels)
    return folders
