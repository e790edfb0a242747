"""Labelled photos, decoded on demand and kept in a bounded cache."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from facesweep.formats.images import ImageSource, read_pixels
from facesweep.imaging.grey import to_grey


def _no_boxes() -> np.ndarray:
    return np.empty((0, 4))


@dataclass(frozen=True, eq=False)
class Photo:
    source: ImageSource
    boxes: np.ndarray = field(default_factory=_no_boxes)
    ignored: np.ndarray = field(default_factory=_no_boxes)
    """Regions that give neither objects nor background."""
    is_crop: bool = False
    """A crop holds one object and no background."""


class PixelCache:
    """Keeps the first photos that it decodes, up to a number of bytes. The others are decoded at each use."""

    def __init__(self, colour: bool = False, budget: int = 1500 << 20) -> None:
        self._colour, self._room = colour, budget
        self._pixels: dict[int, tuple[ImageSource, np.ndarray]] = {}
        self._lock = threading.Lock()

    def __call__(self, photo: Photo) -> np.ndarray:
        # By the source's identity, so that a relabelled copy of a photo shares its pixels.
        _, pixels = self._pixels.get(id(photo.source), (None, None))
        if pixels is None:
            pixels = read_pixels(photo.source)
            pixels = pixels if self._colour else to_grey(pixels)
            with self._lock:
                if pixels.nbytes <= self._room:
                    self._pixels[id(photo.source)] = photo.source, pixels
                    self._room -= pixels.nbytes
        return pixels


def set_aside(photos: Sequence[Photo], share: float, seed: int = 0) -> tuple[list[Photo], list[Photo]]:
    """The photos to train on, and a seeded random share of them to hold out."""
    held_out = np.random.default_rng(seed).permutation(len(photos)) < round(share * len(photos))
    return [photos[i] for i in np.flatnonzero(~held_out)], [photos[i] for i in np.flatnonzero(held_out)]
