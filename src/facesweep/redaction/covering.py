"""Hiding a part of a picture."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from facesweep.boxes import around, centres_of, clipped, sizes_of
from facesweep.options import STYLES, Style

BLOCKS = 4
"""A covered region keeps this many colours across and down, whatever its size."""


@dataclass(frozen=True)
class Cover:
    style: Style = "solid"
    margin: float = 0.3
    """Added on every side, as a share of the box."""

    def __post_init__(self) -> None:
        if self.style not in STYLES or not 0 <= self.margin <= 10:
            raise ValueError(f"the style must be one of {', '.join(STYLES)}, and the margin from 0 to 10")

    def regions(self, boxes: np.ndarray, width: int, height: int) -> list[tuple[slice, slice]]:
        """The rows and columns to cover for each box."""
        wider = clipped(around(centres_of(boxes), sizes_of(boxes) * (1 + 2 * self.margin)), width, height)
        corners = np.hstack([np.floor(wider[:, :2]), np.ceil(wider[:, 2:])]).astype(int).tolist()
        return [(slice(y0, y1), slice(x0, x1)) for x0, y0, x1, y1 in corners if x1 > x0 and y1 > y0]

    def apply(self, pixels: np.ndarray, boxes: np.ndarray) -> None:
        """Cover the boxes in grey or RGB pixels, in place."""
        for region in self.regions(boxes, pixels.shape[1], pixels.shape[0]):
            if self.style == "solid":
                pixels[region] = 0
                continue
            part = Image.fromarray(pixels[region])
            # A block is never a single pixel, however small the face.
            blocks = max(1, min(BLOCKS, part.width // 4)), max(1, min(BLOCKS, part.height // 4))
            spread = Image.Resampling.BICUBIC if self.style == "blur" else Image.Resampling.NEAREST
            pixels[region] = part.resize(blocks, Image.Resampling.BOX).resize(part.size, spread)
