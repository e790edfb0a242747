"""Training from the command line with no options, and how the models then do."""

import csv
from functools import partial
from pathlib import Path

import numpy as np

import facesweep
from benchmarks import DATA
from benchmarks.common import WORK, best_time, ours, print_table, run_command
from benchmarks.datasets import labelled_photos
from benchmarks.measures import curves
from benchmarks.scorer import read_labels, score
from facesweep.training.recipes.data import FaceData


def _mean_precision(model: Path, test: Path) -> str:
    """By the benchmarks' own scorer, for each class and with no fitting."""
    detector, precisions = facesweep.load(model), []
    found = {name: detector.detect(bgr, bgr=True, threshold=0) for name, bgr, _ in labelled_photos(test)}
    for kind in detector.class_names or [None]:
        labels = read_labels(test / "labels.csv", kind)
        if any(map(len, labels.values())):
            chosen = {name: each[each.classes == kind] if kind else each for name, each in found.items()}
            rows = {name: np.column_stack([each.xywh, each.scores]) for name, each in chosen.items()}
            precisions.append(score(labels, rows, fit=False)["ap"])
    return f"AP {np.mean(precisions):.3f}" + f", the mean of {len(precisions)} classes" * (len(precisions) > 1)


def _recall(model: Path, test: Path) -> str:
    return f"Recall {curves(ours(model), test)['recall_at']['0.1']:.3f} on FDDB dev at 0.1 false positives per image"


def _speed_to_face(model: Path, test: Path) -> float:
    images = [bgr for _, bgr, _ in labelled_photos(test)]

    def detect_all(detector: facesweep.Detector) -> None:
        for bgr in images:
            detector.detect(bgr, bgr=True, threads=1)

    face, own = (best_time(partial(detect_all, facesweep.load(name)), 5) for name in ("face", model))
    return face / own


def _some_wider_photos(count: int) -> Path:
    with (DATA / "wider_train/labels.csv").open() as file:
        header, *rows = csv.reader(file)
    chosen = set(np.random.default_rng(0).choice(sorted({row[0] for row in rows}), count, replace=False))
    with (WORK / "faces.csv").open("w") as file:
        csv.writer(file).writerows(
            [header, *([DATA / "wider_train" / row[0], *row[1:]] for row in rows if row[0] in chosen)]
        )
    return WORK / "faces.csv"


def _row(title: str, words: list[object], test: Path, measure=_mean_precision) -> list[str]:
    model = WORK / f"{title}.npz"
    seconds, megabytes = run_command("train", *words, "--output", model)
    return [title, measure(model, test), f"{seconds:.0f}", f"{megabytes:.0f}", f"{_speed_to_face(model, test):.2f}×"]


def main() -> None:
    FaceData(DATA, WORK).unpacked("uiuc_cars")
    cars, objects = WORK / "uiuc_cars", DATA / "objects"
    tasks = [
        (name, [objects / name / "train/labels.csv"], objects / name / "test")
        for name in ("blood_cells", "chess", "raccoons")
    ]
    tasks += [
        (
            "UIUC cars, from crops",
            ["--positives", cars / "train/car", "--negatives", cars / "train/non-car"],
            cars / "test",
        ),
        ("200 WIDER photos", [_some_wider_photos(200)], DATA / "fddb_dev", _recall),
    ]
    print_table("Training", ["Data", "Result", "Seconds", "Peak MB", "Speed to face"], (_row(*task) for task in tasks))
