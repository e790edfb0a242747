"""The decorators that turn Python functions into machine code."""

import contextlib
import logging
import pickle
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted

# Kernels never allocate, so they can do without reference counts, which are atomic and slow.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _source_files(function: Any) -> set[Path]:
    """The files of a function and of the compiled functions that it calls."""
    callees = (function.__globals__.get(name) for name in function.__code__.co_names)
    own = {Path(function.__code__.co_filename)}
    return own.union(*(_source_files(callee.py_func) for callee in callees if is_jitted(callee)))


@cache
def _announce_compiling() -> None:
    logging.getLogger(__name__).info(
        "Compiling for this processor. This takes a few seconds, and is kept for next time."
    )


class _CheckedFiles(IndexDataCacheFile):
    """A damaged file counts as missing, so its kernel is compiled again. Damaged machine code would crash."""

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # a pickle has many ways to fail
            return {}

    def _save_data(self, name: str, data: Any) -> None:
        pickled = self._dump(data)
        super()._save_data(name, (zlib.crc32(pickled), pickled))

    def _load_data(self, name: str) -> Any:
        with contextlib.suppress(Exception):
            checksum, pickled = super()._load_data(name)
            if zlib.crc32(pickled) == checksum:
                return pickle.loads(pickled)
        return None

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        # A new index uses the old files' names again, and a full disk may have left the old contents there.
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None


class _Cache(FunctionCache):
    """Numba's cache, made quicker to load, self-mending, and aware of code that is inlined from other files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # the kernel runs all the same
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        files = sorted(_source_files(self._py_func) | set(Path(__file__).parent.glob("*.py")))
        return super()._index_key(signature, codegen), tuple(file.stat().st_mtime_ns for file in files)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, SciPy included, which no kernel needs in order to run.
        loaded = None
        with self._guard_against_spurious_io_errors():
            loaded = self._load_overload(signature, context)
        if loaded is None:
            _announce_compiling()
        return loaded


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and cache it. It releases the GIL and checks no bounds."""
    compiled = njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles anew
        compiled._cache = _Cache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it. It may take and return vectors; Python cannot call it."""
    return njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
