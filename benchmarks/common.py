"""The research data, the reference scorer and peers, and ways to time and to print."""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

import facesweep

SHARED = Path(os.environ.get("FACESWEEP_SHARED", Path(__file__).parents[2] / "shared")).resolve()
DATA = SHARED / "data"
COMMAND = [sys.executable, "-m", "facesweep"]
_scratch = tempfile.TemporaryDirectory()
WORK = Path(_scratch.name)

if not DATA.is_dir():
    sys.exit("The benchmarks need the research data. Set FACESWEEP_SHARED to the folder that holds data/ and tools/.")
sys.path.insert(0, str(SHARED / "tools"))
peers, score = importlib.import_module("peers"), importlib.import_module("score")


def labels_of(name):
    return DATA / name / "labels.csv"


def photos_of(name):
    return sorted((DATA / name / "images").iterdir())


def ours(model, **options):
    """One of our models in the form that the peers' runner takes, already warm."""
    detector = facesweep.load(model)

    def detect(bgr):
        found = detector.detect(bgr, bgr=True, threshold=0, threads=1, **options)
        return np.column_stack([found.xywh, found.scores])

    detect(np.asarray(facesweep.draw(facesweep.sample_photo(), facesweep.detect(facesweep.sample_photo()))))
    return detect


def measure(detect, labels):
    """The reference scorer's figures, with the AP also unfitted and at an overlap of 0.3."""
    figures = peers.run(detect, labels, WORK / "found.jsonl")
    both = score.read_labels(labels), score.read_detections(WORK / "found.jsonl")
    return figures | {"ap_unfitted": score.score(*both, fit=False)["ap"], "ap_loose": score.score(*both, 0.3)["ap"]}


@cache
def large_photo(megapixels):
    """RGB pixels in 4:3, made of event photos side by side."""
    import cv2

    width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
    height = width * 3 // 4
    tiles = [cv2.resize(cv2.imread(str(path))[..., ::-1], (1024, 768)) for path in photos_of("wider_dev")]
    across, down = -(-width // 1024), -(-height // 768)
    rows = [np.hstack([tiles[(row * across + n) % len(tiles)] for n in range(across)]) for row in range(down)]
    return np.ascontiguousarray(np.vstack(rows)[:height, :width])


def best_time(function, repeats=3):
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


def run_command(*words, environment=None):
    """The seconds and the peak megabytes of a facesweep command's largest process."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _WITH_PEAK, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024


def print_table(title, header, rows):
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
