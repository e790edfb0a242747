"""The paths that this processor can run. They narrow only our kernels: the peers keep their widest vectors."""

import os

from facesweep.simd.levels import LEVELS
from facesweep.simd.target import FEATURES, HAS_NEON

_SAME_IN_DETECTING = "avx512-bf16"


def path_environments() -> dict[str, dict[str, str]]:
    """For each path, the environment of a process that takes it. FACESWEEP_PATHS may name some of them, with commas."""
    paths: dict[str, dict[str, str]] = {"This processor": {}}
    for name, level in LEVELS.items():
        if level.features <= FEATURES and name != _SAME_IN_DETECTING:
            features = ",".join(f"+{feature}" for feature in [*sorted(level.features), *["neon"] * HAS_NEON])
            paths[name] = {"NUMBA_CPU_NAME": level.cpu, "NUMBA_CPU_FEATURES": features}
    return {name: os.environ | paths[name] for name in os.environ.get("FACESWEEP_PATHS", ",".join(paths)).split(",")}
