"""Hiding a part of a picture."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from types import EllipsisType

import numpy as np
from PIL import Image

from facesweep.boxes import around, centres_of, clipped, sizes_of
from facesweep.options import STYLES, Style

BLOCKS = 4
"""A covered region keeps this many colours across and down, whatever its size."""
Region = tuple[slice, slice]


def _touched_by_ellipse(region: Region, centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    down, across = (
        ((np.abs(np.arange(span.start, span.stop) + 0.5 - middle) - 0.5).clip(0) / (side / 2)) ** 2
        for span, middle, side in zip(region, centre[::-1], size[::-1], strict=True)
    )
    return down[:, None] <= 1 - across


@dataclass(frozen=True)
class Cover:
    style: Style = "solid"
    margin: float = 0.3
    """Added on every side, as a share of the box."""
    ellipse: bool = False

    def __post_init__(self) -> None:
        if self.style not in STYLES or not 0 <= self.margin <= 10:
            raise ValueError(f"the style must be one of {', '.join(STYLES)}, and the margin from 0 to 10")

    def parts(self, boxes: np.ndarray, width: int, height: int) -> Iterator[tuple[Region, np.ndarray | EllipsisType]]:
        """For each box, the rows and columns around its cover, and which of their pixels are in it."""
        # An ellipse must reach the box's corners, however small the margin is.
        centres, sizes = centres_of(boxes), sizes_of(boxes) * max(1 + 2 * self.margin, math.sqrt(2) * self.ellipse)
        wider = clipped(around(centres, sizes), width, height).round(6)
        corners = np.hstack([np.floor(wider[:, :2]), np.ceil(wider[:, 2:])]).astype(int).tolist()
        for (x0, y0, x1, y1), centre, size in zip(corners, centres, sizes, strict=True):
            if x1 > x0 and y1 > y0:
                region = slice(y0, y1), slice(x0, x1)
                yield region, _touched_by_ellipse(region, centre, size) if self.ellipse else ...

    def apply(self, pixels: np.ndarray, boxes: np.ndarray) -> None:
        """Cover the boxes in grey or RGB pixels, in place."""
        for region, inside in self.parts(boxes, pixels.shape[1], pixels.shape[0]):
            if self.style == "solid":
                pixels[region][inside] = 0
                continue
            part = Image.fromarray(pixels[region])
            # A block is never a single pixel, however small the face.
            blocks = max(1, min(BLOCKS, part.width // 4)), max(1, min(BLOCKS, part.height // 4))
            spread = Image.Resampling.BICUBIC if self.style == "blur" else Image.Resampling.NEAREST
            coarse = part.resize(blocks, Image.Resampling.BOX).resize(part.size, spread)
            pixels[region][inside] = np.asarray(coarse)[inside]
