"""Several grey images that are scanned in one call, as a small level costs less to scan than to set up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from facesweep.simd import Scratch

_MOST_WINDOWS = 100_000
_pixels = Scratch(np.uint8)


class Stack(NamedTuple):
    pixels: np.ndarray
    """The images, end to end and padded."""
    shapes: Sequence[tuple[int, int]]

    def images(self) -> Iterator[np.ndarray]:
        """Fill them in this order, as a kernel may write past the end of one."""
        start = 0
        for height, width in self.shapes:
            yield self.pixels[start : (start := start + height * width)].reshape(height, width)


def empty_stack(shapes: Sequence[tuple[int, int]]) -> Stack:
    """It is valid until this thread's next call."""
    return Stack(_pixels(sum(height * width for height, width in shapes)), shapes)


def stack_spans(shapes: Sequence[tuple[int, int]], strides: Sequence[int], threads: int) -> Iterator[slice]:
    """Runs of images with one stride. They are small enough to stay in the cache, and to be shared among threads.

    What is found in an image does not depend on the others in its stack.
    """
    most_windows = _MOST_WINDOWS // min(threads, 4)
    first = rows = columns = 0
    for index, (height, width) in enumerate(shapes):
        rows, columns = rows + height, max(columns, width)
        if index and (strides[index] != strides[first] or rows * columns > most_windows * strides[first] ** 2):
            yield slice(first, index)
            first, rows, columns = index, height, width
    yield slice(first, len(shapes))
