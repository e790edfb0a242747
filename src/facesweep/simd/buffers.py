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
        self._memory = _allocate(0)[:1].data

    def __call__(self, *shape: int) -> np.ndarray:
        """The array, with any contents. It is valid until this thread's next call."""
        try:
            return np.ndarray(shape, self._dtype, self._memory)
        except TypeError:  # the memory is too small
            size = math.prod(shape) * self._dtype.itemsize
            memory = _allocate(size)[:size].data
            self._memory = memory if size <= _LARGEST_KEPT else self._memory
            return np.ndarray(shape, self._dtype, memory)


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous view that cannot be written, so that a kernel is compiled for one kind of array and not two."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view
