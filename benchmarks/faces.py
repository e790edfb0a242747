"""The default detector beside stock YuNet. The parts `faces.accuracy` and `faces.card` run singly."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import facesweep
from benchmarks import DATA
from benchmarks.common import WORK, ours, print_table
from benchmarks.hardships import write_hardships
from benchmarks.measures import Detect, curves, false_positives_per_image, landmark_errors, marked_faces, recall
from benchmarks.peers import YUNET_DEFAULT_THRESHOLD, stock_yunet
from benchmarks.turning import write_turned
from facesweep.io.images import read_pixels
from facesweep.options import DEFAULT_THRESHOLD
from facesweep.training.recipes.data import FaceData
from facesweep.training.recipes.landmarks import with_landmarks

_LARGE_HEIGHT = 80
Column = Iterator[tuple[str, float]]
"""One detector's measures, by name."""


def _on_the_curves(detect: Detect, detect_turned: Detect, turned: Path) -> Column:
    yield "FDDB dev, recall at 0.1 false positives per image", curves(detect, DATA / "fddb_dev")["recall_at"]["0.1"]
    yield "WIDER dev, AP without fitting", curves(detect, DATA / "wider_dev")["ap_unfitted"]
    yield "CMU+MIT, recall at 10 false positives", curves(detect, DATA / "cmu_mit")["recall_at_count"]["10"]
    figures = curves(detect_turned, turned)
    yield "Turned FDDB dev, AP (ours with rotations=True)", figures["ap"]
    yield "Turned FDDB dev, ms per image", figures["ms_per_image"]


def _large_portraits() -> list[tuple[np.ndarray, np.ndarray]]:
    """Faces that `face` did not learn from, though it was calibrated on their photos."""
    photos = with_landmarks(FaceData(DATA, WORK).held_out.photos, DATA / "wider_train/landmarks.csv")
    return [
        (cv2.imread(str(photo.source)), points)
        for photo in photos
        for box, points in zip(photo.boxes, photo.landmarks, strict=True)
        if box[3] - box[1] >= _LARGE_HEIGHT and np.isfinite(points).all()
    ]


def _at_the_default_threshold(detect: Detect, hardships: list[Path]) -> Column:
    for name in ("fddb_dev", "wider_dev", "masked_dev"):
        yield f"Recall, {name}", recall(detect, DATA / name)
    for name in ("fddb_dev", "wider_dev", "no_faces_dev"):
        yield f"False positives per image, {name}", false_positives_per_image(detect, DATA / name)
    for folder in hardships:
        yield f"Recall, {folder.name}", recall(detect, folder)
    names = "Recall with landmarks, aflw_dev", "Landmark error, aflw_dev", "Tilt error in degrees, aflw_dev"
    yield from zip(names, landmark_errors(detect, marked_faces(DATA / "aflw_dev")), strict=True)
    large = _large_portraits()
    yield f"Landmark error, {len(large)} large faces held out of wider_train", landmark_errors(detect, large).distance


def _side_by_side(title: str, face: Column, yunet: Column) -> None:
    rows = ([name, our_value, their_value] for (name, our_value), (_, their_value) in zip(face, yunet, strict=True))
    print_table(title, ["Measure", "face", "Stock YuNet"], rows)


def accuracy() -> None:
    turned, yunet = write_turned(DATA / "fddb_dev", WORK / "turned"), stock_yunet()
    _side_by_side(
        "Over all thresholds",
        _on_the_curves(ours("face"), ours("face", rotations=True), turned),
        _on_the_curves(yunet, yunet, turned),
    )
    hardships = write_hardships(DATA / "fddb_dev", WORK)
    _side_by_side(
        f"At the default threshold (YuNet at {YUNET_DEFAULT_THRESHOLD})",
        _at_the_default_threshold(ours("face", threshold=DEFAULT_THRESHOLD), hardships),
        _at_the_default_threshold(stock_yunet(YUNET_DEFAULT_THRESHOLD), hardships),
    )


def _dimmed(labels: facesweep.Labels, gain: float, random: np.random.Generator) -> facesweep.Labels:
    def darken(photo: facesweep.Photo) -> facesweep.Photo:
        pixels = read_pixels(photo.source) * gain
        return replace(photo, source=np.rint(pixels + random.normal(0, 1, pixels.shape)).clip(0, 255).astype(np.uint8))

    return facesweep.Labels(list(map(darken, labels.photos)))


def card() -> None:
    """The figures on the model's card, by `facesweep.evaluate`, which wants an overlap of 0.5."""
    wider, random = facesweep.read_labels(DATA / "wider_dev/labels.csv"), np.random.default_rng(0)
    sets = {"FDDB dev": DATA / "fddb_dev/labels.csv", "CMU+MIT": DATA / "cmu_mit/labels.csv", "WIDER dev": wider}
    sets |= {f"WIDER dev at 1/{divisor} brightness": _dimmed(wider, 1 / divisor, random) for divisor in (4, 10)}
    results = {name: facesweep.evaluate(labels, fit=not name.startswith("WIDER")) for name, labels in sets.items()}
    rows = ([name, e.figures()["detection_rate"], e.figures()["false_per_image"]] for name, e in results.items())
    print_table(
        "face at the default threshold and an overlap of 0.5", ["Set", "Recall", "False positives per image"], rows
    )
    rows = ([name, *pair] for name, pair in results["WIDER dev"].recall_by_size().items())
    print_table("face on WIDER dev, by height", ["Pixels", "Faces", "Recall"], rows)


def main() -> None:
    accuracy()
    card()
