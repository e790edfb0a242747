"""A program for emulated ARM that prepares each level in a folder, and prints what a new process finds with it.

Only the kernels of a HOG scan are prepared, as compiling is slow there. They use the byte shuffle and the dot product.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

# Emulated, LLVM reads the real machine's features.
_DEPLOYED = """
import json, sys, numba.core.codegen
numba.core.codegen.get_host_cpu_features = lambda: sys.argv[1]
import arm_levels, facesweep.simd.compiler as compiler
compiler._announce_compiling = lambda: sys.exit("a kernel was compiled")
print(json.dumps([compiler.ARCHIVE.level.name, arm_levels.scan()]))
"""


def scan(*_):
    import numpy as np

    import facesweep
    from facesweep.imaging.resize import resize_into
    from facesweep.simd import padded_empty, read_only

    pixels = padded_empty((70, 70), np.uint8)
    resize_into(pixels, read_only(np.random.default_rng(0).integers(0, 256, (50, 50), np.uint8)), 0.7, 0.7, 0, 0)
    return facesweep.load("hog").model.lenient().scan(pixels).tolist()


def main(folder):
    from facesweep.preparation import archives

    archives.rehearse, archives.archive_folders = scan, lambda: [folder / "facesweep"]
    archives.prepare(archives.levels_named([]), (), 1)
    settings = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    settings |= {"NUMBA_CACHE_DIR": str(folder), "PYTHONPATH": os.pathsep.join(sys.path)}
    commands = ([sys.executable, "-c", _DEPLOYED, features] for features in ("+neon,+dotprod", "+neon"))
    print(json.dumps(dict(json.loads(subprocess.check_output(command, env=settings)) for command in commands)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
