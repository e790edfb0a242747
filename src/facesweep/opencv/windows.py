"""Which windows OpenCV scans, quirks included, and the rectangles that it makes of the hits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from facesweep.imaging.resize import resize_into
from facesweep.methods.cascade import Cascade
from facesweep.scan.stacks import empty_stack, stack_spans
from facesweep.threads import map_threads

Size = tuple[int, int]
DEFAULT_SCALE_FACTOR = 1.1
_BAND_PIXELS = 100_000


class _Band(NamedTuple):
    """Whole rows of a level, because a miss decides whether its right neighbour is looked at."""

    scale: np.float32
    level: Size
    stride: int
    top: int
    height: int


def _scales(image: Size, window: Size, factor: float, smallest: Size, largest: Size) -> np.ndarray:
    series = []
    scale = 1.0
    while round(window[0] * scale) <= image[0] and round(window[1] * scale) <= image[1]:
        series.append(scale)
        scale *= factor
    scales = np.array(series, np.float32)
    boxes = np.rint(scales[:, None] * np.array(window, np.float32))
    wanted = (boxes >= smallest).all(1) & (boxes <= (largest if all(largest) else image)).all(1)
    if wanted.any() or not series:
        return scales[wanted]
    return scales[[((boxes.astype(np.float64) - smallest) ** 2).sum(1).argmin()]]


def _bands(image: Size, window: Size, scales: np.ndarray) -> Iterator[_Band]:
    levels = np.rint(np.array(image, np.float32) / scales[:, None]).astype(int).tolist()
    stripes = max(1, -(-(levels[0][0] - window[0] + 1) // 32))
    for scale, (width, height) in zip(scales, levels, strict=True):
        stride = 1 if scale >= 2 else 2
        origins = height - window[1] + 1
        if width < window[0] or origins < 1:
            continue
        # OpenCV shares the rows out among stripes with a rounding that can lose the last one.
        rows = min(-(-origins // stride), stripes * max(1, -(-(origins // stride) // stripes)))
        bands = -(-rows * stride // max(4 * window[1], _BAND_PIXELS // width))
        each = -(-rows // bands)
        for first in range(0, rows, each):
            band_height = (min(each, rows - first) - 1) * stride + window[1]
            yield _Band(scale, (width, height), stride, first * stride, band_height)


def find_rectangles(
    cascade: Cascade, grey: np.ndarray, factor: float, smallest: Size, largest: Size, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The x, y, width and height of each hit, by level, row and column, and its last stage's sum."""
    image, window = (grey.shape[1], grey.shape[0]), (cascade.window.width, cascade.window.height)
    scales = _scales(image, window, factor, smallest, largest)
    bands = list(_bands(image, window, scales)) if len(scales) else []
    if not bands:
        return np.empty((0, 4), np.int64), np.empty(0)
    shapes = [(band.height, band.level[0]) for band in bands]

    def scan(span: slice) -> tuple[np.ndarray, np.ndarray]:
        stack = empty_stack(shapes[span])
        for band, pixels in zip(bands[span], stack.images(), strict=True):
            resize_into(pixels, grey, 1 / (band.level[0] / image[0]), 1 / (band.level[1] / image[1]), 0, band.top)
        hits, numbers = cascade.scan_at(stack, bands[span.start].stride, skip_after_miss=True)
        return hits, span.start + numbers

    found = map_threads(scan, list(stack_spans(shapes, [band.stride for band in bands], threads)), threads)
    hits, band_of = map(np.concatenate, zip(*found, strict=True))
    rectangles = np.empty((len(hits), 4), np.float32)
    rectangles[:, :2], rectangles[:, 2:] = hits[:, :2], window
    rectangles[:, 1] += np.array([band.top for band in bands])[band_of]
    rectangles *= np.array([band.scale for band in bands])[band_of, None]
    return np.rint(rectangles).astype(np.int64), hits[:, 2]
