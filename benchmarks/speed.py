"""Speed beside the peers on every path that this processor can run, each in a process of its own."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks import DATA, ROOT
from benchmarks.common import ours, print_table
from benchmarks.datasets import labelled_photos
from benchmarks.paths import path_environments
from benchmarks.peers import CLASSIC_PEERS, YUNET_DEFAULT_THRESHOLD, stock_yunet
from facesweep import opencv
from facesweep.models.catalogue import stock_cascades
from facesweep.options import DEFAULT_THRESHOLD

_PASSES = 3
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Race(NamedTuple):
    title: str
    ours: Callable[[np.ndarray], object]
    peer: Callable[[np.ndarray], object]
    images: list[np.ndarray]


def _milliseconds_per_image(detect: Callable[[np.ndarray], object], images: list[np.ndarray]) -> float:
    """From pixels that were just written, as a decoder leaves them."""
    seconds = 0.0
    for image in map(np.copy, images):
        start = time.process_time()
        detect(image)
        seconds += time.process_time() - start
    return 1000 * seconds / len(images)


def _races() -> Iterator[Race]:
    fddb, wider = ([bgr for _, bgr, _ in labelled_photos(DATA / name)] for name in ("fddb_dev", "wider_dev"))
    usual = ours("face", threshold=DEFAULT_THRESHOLD), stock_yunet(YUNET_DEFAULT_THRESHOLD)
    for title, images in (("FDDB dev", fddb), ("WIDER dev", wider)):
        yield Race(f"`face` on {title}, to stock YuNet", *usual, images)
        yield Race("The same at `threshold=0`", ours("face"), stock_yunet(), images)
    fast = ours("face", threshold=DEFAULT_THRESHOLD, min_size=48)
    yield Race("`face` from 48 px on FDDB dev, to stock YuNet", fast, usual[1], fddb)
    turned = ours("face", threshold=DEFAULT_THRESHOLD, rotations=True)
    yield Race("`face` upright on FDDB dev, to `rotations=True`", usual[0], turned, fddb)
    for name in ("haarcascade_frontalface_default", "lbpcascade_frontalface"):
        classifiers = [module.CascadeClassifier(str(stock_cascades()[name])) for module in (opencv, cv2)]
        yield Race(f"`{name}`, to OpenCV", *(lambda bgr, c=c: c.detectMultiScale(bgr) for c in classifiers), fddb[::16])
    for name in ("viola-jones", "viola-jones-triangles"):
        yield Race(f"`{name}`, to haar-alt2", ours(name), CLASSIC_PEERS["haar-alt2"](), fddb[::16])
    yield Race("`hog` from 40 px, to dlib", ours("hog", min_size=40), CLASSIC_PEERS["dlib"](), fddb[::16])


def _timings() -> Iterator[tuple[str, float, float]]:
    """The best of a few passes. The two detectors take turns, so that a busy spell slows both."""
    for module in (cv2, opencv):
        module.setNumThreads(1)
    for title, *pair, images in _races():
        passes = [[_milliseconds_per_image(detect, images) for detect in pair] for _ in range(_PASSES)]
        yield title, *np.min(passes, 0).tolist()


def main() -> None:
    paths, command = path_environments(), [sys.executable, "-m", __name__]
    columns = [
        json.loads(subprocess.check_output(command, cwd=ROOT, env=each | _ONE_THREAD)) for each in paths.values()
    ]
    rows = (
        [row[0][0], f"{min(peer for *_, peer in row):.3g}", *(f"{peer / own:.1f}× ({own:.3g})" for _, own, peer in row)]
        for row in zip(*columns, strict=True)
    )
    print_table("Speed on one thread, and our ms a photo", ["", "Peer's ms", *paths], rows)


if __name__ == "__main__":
    print(json.dumps(list(_timings())))
