"""Real OpenCV finds with an exported cascade what we find with its model."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import FACE, scene, write_crops, write_scenes
from opencv_helpers import assert_same
from PIL import Image
from processors import environment_for

import facesweep
from facesweep import opencv
from facesweep.boxes import from_xywh, overlaps
from facesweep.io.writing import Output
from facesweep.models.catalogue import stock_cascades
from facesweep.opencv.export import write_cascade
from facesweep.scan.pyramid import Pyramid


def agreement(detector, path, scenes, least_overlap):
    """The share of the model's objects that OpenCV finds too, and OpenCV's false positives per image."""
    classifier, ours, theirs, false_positives = cv2.CascadeClassifier(str(path)), [], [], []
    for pixels, boxes in scenes:
        exported = overlaps(from_xywh(np.reshape(classifier.detectMultiScale(pixels), (-1, 4))), boxes) > least_overlap
        ours += list((overlaps(detector.detect(pixels, bgr=True).xyxy, boxes) > least_overlap).any(0))
        theirs += list(exported.any(0))
        false_positives.append((~exported.any(1)).sum())
    assert np.mean(ours) > 0.5
    return np.mean(np.array(theirs)[ours]), np.mean(false_positives)


def assert_finds_what_the_model_finds(model, path):
    random = np.random.default_rng(99)
    scenes = [(np.asarray(picture), boxes) for picture, boxes in (scene(random, 2) for _ in range(30))]
    recall, false_positives = agreement(facesweep.load(model), path, scenes, 0.5)
    assert recall >= 0.95 and false_positives <= 0.1


def with_strict_threshold(model, random):
    """The model with its midpoint among the objects' margins, where a small held-out set often puts it."""
    images = (np.asarray(scene(random, 1)[0]) for _ in range(20))
    margins = [model.find(Pyramid(image), (24, np.inf)).margins.max() for image in images]
    return replace(model, calibration=replace(model.calibration, midpoint=np.quantile(margins, 0.2)))


@pytest.mark.parametrize("seed", [0, 1])
def test_a_small_cascade_from_labelled_scenes(tmp_path, seed, random):
    trained = facesweep.train(write_scenes(tmp_path, 25, seed), method="viola-jones", size=12, seed=seed).model
    for model in (trained, with_strict_threshold(trained, random)):
        write_cascade(model, Output(tmp_path / "m.xml", overwrite=True))
        assert_finds_what_the_model_finds(facesweep.Detector(model), tmp_path / "m.xml")


@pytest.mark.slow
@pytest.mark.parametrize(("processor", "seed"), [("native", 2), ("avx2", 7), ("avx2", 3), ("portable", 5)])
def test_a_cascade_from_crops_on_every_vector_width(run, processor, seed):
    def run_there(*words):
        command = [sys.executable, "-m", "facesweep", *map(str, words)]
        return subprocess.run(command, env=environment_for(processor), capture_output=True, text=True, check=True)

    write_crops(np.random.default_rng(seed))
    Image.new("L", (200, 20)).save("yes/odd.png")
    words = "train", "--positives", "yes", "--negatives", "no", "--method", "viola-jones", "--size", 48, "-o", "m.npz"
    messages, before = run_there(*words).stderr, Path("m.npz").read_bytes()
    assert "odd.png: the box" in messages and "Average precision" in messages
    assert run(*words).exit_code == 2 and Path("m.npz").read_bytes() == before
    run_there("export", "m.npz", "--output", "m.xml")
    assert_finds_what_the_model_finds("m.npz", "m.xml")


@pytest.mark.slow
def test_the_bundled_cascade_on_research_photos(data, tmp_path):
    detector, photos = facesweep.load("viola-jones"), facesweep.read_labels(data / "fddb_dev/labels.csv").photos[::5]
    write_cascade(detector.model, Output(tmp_path / "m.xml"))
    scenes = ((cv2.imread(str(photo.source)), np.vstack([photo.boxes, photo.ignored])) for photo in photos)
    recall, false_positives = agreement(detector, tmp_path / "m.xml", scenes, 0.3)
    assert recall >= 0.95 and false_positives <= 0.1


def test_a_model_with_no_mean_object_keeps_its_own_last_threshold(tmp_path):
    model = replace(facesweep.load("viola-jones").model, mean_object=np.empty((0, 0), np.uint8))
    write_cascade(model, Output(tmp_path / "m.xml"))
    assert facesweep.load(tmp_path / "m.xml").model.stage_thresholds[-1] == pytest.approx(model.stage_thresholds[-1])


def test_opencv_finds_the_same_face_with_our_exported_cascade(run, bgr):
    assert run("export", "viola-jones", "--output", "ours.xml").exit_code == 0
    theirs = cv2.CascadeClassifier("ours.xml")
    boxes = theirs.detectMultiScale(bgr)
    assert len(boxes) == 1 and overlaps(from_xywh(boxes), FACE[None])[0, 0] > 0.55
    assert assert_same(opencv.CascadeClassifier("ours.xml"), theirs, bgr, minNeighbors=0) > 4
    assert run("export", "viola-jones", "--output", "ours.xml").exit_code == 2


@pytest.mark.parametrize("name", ["haarcascade_license_plate_rus_16stages", "haarcascade_eye_tree_eyeglasses"])
def test_a_stock_cascade_exports_unchanged(run, bgr, name):
    run("export", name, "--output", "copy.xml")
    original = cv2.CascadeClassifier(str(stock_cascades()[name]))
    assert assert_same(cv2.CascadeClassifier("copy.xml"), original, bgr, minNeighbors=0) > 0


@pytest.mark.parametrize(("name", "reason"), [("face", "only Haar"), ("viola-jones-triangles", "triangle")])
def test_export_names_its_reason_for_refusing(run, tmp_path, name, reason):
    result = run("export", name, "--output", "x.xml")
    assert result.exit_code == 1 and reason in result.stderr and not list(tmp_path.iterdir())
