"""What redaction leaves visible, and what it covers needlessly."""

from pathlib import Path

import numpy as np
from PIL import Image

import facesweep
from benchmarks import DATA
from benchmarks.common import WORK, print_table
from facesweep.boxes import areas_of, sizes_of
from facesweep.io.images import read_pixels
from facesweep.redaction.covering import Cover

_MOST_VISIBLE = 0.1


def left_visible(path: Path) -> np.ndarray:
    """A mask of the pixels that the default settings do not cover."""
    Image.fromarray(read_pixels(path).clip(1)).save(WORK / "plain.png", compress_level=1)  # only covers are black
    facesweep.redact(WORK / "plain.png", WORK / "covered.png", style="solid", overwrite=True)
    return np.atleast_3d(read_pixels(WORK / "covered.png")).any(2)


def row(name: str) -> list[object]:
    shares, heights, needless = [], [], []
    for photo in facesweep.read_labels(DATA / name / "labels.csv").photos:
        visible = left_visible(photo.source)
        for box, region in zip(photo.boxes, Cover(margin=0).regions(photo.boxes, *visible.shape[::-1]), strict=True):
            shares.append(visible[region].sum() / areas_of(box))
            heights.append(sizes_of(box)[1])
        for region in Cover(margin=0.5).regions(np.vstack([photo.boxes, photo.ignored]), *visible.shape[::-1]):
            visible[region] = True
        needless.append(1 - visible.mean())
    is_missed = np.array(shares) > _MOST_VISIBLE
    return [name, is_missed.mean(), is_missed[np.array(heights) >= 48].mean(), float(np.mean(needless))]


def main() -> None:
    header = ["Set", "Faces missed", "Of 48 px and more", "Share of the picture covered needlessly"]
    print_table("Redaction with its defaults", header, map(row, ("fddb_dev", "wider_dev")))
