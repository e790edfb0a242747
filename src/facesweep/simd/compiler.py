"""The decorators that turn Python functions into machine code."""

import contextlib
import hashlib
import logging
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from numba import config, njit
from numba.core import caching
from numba.core.compiler import CompileResult
from numba.extending import is_jitted

from facesweep.simd.target import ARCHIVE, FEATURES

# Kernels never allocate, so they can do without reference counts, which are atomic and slow.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
KERNELS: list[Any] = []
"""Those of the modules that have been imported."""


def _globals_of(function: Any) -> list[Any]:
    return [function.__globals__.get(name) for name in function.__code__.co_names]


def _with_callees(function: Any) -> list[Any]:
    """A function and the compiled functions that it calls, at any depth."""
    callees = (each for callee in _globals_of(function) if is_jitted(callee) for each in _with_callees(callee.py_func))
    return list(dict.fromkeys([function, *callees]))


@cache
def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _source_digest(function: Any) -> bytes | None:
    """Of its file's contents, as installers and image layers change times. None if it was typed at a prompt."""
    with contextlib.suppress(OSError):
        return _digest(Path(function.__code__.co_filename))
    return None


_SIMD_DIGESTS = tuple(map(_digest, sorted(Path(__file__).parent.glob("*.py"))))


@cache
def _announce_compiling() -> None:
    logging.getLogger(__name__).info(
        "Compiling for this processor. This takes a few seconds, and is kept for next time."
    )


class _CheckedFiles(caching.IndexDataCacheFile):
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


def _is_writable(locator: Any) -> bool:
    try:
        locator.ensure_cache_path()
    except OSError:
        return False
    return True


def saved_form(compiled: Any) -> tuple[Any, ...]:
    """Without the empty environments of Numba's own functions, for which loading would import their modules."""
    *code, environments = compiled._reduce()
    return *code, tuple(
        each for each in environments if each.consts or not each.globals["__name__"].startswith("numba.")
    )


class _Cache(caching.NullCache):
    """Prepared code, and then Numba's cache, made quicker to load, self-mending, and usable where it is read-only."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def _places(self) -> Iterator[tuple[Any, _CheckedFiles]]:
        """Numba's folders in its own order, each with this kernel's files."""
        source = Path(self._function.__code__.co_filename)
        name = f"{source.stem}.{self._function.__name__}.{sys.implementation.cache_tag}"
        stamp = *_SIMD_DIGESTS, *map(_source_digest, _with_callees(self._function))
        chosen = [caching.UserProvidedCacheLocator] if config.CACHE_DIR else []
        for kind in (*chosen, caching.InTreeCacheLocator, caching.UserWideCacheLocator):
            locator = kind(self._function, str(source))
            yield locator, _CheckedFiles(locator.get_cache_path(), name, stamp)

    def _key(self, signature: Any, codegen: Any) -> Any:
        # Constants and the order of a named tuple's fields are compiled in, and may come from any file.
        values = (value for each in _with_callees(self._function) for value in _globals_of(each))
        constants = tuple(repr(value) for value in values if isinstance(value, int | float | tuple))
        fields = tuple(getattr(argument, "fields", None) for argument in signature)
        return signature, codegen.magic_tuple(), FEATURES, constants, repr(fields)

    def _read(self, signature: Any, codegen: Any) -> Any:
        if ARCHIVE and (prepared := ARCHIVE.read(self._function, signature)):
            return pickle.loads(prepared)
        key = self._key(signature, codegen)
        for locator, files in self._places():
            if (saved := files.load(key)) or _is_writable(locator):
                return saved
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, SciPy included, which no kernel needs in order to run.
        if saved := self._read(signature, context.codegen()):
            return CompileResult._rebuild(context, *saved)
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # such as a large array, whose address is this process's
            return
        files = next((files for locator, files in self._places() if _is_writable(locator)), None)
        with contextlib.suppress(OSError):  # the kernel runs all the same
            if files:
                files.save(self._key(signature, compiled.codegen), saved_form(compiled))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and cache it. It releases the GIL and checks no bounds."""
    compiled = njit(**_OPTIONS)(function)
    if _source_digest(function):
        compiled._cache = _Cache(function)
    KERNELS.append(compiled)
    return compiled


def subroutine(function: Callable[..., Any], **options: bool) -> Any:
    """Compile a function for kernels to call; Python cannot. Left apart, a long one has the registers to itself."""
    _source_digest(function)  # remembered now, as the file may be replaced while this process runs
    return njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A subroutine that is compiled into the kernels that call it. It may take and return vectors."""
    return subroutine(function, forceinline=True)
