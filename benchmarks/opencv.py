"""Our CascadeClassifier against OpenCV's: identical results, and speed."""

import time
from functools import partial

import cv2
import numpy as np

from benchmarks.common import best_time, print_table
from benchmarks.datasets import photos_of
from facesweep import opencv
from facesweep.models.catalogue import stock_cascades

# Debian has one of the wheel's models under a second spelling.
CASCADES = {name: str(path) for name, path in stock_cascades().items() if "licence" not in name}


def as_rows(result):
    return sorted(np.column_stack(result).tolist()) if len(result[0]) else []


def timed(module, path, photos, threads):
    module.setNumThreads(threads)
    classifier = module.CascadeClassifier(path)
    classifier.detectMultiScale(photos[0])
    start = time.perf_counter()
    results = [classifier.detectMultiScale2(photo) for photo in photos]
    return (time.perf_counter() - start) / len(photos), list(map(as_rows, results))


def speed(every=12):
    photos = [cv2.imread(str(path)) for path in photos_of("fddb_dev")[::every]]

    def row(name):
        (theirs, expected), (ours, found) = (timed(module, CASCADES[name], photos, 1) for module in (cv2, opencv))
        (theirs_two, _), (ours_two, again) = (timed(module, CASCADES[name], photos, 2) for module in (cv2, opencv))
        assert expected == found == again, name
        return [
            name,
            f"{1000 * theirs:.1f}",
            f"{1000 * ours:.1f}",
            f"{theirs / ours:.1f}×",
            f"{theirs_two / ours_two:.1f}×",
        ]

    header = ["Cascade", "OpenCV ms", "Our ms", "One thread", "Two threads each"]
    print_table(f"OpenCV's cascades on {len(photos)} FDDB dev photos", header, map(row, CASCADES))


def loading():
    path = CASCADES["haarcascade_frontalface_default"]
    theirs, ours = (best_time(partial(module.CascadeClassifier, path), 9) for module in (cv2, opencv))
    print(f"\nLoading frontalface_default: {1000 * ours:.1f} ms, {ours / theirs:.1f}× OpenCV's {1000 * theirs:.1f} ms.")


def exactness():
    """Each cascade on 102 photos, with random sizes and settings, grouped and ungrouped."""
    random, boxes, different = np.random.default_rng(0), 0, []
    paths = [
        path for name, step in (("fddb_dev", 10), ("wider_dev", 6), ("cmu_mit", 6)) for path in photos_of(name)[::step]
    ]
    photos = [cv2.imread(str(path)) for path in paths[:102]]
    for name, path in CASCADES.items():
        classifiers = [module.CascadeClassifier(path) for module in (cv2, opencv)]
        for number, photo in enumerate(photos):
            scale = random.uniform(60, 420) / max(photo.shape)
            photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            settings = {
                "scaleFactor": random.choice([1.1, 1.15, 1.2, 1.3, 1.5]),
                "minSize": [int(random.choice([0, 0, 30, 48]))] * 2,
                "maxSize": [int(random.choice([0, 0, 90]))] * 2,
            }
            for neighbours in (0, int(random.integers(1, 5))):
                expected, found = (
                    as_rows(c.detectMultiScale2(photo, minNeighbors=neighbours, **settings)) for c in classifiers
                )
                boxes += len(expected)
                different += [(name, paths[number].name, settings)] * (expected != found)
    print(
        f"\n{len(CASCADES)} cascades × {len(photos)} photos × 2 settings, {boxes:,} boxes: {len(different)} differ.",
        *different,
    )


def main():
    speed()
    loading()
    exactness()
