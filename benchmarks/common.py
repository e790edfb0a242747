"""Our models in the peers' form, and ways to time and to print."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

import facesweep
from benchmarks.measures import Detect
from facesweep.detector import ModelSource

COMMAND = [sys.executable, "-m", "facesweep"]
_scratch = tempfile.TemporaryDirectory()
WORK = Path(_scratch.name)


def ours(model: ModelSource, threshold: float = 0, **options: float) -> Detect:
    """One of our models on one thread, already warm. The threshold of 0 is the one for curves."""
    detector = facesweep.load(model)

    def detect(bgr: np.ndarray) -> np.ndarray:
        found = detector.detect(bgr, bgr=True, threshold=threshold, threads=1, **options)
        points = () if found.landmarks is None else (found.landmarks.reshape(-1, 10),)
        return np.column_stack([found.xywh, found.scores, *points])

    detect(cv2.imread(str(facesweep.sample_photo())))
    return detect


def best_time(function: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall-clock time, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


_WITH_PEAK = """
import atexit, resource, runpy, sys
own = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
atexit.register(lambda: print(max(own(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss), file=sys.stderr))
runpy.run_module("facesweep", run_name="__main__")
"""


def run_command(*words: object, environment: Mapping[str, str] | None = None) -> tuple[float, float]:
    """The seconds and the peak megabytes of a facesweep command's largest process."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _WITH_PEAK, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
