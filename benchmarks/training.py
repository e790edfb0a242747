"""Training from the command line with no options."""

import csv

import numpy as np

import facesweep
from benchmarks.common import DATA, WORK, labels_of, measure, ours, print_table, run_command
from facesweep.training.recipes.data import FaceData


def cars():
    FaceData(DATA, WORK).unpacked("uiuc_cars")
    folders = "--positives", WORK / "uiuc_cars/train/car", "--negatives", WORK / "uiuc_cars/train/non-car"
    seconds, megabytes = run_command("train", *folders, "--output", WORK / "cars.npz")
    precision = facesweep.evaluate(WORK / "uiuc_cars/test/labels.csv", WORK / "cars.npz").average_precision
    return ["UIUC cars, from crops", f"AP {precision:.3f}", f"{seconds:.0f}", f"{megabytes:.0f}"]


def faces():
    with labels_of("wider_train").open() as file:
        header, *rows = csv.reader(file)
    chosen = set(np.random.default_rng(0).choice(sorted({row[0] for row in rows}), 200, replace=False))
    with (WORK / "200.csv").open("w") as file:
        csv.writer(file).writerows(
            [header, *([DATA / "wider_train" / row[0], *row[1:]] for row in rows if row[0] in chosen)]
        )
    seconds, megabytes = run_command("train", WORK / "200.csv", "--output", WORK / "200.npz")
    found = measure(ours(WORK / "200.npz"), labels_of("fddb_dev"))["recall_at"]["0.1"]
    return ["200 WIDER photos", f"{found:.3f} of FDDB dev at 0.1 false a photo", f"{seconds:.0f}", f"{megabytes:.0f}"]


def main():
    print_table("Training", ["Data", "Result", "Seconds", "Peak MB"], (task() for task in (cars, faces)))
