"""Changing grey levels by a table."""

import numpy as np

from facesweep.simd import item, kernel, padded_empty, read_only

_DIM_RANGE, _STRETCHED_RANGE, _MOST_GAIN = 128, 200, 16


@kernel
def _map(values: np.ndarray, curve: np.ndarray, mapped: np.ndarray) -> None:
    for index in range(len(values)):
        mapped[index] = item(curve, values[index])


def with_curve(pixels: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """A padded copy in which each level is replaced by its entry in a curve of 256 numbers."""
    mapped = padded_empty(pixels.shape, np.uint8)
    _map(read_only(pixels).reshape(-1), np.rint(curve).clip(0, 255).astype(np.uint8), mapped.reshape(-1))
    return mapped


def stretching_curve(sample: np.ndarray) -> np.ndarray | None:
    """The curve that gives a dim or hazy image an ordinary range and clips nothing; None if it needs none."""
    darkest, brightest = int(sample.min()), int(sample.max())
    if brightest - darkest >= _DIM_RANGE:
        return None
    return (np.arange(256) - darkest) * min(_STRETCHED_RANGE / max(brightest - darkest, 1), _MOST_GAIN) + 8
