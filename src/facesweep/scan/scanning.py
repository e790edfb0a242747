"""Sliding a model's window over a pyramid."""

import math
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Protocol, runtime_checkable

import numpy as np

from facesweep.scan.pyramid import Pyramid, Tile, plan_tiles
from facesweep.scan.stacks import Stack, empty_stack, stack_spans
from facesweep.scan.window import Window
from facesweep.threads import map_threads

_PIXELS_WORTH_A_THREAD = 60_000


class Scanner(Protocol):
    @property
    def window(self) -> Window: ...

    def scan(self, pixels: np.ndarray) -> np.ndarray: ...


@runtime_checkable
class StackScanner(Protocol):
    """A scanner that is faster with several tiles at once."""

    def scan_stack(self, stack: Stack) -> tuple[np.ndarray, np.ndarray]: ...


def _scan_in_stacks(
    model: StackScanner, stride: int, pyramid: Pyramid, tiles: Sequence[Tile], threads: int
) -> list[np.ndarray]:
    """Each tile's hits."""
    shapes = [(tile.height, tile.width) for tile in tiles]

    def scan_span(span: slice) -> list[np.ndarray]:
        stack = empty_stack(shapes[span])
        for pixels, tile in zip(stack.images(), tiles[span], strict=True):
            pyramid.grey.fill(pixels, tile)
        hits, numbers = model.scan_stack(stack)
        return [hits[start:end] for start, end in pairwise(numbers.searchsorted(range(len(stack.shapes) + 1)).tolist())]

    spans = list(stack_spans(shapes, [stride] * len(tiles), threads))
    return list(chain(*map_threads(scan_span, spans, threads)))


def hit_boxes(window: Window, tiles: Sequence[Tile], hits: Sequence[np.ndarray]) -> np.ndarray:
    """The objects' boxes in the image, for each tile's rows of window x, window y and score."""
    places = np.repeat(np.array(tiles)[:, :3], [len(rows) for rows in hits], axis=0)
    origins = np.concatenate(hits)[:, :2] + places[:, 1:]
    left, top = (window.width - window.object_width) / 2, (window.height - window.object_height) / 2
    in_window = np.array([left, top, window.width - left, window.height - top])
    return (np.concatenate([origins, origins], 1) + in_window) * places[:, :1]


def scan(
    model: Scanner, pyramid: Pyramid, min_size: float, max_size: float = math.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The box and score of every window that the model accepts, in an order that no thread count changes."""
    tiles = list(plan_tiles(pyramid.width, pyramid.height, model.window, min_size, max_size))
    if not tiles:
        return np.empty((0, 4)), np.empty(0)
    threads = pyramid.threads if tiles[0].width * tiles[0].height > _PIXELS_WORTH_A_THREAD else 1
    if isinstance(model, StackScanner):
        hits = _scan_in_stacks(model, model.window.stride, pyramid, tiles, threads)
    else:
        hits = map_threads(lambda tile: model.scan(pyramid.grey.tile(tile)), tiles, threads)
    return hit_boxes(model.window, tiles, hits), np.concatenate(hits)[:, 2].astype(np.float64)
