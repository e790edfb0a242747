"""Checks on a model's arrays."""

from typing import Any

import numpy as np

from facesweep.errors import ModelError


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ModelError(f"the model is not valid: {what}")


def require_array(name: str, array: np.ndarray, dtype: Any, *shape: int | None) -> None:
    """Check an array's type, its shape (None is any length), and that its numbers are finite."""
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    require(fits and array.dtype == dtype, f"{name} is {array.dtype} of shape {array.shape}")
    require(np.isfinite(array).all(), f"{name} holds a number that is not finite")


def require_summable(name: str, array: np.ndarray) -> None:
    """Check that a margin that is made of these numbers cannot overflow."""
    require((np.abs(array) < 1e20).all(), f"{name} holds a number that is too large")


def require_ends(name: str, ends: np.ndarray, count: int) -> None:
    """Check that `ends` cuts `count` things into runs, none of them empty."""
    require_array(name, ends, np.int32, None)
    rises = (np.diff(ends.astype(np.int64), prepend=0) > 0).all()
    require(rises and (ends[-1] if len(ends) else 0) == count, f"{name} does not rise to {count}")
