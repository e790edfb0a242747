"""Instruction sets that many processors share, and that `facesweep compile` prepares kernels for."""

import platform
from typing import NamedTuple


class Level(NamedTuple):
    name: str
    cpu: str
    """One of LLVM's generic processors."""
    features: frozenset[str]
    """All that its code may use, so also what `cpu` implies."""


_V2 = frozenset({"cmov", "crc32", "cx16", "popcnt", "sahf", "sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2"})
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}

# In each, the fastest comes first.
_X86_LEVELS = (
    Level("avx512-bf16", "x86-64-v4", _V4 | {"avx512vnni", "avx512vbmi", "avx512vbmi2", "avx512bf16"}),
    Level("avx512-vnni", "x86-64-v4", _V4 | {"avx512vnni"}),
    Level("avx512", "x86-64-v4", _V4),
    Level("avx2-vnni", "x86-64-v3", _V3 | {"avxvnni"}),
    Level("avx2", "x86-64-v3", _V3),
    Level("sse4", "x86-64-v2", _V2),
)
_ARM_LEVELS = (
    Level("neon-dotprod", "generic", frozenset({"dotprod"})),
    Level("neon", "generic", frozenset()),
)
_BY_MACHINE = {"x86_64": _X86_LEVELS, "amd64": _X86_LEVELS, "aarch64": _ARM_LEVELS, "arm64": _ARM_LEVELS}
LEVELS = {level.name: level for level in _BY_MACHINE.get(platform.machine().lower(), ())}
"""Those of this machine's architecture."""
