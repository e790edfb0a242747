"""Timing `face` beside stock YuNet. Numba chooses its processor as it starts, so each gets a process of its own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks import DATA, ROOT
from benchmarks.common import ours
from benchmarks.datasets import labelled_photos
from benchmarks.measures import Detect
from benchmarks.peers import YUNET_DEFAULT_THRESHOLD, stock_yunet
from facesweep.options import DEFAULT_THRESHOLD
from facesweep.simd.target import FEATURES, HAS_AVX2, HAS_AVX512

_PASSES = 3
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# These narrow only our kernels: the peer keeps its widest vectors.
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+sse2,+ssse3,+sse4.1,+sse4.2",
}
Timing = tuple[str, str, float, float]
"""The set, the settings, and our and the peer's milliseconds per image."""


def _milliseconds_per_image(detect: Detect, images: list[np.ndarray]) -> float:
    start = time.process_time()
    for image in images:
        detect(image)
    return 1000 * (time.process_time() - start) / len(images)


def _timings() -> Iterator[Timing]:
    """The best of a few passes. The two detectors take turns, so that a busy spell slows both."""
    cv2.setNumThreads(1)
    pairs = {
        "default": (ours("face", threshold=DEFAULT_THRESHOLD), stock_yunet(YUNET_DEFAULT_THRESHOLD)),
        "threshold=0": (ours("face"), stock_yunet()),
    }
    for title, name in (("FDDB dev", "fddb_dev"), ("WIDER dev", "wider_dev")):
        images = [bgr for _, bgr, _ in labelled_photos(DATA / name)]
        for settings, pair in pairs.items():
            passes = [[_milliseconds_per_image(detect, images) for detect in pair] for _ in range(_PASSES)]
            yield title, settings, *np.min(passes, 0).tolist()


def timings_by_path() -> Iterator[tuple[str, list[Timing]]]:
    """For this processor's own path, and for AVX2 without VNNI where it has that."""
    vectors = "AVX-512" if HAS_AVX512 else "AVX2" if HAS_AVX2 else "portable"
    paths = {f"Native ({vectors}{' with VNNI' * any('vnni' in feature for feature in FEATURES)})": {}}
    paths |= {"AVX2 without VNNI": _AVX2} if HAS_AVX2 else {}
    for name, settings in paths.items():
        environment = os.environ | _ONE_THREAD | settings
        yield name, json.loads(subprocess.check_output([sys.executable, "-m", __name__], cwd=ROOT, env=environment))


if __name__ == "__main__":
    print(json.dumps(list(_timings())))
