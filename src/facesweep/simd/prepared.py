"""Finding and reading the archives of machine code that `facesweep compile` wrote, one for each level."""

import hashlib
import io
import os
import platform
import sys
import zipfile
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
from numba.misc.appdirs import AppDirs

from facesweep.simd.levels import LEVELS, Level

_PACKAGE = Path(__file__).parents[1]


class Archive(NamedTuple):
    level: Level
    path: Path

    def read(self, function: Callable[..., Any], signature: Any) -> bytes | None:
        """None if the kernel is missing or damaged, which its checksum shows."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(member_name(function, signature))
        except Exception:  # an archive has many ways to fail
            return None


def member_name(function: Callable[..., Any], signature: Any) -> str:
    types = ", ".join(map(str, signature))
    return f"{function.__module__}.{function.__qualname__}.{hashlib.sha256(types.encode()).hexdigest()[:16]}"


def packed(members: Mapping[str, bytes]) -> bytes:
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        for name, code in members.items():
            archive.writestr(name, code)
    return contents.getvalue()


def archive_folders() -> list[Path]:
    """The preferred one first. None is a `__pycache__`, which builds of images often delete."""
    chosen = [Path(numba.config.CACHE_DIR, "facesweep")] if numba.config.CACHE_DIR else []
    return [*chosen, _PACKAGE / "simd" / "archives", Path(AppDirs("numba", False).user_cache_dir, "facesweep")]


@cache
def _installation_digest() -> str:
    """Of all that decides the machine code, and of no path or time, which change when an image is copied."""
    tools = sys.platform, platform.machine(), sys.implementation.cache_tag, sys.flags.optimize
    digest = hashlib.sha256(repr((tools, numba.__version__, llvmlite.__version__)).encode())
    for source in sorted(map(str, _PACKAGE.rglob("*.py"))):
        digest.update(Path(source).read_bytes())
    return digest.hexdigest()[:16]


def archive_name(level: Level) -> str:
    return f"{level.name}.{_installation_digest()}.zip"


def best_archive(features: Collection[str]) -> Archive | None:
    """Of the levels that were prepared for this installation, the fastest that needs no other features."""
    folders = [folder for folder in archive_folders() if os.access(folder, os.X_OK)]
    runnable = [level for level in LEVELS.values() if level.features.issubset(features)]
    archives = (Archive(level, folder / archive_name(level)) for level in runnable for folder in folders)
    return next((archive for archive in archives if os.access(archive.path, os.R_OK)), None)
