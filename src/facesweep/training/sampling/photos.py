"""Keeping photos' pixels in a bounded cache, and setting photos aside."""

import math
import threading
from collections.abc import Sequence
from itertools import compress

import numpy as np

from facesweep.data.photo import Photo, image_size
from facesweep.imaging.grey import to_grey
from facesweep.io.images import ImageSource, read_pixels

SMALL = 160 * 160
"""The pixels up to which an image is not worth a scan of its own."""


class PixelCache:
    """Keeps the first photos that it decodes, up to a number of bytes. The others are decoded at each use."""

    def __init__(self, colour: bool = False, budget: int = 1500 << 20) -> None:
        self._colour, self._room = colour, budget
        self._pixels: dict[int, tuple[ImageSource, np.ndarray]] = {}
        self._are_small: dict[int, tuple[ImageSource, bool]] = {}
        self._lock = threading.Lock()

    def is_small(self, photo: Photo) -> bool:
        """The answer does not depend on what is kept."""
        if id(photo.source) not in self._are_small:
            self._are_small[id(photo.source)] = photo.source, math.prod(image_size(photo)) <= SMALL
        return self._are_small[id(photo.source)][1]

    def __call__(self, photo: Photo) -> np.ndarray:
        # By the source's identity, so that a relabelled copy of a photo shares its pixels.
        _, pixels = self._pixels.get(id(photo.source), (None, None))
        if pixels is None:
            pixels = read_pixels(photo.source)
            pixels = pixels if self._colour else to_grey(pixels)
            with self._lock:
                # A large array is in memory already, and may be a collage that is used only once.
                is_at_hand = isinstance(photo.source, np.ndarray) and pixels.size > SMALL
                if pixels.nbytes <= self._room and not is_at_hand:
                    self._pixels[id(photo.source)] = photo.source, pixels
                    self._room -= pixels.nbytes
        return pixels


def some_of(photos: Sequence[Photo], most: int, random: np.random.Generator) -> list[Photo]:
    """A random choice, in their own order."""
    return list(compress(photos, random.permutation(len(photos)) < most))


def set_aside(photos: Sequence[Photo], share: float, seed: int = 0) -> tuple[list[Photo], list[Photo]]:
    """The photos to train on, and a seeded share to hold out, alike of crops, of scenes and of empty scenes."""
    kinds = np.array([2 * photo.is_crop + bool(len(photo.boxes) + len(photo.ignored)) for photo in photos])
    held_out = np.zeros(len(photos), bool)
    for members in (kinds == kind for kind in np.unique(kinds)):
        count = int(members.sum())
        held_out[members] = np.random.default_rng(seed).permutation(count) < max(round(share * count), count >= 4)
    return list(compress(photos, ~held_out)), list(compress(photos, held_out))
