"""Changing grey levels by a table."""

import numpy as np

from facesweep.simd import item, kernel, padded_empty, read_only

_DIM_RANGE, _MOST_GAIN = 128, 16


@kernel
def _map(values: np.ndarray, curve: np.ndarray, mapped: np.ndarray) -> None:
    for index in range(len(values)):
        mapped[index] = item(curve, values[index])


def with_curve(pixels: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """A padded copy in which each level is replaced by its entry in a curve of 256 numbers."""
    mapped = padded_empty(pixels.shape, np.uint8)
    _map(read_only(pixels).reshape(-1), np.rint(curve).clip(0, 255).astype(np.uint8), mapped.reshape(-1))
    return mapped


def stretching_curve(pixels: np.ndarray, reduced: np.ndarray) -> np.ndarray | None:
    """The curve that gives a dim or hazy image an ordinary range; None if it needs none.

    The reduced copy is quicker to survey, and a few hot pixels do not count in it.
    """
    darkest, brightest = int(reduced.min()), int(reduced.max())
    spread = brightest - darkest
    if spread >= _DIM_RANGE:
        return None
    darkest, brightest = max(darkest - spread, int(pixels.min())), min(brightest + spread // 2, int(pixels.max()))
    return (np.arange(256) - darkest) * min(255 / max(brightest - darkest, 1), _MOST_GAIN)
