"""Writing the kernels' machine code for each level, where later runs will find it."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from facesweep.errors import OutputError
from facesweep.io.writing import Output
from facesweep.preparation.rehearsal import rehearse
from facesweep.simd.cross_compiler import calls_so_far, compile_archive
from facesweep.simd.levels import LEVELS, Level
from facesweep.simd.prepared import archive_folders, archive_name
from facesweep.threads import map_threads


def levels_named(names: Sequence[str]) -> list[Level]:
    """With no names, every level of this architecture."""
    if not LEVELS:
        raise ValueError("kernels can be prepared only on x86-64 and 64-bit ARM")
    if unknown := [name for name in names if name not in LEVELS]:
        raise ValueError(f"{unknown[0]} is not a level of this architecture, which has {', '.join(LEVELS)}")
    return [LEVELS[name] for name in dict.fromkeys(names or LEVELS)]


def _writable_folder() -> Path:
    for folder in archive_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    raise OutputError("there is no folder that the kernels can be written to. Set NUMBA_CACHE_DIR to one")


def prepare(levels: Sequence[Level], models: tuple[str, ...], processes: int) -> Path:
    """Write an archive for each level, and give their folder."""
    folder = _writable_folder()
    rehearse(models)
    calls = calls_so_far()

    def write_archive(level: Level) -> None:
        logging.getLogger(__name__).info(f"Compiling for {level.name}.")
        Output(folder / archive_name(level), overwrite=True).write(compile_archive(calls, level))

    map_threads(write_archive, levels, processes)
    return folder
