"""Arrays that kernels can work in: aligned, and with room for a vector to run past their end."""

import math
import threading
from typing import Any

import numpy as np

ALIGNMENT = 64
SLACK = 512
_LARGEST_KEPT = 16 << 20


def _allocate(size: int) -> np.ndarray:
    memory = np.empty(size + ALIGNMENT + SLACK, np.uint8)
    return memory[-memory.__array_interface__["data"][0] % ALIGNMENT :]


def padded_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    return np.ndarray(shape, dtype, _allocate(math.prod(shape) * np.dtype(dtype).itemsize).data)


def padded_copy(array: np.ndarray) -> np.ndarray:
    copy = padded_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


class Scratch(threading.local):
    """A padded array that each thread reuses, as fresh pages cost more than a small scan does."""

    def __init__(self, dtype: Any) -> None:
        self._dtype = np.dtype(dtype)
        self._capacity = -1

    def __call__(self, *shape: int) -> np.ndarray:
        """The array, with any contents. It is valid until this thread's next call."""
        count = math.prod(shape)
        if count > self._capacity:
            if count * self._dtype.itemsize > _LARGEST_KEPT:
                return padded_empty(shape, self._dtype)
            self._flat, self._capacity = padded_empty((count,), self._dtype), count
        return self._flat[:count].reshape(shape)


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous view that cannot be written, so that a kernel is compiled for one kind of array and not two."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
