"""The research data, laid out as docs/data.md describes, and sets that are made from it."""

import csv
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks import DATA
from benchmarks.scorer import COLUMNS, RowsByImage, read_labels


def photos_of(name: str) -> list[Path]:
    return sorted((DATA / name / "images").iterdir())


def labelled_photos(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each photo's name, BGR pixels and labels."""
    for name, labels in read_labels(folder / "labels.csv").items():
        yield name, cv2.imread(str(folder / "images" / name)), labels


def write_labels(folder: Path, labels: RowsByImage) -> None:
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", *COLUMNS])
        for name, rows in labels.items():
            cells = [[*row[:4].round(1), int(row[4])] for row in rows] or [[""] * len(COLUMNS)]
            table.writerows([f"images/{name}", *row] for row in cells)


@cache
def large_photo(megapixels: int) -> np.ndarray:
    """RGB pixels in 4:3, made of event photos side by side."""
    width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
    height = width * 3 // 4
    tiles = [cv2.resize(cv2.imread(str(path))[..., ::-1], (1024, 768)) for path in photos_of("wider_dev")]
    across, down = -(-width // 1024), -(-height // 768)
    rows = [np.hstack([tiles[(row * across + n) % len(tiles)] for n in range(across)]) for row in range(down)]
    return np.ascontiguousarray(np.vstack(rows)[:height, :width])
