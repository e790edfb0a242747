"""An image at every scale, and the tiles that a scan cuts its levels into."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facesweep.imaging.grey import to_grey
from facesweep.imaging.halve import Halvings
from facesweep.imaging.resize import resize_into
from facesweep.imaging.tones import stretching_curve, with_curve
from facesweep.imaging.warp import warp_into
from facesweep.scan.window import Window
from facesweep.simd import Scratch

# A tile's tables stay in the processor's cache, and memory stays flat whatever the image's size.
_TILE_WIDTH, _TILE_HEIGHT = 512, 320
_tile_pixels, _patch_pixels = Scratch(np.uint8), Scratch(np.uint32)


class Tile(NamedTuple):
    """A rectangle of the level that has `scale` image pixels to each of its own."""

    scale: float
    left: int
    top: int
    width: int
    height: int


def _runs(length: float, side: int, object_side: float, window: Window, longest: int) -> list[tuple[int, int]]:
    """The start and length of each tile along one axis of a level."""
    margin = round((side - object_side) / 2 + window.overhang * object_side)
    positions = math.floor((length + 2 * margin - side) / window.stride + 1.5)
    if positions < 1:
        return []
    each = math.ceil(positions / math.ceil(positions * window.stride / longest))
    return [
        (first * window.stride - margin, (min(each, positions - first) - 1) * window.stride + side)
        for first in range(0, positions, each)
    ]


def plan_tiles(width: int, height: int, window: Window, min_size: float, max_size: float = math.inf) -> Iterator[Tile]:
    """Tiles in which every object of a height in the range fills a window. Each level covers half a step each way."""
    size = min_size
    while size <= max_size:
        scale = size * math.sqrt(window.scale_step) / window.object_height
        columns = _runs(width / scale, window.width, window.object_width, window, _TILE_WIDTH)
        rows = _runs(height / scale, window.height, window.object_height, window, _TILE_HEIGHT)
        for top, tile_height in rows:
            for left, tile_width in columns:
                yield Tile(scale, left, top, tile_width, tile_height)
        size *= window.scale_step
        if size > 2 * height or not (rows and columns):
            return


def count_windows(width: int, height: int, window: Window, min_size: float, max_size: float = math.inf) -> int:
    return sum(
        ((tile.width - window.width) // window.stride + 1) * ((tile.height - window.height) // window.stride + 1)
        for tile in plan_tiles(width, height, window, min_size, max_size)
    )


class Octaves(Halvings):
    """An image at any scale, which is sampled from the nearest larger halving."""

    def fill(self, pixels: np.ndarray, tile: Tile) -> None:
        """Write a tile of a grey image into a padded array of its size."""
        octave = min(max(math.frexp(tile.scale)[1] - 1, 0), len(self.layout) - 1)
        step = tile.scale / (1 << octave)
        resize_into(pixels, self.octave(octave), step, step, tile.left, tile.top)

    def tile(self, tile: Tile) -> np.ndarray:
        """A tile of a grey image, valid until this thread asks for the next."""
        pixels = _tile_pixels(tile.height, tile.width)
        self.fill(pixels, tile)
        return pixels

    def patches(self, transforms: np.ndarray, width: int, height: int) -> np.ndarray:
        """The patches that `transforms` place, a pixel to a uint32, valid until this thread asks for the next."""
        return warp_into(_patch_pixels(len(transforms), height, width), self, transforms)


class Pyramid:
    """An image as the methods read it: in grey of ordinary contrast and, on demand, in its own colours."""

    def __init__(self, pixels: np.ndarray, bgr: bool = False, threads: int = 1, mean_grey: bool = False) -> None:
        self.pixels, self.bgr, self.threads = pixels, bgr, threads
        self.height, self.width = pixels.shape[:2]
        self.mean_grey = mean_grey

    @cached_property
    def grey(self) -> Octaves:
        grey = Octaves(to_grey(self.pixels, self.bgr, self.threads, self.mean_grey), self.threads)
        curve = stretching_curve(grey.image, grey.octave(min(2, len(grey.layout) - 1)))
        return grey if curve is None else Octaves(with_curve(grey.image, curve), self.threads)

    @cached_property
    def colour(self) -> Octaves:
        return Octaves(self.pixels, self.threads)


def with_surroundings(crop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A crop amid its own reflections, for windows that reach beyond it, and what to add to its boxes."""
    down, across = len(crop) // 2, crop.shape[1] // 2
    widths = [(down, down), (across, across), (0, 0)][: crop.ndim]
    return np.pad(crop, widths, "symmetric"), np.array([across, down, across, down], float)
