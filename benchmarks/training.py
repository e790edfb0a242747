"""Training from the command line with no options."""

import csv

import numpy as np

import facesweep
from benchmarks import DATA
from benchmarks.common import WORK, ours, print_table, run_command
from benchmarks.measures import curves
from facesweep.training.recipes.data import FaceData


def cars():
    FaceData(DATA, WORK).unpacked("uiuc_cars")
    folders = "--positives", WORK / "uiuc_cars/train/car", "--negatives", WORK / "uiuc_cars/train/non-car"
    seconds, megabytes = run_command("train", *folders, "--output", WORK / "cars.npz")
    precision = facesweep.evaluate(WORK / "uiuc_cars/test/labels.csv", WORK / "cars.npz").average_precision
    return ["UIUC cars, from crops", f"AP {precision:.3f}", f"{seconds:.0f}", f"{megabytes:.0f}"]


def faces():
    with (DATA / "wider_train/labels.csv").open() as file:
        header, *rows = csv.reader(file)
    chosen = set(np.random.default_rng(0).choice(sorted({row[0] for row in rows}), 200, replace=False))
    with (WORK / "200.csv").open("w") as file:
        csv.writer(file).writerows(
            [header, *([DATA / "wider_train" / row[0], *row[1:]] for row in rows if row[0] in chosen)]
        )
    seconds, megabytes = run_command("train", WORK / "200.csv", "--output", WORK / "200.npz")
    recall = curves(ours(WORK / "200.npz"), DATA / "fddb_dev")["recall_at"]["0.1"]
    result = f"FDDB dev recall {recall:.3f} at 0.1 false positives per image"
    return ["200 WIDER photos", result, f"{seconds:.0f}", f"{megabytes:.0f}"]


def main():
    print_table("Training", ["Data", "Result", "Seconds", "Peak MB"], (task() for task in (cars, faces)))
