"""The classic experiments: HOG's cell sizes, eigenfaces on CBCL, and learners on the same features."""

from dataclasses import replace

import numpy as np

import facesweep
from benchmarks import DATA
from benchmarks.common import WORK, ours, print_table
from benchmarks.measures import curves
from facesweep.evaluation.measures import roc_area
from facesweep.features import haar
from facesweep.features.eigen import eigenfaces, standardised
from facesweep.features.hog import window_side
from facesweep.features.sums import PatchEvaluator
from facesweep.io.images import read_pixels
from facesweep.learning.adaboost import AdaBoost
from facesweep.methods.eigenface import NORMALISATIONS
from facesweep.scan.window import Window
from facesweep.training.methods.cascade import binned_features
from facesweep.training.methods.eigen import EigenBooster
from facesweep.training.methods.learners import LEARNERS, make_learner
from facesweep.training.recipes.data import FaceData

FACES = FaceData(DATA, WORK)


def crops(folder):
    """The patches of a folder's face and non-face crops, and their labels."""
    faces, others = (
        np.array([read_pixels(p) for p in FACES.unpacked(f"{folder}/{kind}")]) for kind in ("face", "non-face")
    )
    return np.concatenate([faces, others]), np.arange(len(faces) + len(others)) < len(faces)


def hog_cells():
    labels = facesweep.Labels([*FACES.crops("caltech_36", (0, 0, 36, 36)), *FACES.scenes])

    def row(size, reference):
        side = window_side(36 // size, size)
        window = Window(side, side, 36, 36, size, 2**0.125, 0.1)
        detector = facesweep.train(labels, method="hog", window=window, templates=1, rounds=2)
        return [size, curves(ours(detector, min_size=34), DATA / "cmu_mit")["ap_loose"], reference]

    rows = (row(*pair) for pair in ((6, "0.83"), (4, "0.89"), (3, "0.92")))
    print_table("One HOG template on Caltech's 36×36 crops", ["Cell size", "CMU+MIT AP at 0.3", "The course's"], rows)


def eigenface_normalisations():
    model = facesweep.load("eigenface").model

    def row(name, threshold):
        detector = facesweep.Detector(replace(model, normalisation=name, threshold=threshold))
        return [name, curves(ours(detector), DATA / "cmu_mit")["ap_loose"]]

    print_table(
        "The first eigenface",
        ["Normalisation", "CMU+MIT AP at 0.3"],
        map(row, NORMALISATIONS, (0.97, model.threshold, model.threshold), strict=True),
    )


def cbcl():
    (patches, labels), (tests, answers) = crops("cbcl_19/train"), crops("cbcl_19/test")
    basis = eigenfaces(standardised(patches[labels]), 60)

    def area(count, with_error):
        features_of = EigenBooster(Window(19, 19, 19, 19), basis[:count].copy()).empty().features_of
        values, test_values = (features_of(each)[: count + with_error].T for each in (patches, tests))
        margins = AdaBoost(rounds=200).fit(values, labels).margins(test_values)
        return roc_area(margins[answers], margins[~answers])

    rows = ([count, area(count, False), area(count, True)] for count in (5, 10, 20, 40, 60))
    print_table(
        "CBCL test ROC area, 200 stumps on CBCL's training crops", ["K", "Weights alone", "With the error"], rows
    )
    scores = facesweep.load("eigenboost").classify(tests)
    print(f"\nThe bundled eigenboost: {roc_area(scores[answers], scores[~answers]):.3f}")


def learners():
    random, (patches, labels) = np.random.default_rng(0), crops("viola_jones_24")
    pool, is_test = haar.as_areas(haar.sample_features(24, 24, 3000, random)), random.random(len(labels)) < 0.3
    training = *binned_features(pool, patches[~is_test], 2), labels[~is_test], np.ones((~is_test).sum())
    values, answers = PatchEvaluator(pool, 24)(patches[is_test]), labels[is_test]

    def row(name):
        trees = make_learner(name, 100, 2, random).fit_binned(*training).trees
        margins = sum(tree(values) for tree in trees)
        error, area = ((margins > 0) != answers).mean(), roc_area(margins[answers], margins[~answers])
        return [name, sum(len(tree.features) for tree in trees), f"{error:.2%}", f"{area:.4f}"]

    print_table(
        "100 trees on the same 3,000 Haar features",
        ["Learner", "Features", "Held-out error", "ROC area"],
        map(row, LEARNERS),
    )


def main():
    learners()
    cbcl()
    eigenface_normalisations()
    hog_cells()
