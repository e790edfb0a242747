"""Compiling kernels for a level without running them, so this processor need not have its instructions."""

import importlib
import os
import pickle
import subprocess
import sys
from typing import Any

from numba.core.caching import NullCache
from numba.core.serialize import dumps

from facesweep.errors import FacesweepError
from facesweep.simd.compiler import KERNELS, saved_form
from facesweep.simd.levels import Level
from facesweep.simd.prepared import member_name, packed

type Call = tuple[str, str, Any]
"""A kernel's module, its name, and the types of its arguments."""


def calls_so_far() -> list[Call]:
    return [(each.__module__, each.__name__, signature) for each in KERNELS for signature in each.signatures]


def compile_archive(calls: list[Call], level: Level) -> bytes:
    """It takes another process, as the vectors' widths are fixed on import."""
    settings = {
        "NUMBA_CPU_NAME": level.cpu,
        "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in sorted(level.features)),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-P", "-m", __name__]
    result = subprocess.run(command, input=pickle.dumps(calls), capture_output=True, env=os.environ | settings)
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip() or "its process ended, perhaps for lack of memory"
        raise FacesweepError(f"the kernels cannot be compiled for {level.name}: {cause}")
    return result.stdout


def _compile_here(calls: list[Call]) -> bytes:
    wanted = [(getattr(importlib.import_module(module), name), signature) for module, name, signature in calls]
    for each in KERNELS:
        each._cache = NullCache()  # code that was loaded from a cache cannot be saved again
    members = {}
    for each, signature in wanted:
        each.compile(signature)
        members[member_name(each.py_func, signature)] = dumps(saved_form(each.overloads[signature]))
    return packed(members)


if __name__ == "__main__":
    results, sys.stdout = sys.stdout.buffer, sys.stderr  # Numba's debugging settings print
    results.write(_compile_here(pickle.load(sys.stdin.buffer)))
