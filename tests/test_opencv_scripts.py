"""Scripts that were written for OpenCV 4: `install`, bundled models by name, and UMat."""

import os
import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import FACE

import facesweep
from facesweep import opencv
from facesweep.boxes import from_xywh, overlaps
from facesweep.models import catalogue

USUAL_SCRIPT = """
import os, sys, cv2
{preamble}
path = cv2.data.haarcascades + "haarcascade_frontalface_default.xml"
grey = cv2.cvtColor(cv2.imread(sys.argv[1]), cv2.COLOR_BGR2GRAY)
faces = cv2.CascadeClassifier(path).detectMultiScale(grey, 1.1, 5, cv2.CASCADE_SCALE_IMAGE, (30, 30))
print(os.path.isfile(path), sorted(faces.tolist()), cv2.groupRectangles(faces.tolist() * 2, 1)[1].max())
"""
# What the default wheel of OpenCV 5 lacks.
AS_OPENCV_5 = """
for name in [name for name in dir(cv2) if name.lower().startswith(("cascade", "grouprectangles"))]:
    delattr(cv2, name)
cv2.data.haarcascades = os.path.join(os.getcwd(), "cv2", "data", "")
"""
WITHOUT_DATA = "del cv2.data, sys.modules['cv2.data']\n"
INSTALL = "import facesweep.opencv; facesweep.opencv.install()\n"


def output_of(script):
    command = [sys.executable, "-c", script, facesweep.sample_photo()]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("lacking", [AS_OPENCV_5, AS_OPENCV_5 + WITHOUT_DATA], ids=["wheel", "no cv2.data"])
def test_one_line_makes_the_usual_script_run_on_opencv_5(lacking):
    expected = output_of(USUAL_SCRIPT.format(preamble=""))
    assert expected.startswith("True [[") and output_of(USUAL_SCRIPT.format(preamble=lacking + INSTALL)) == expected


def test_installed_cascades_follow_opencvs_number_of_threads():
    script = f"import cv2\n{INSTALL}cv2.setNumThreads(0); print(facesweep.opencv.getNumThreads())"
    assert output_of(script).split() == ["1"]


def test_a_stock_file_that_the_data_folder_lacks_is_found_elsewhere(tmp_path):
    assert not opencv.CascadeClassifier(tmp_path / "cv2/data/haarcascade_eye.xml").empty()
    assert os.path.isfile(opencv.data.haarcascades + "haarcascade_eye.xml")  # noqa: PTH113 (as scripts do)
    with pytest.raises(facesweep.ModelError, match="no such file"):
        opencv.CascadeClassifier(tmp_path / "haarcascade_eye.xml")


@pytest.mark.parametrize(("name", "suggests"), [("frontalface_alt2", True), ("frontalcatface", False), ("eye", False)])
def test_the_error_for_a_missing_face_cascade_suggests_the_bundled_model(monkeypatch, name, suggests):
    monkeypatch.setattr(catalogue, "stock_cascades", dict)
    with pytest.raises(facesweep.ModelError, match="contrib") as error:
        opencv.CascadeClassifier(f"haarcascade_{name}.xml")
    assert ('CascadeClassifier("face")' in str(error.value)) == suggests


@pytest.mark.parametrize("name", catalogue.bundled_models())
def test_bundled_models_run_at_their_own_threshold(name, bgr):
    classifier, expected = opencv.CascadeClassifier(name), facesweep.detect(bgr, name, bgr=True)
    rectangles = classifier.detectMultiScale(bgr, 1.3, 50)
    assert len(rectangles) == len(expected) and (len(expected) > 0 or name == "eigenface")
    assert np.allclose(from_xywh(np.reshape(rectangles, (-1, 4))), expected.xyxy, atol=0.5)
    assert min(classifier.getOriginalWindowSize()) >= 12


def test_face_gives_opencvs_types(bgr):
    classifier = pickle.loads(pickle.dumps(opencv.CascadeClassifier("face")))
    (score,), grey = facesweep.detect(bgr, bgr=True).scores, cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    rectangles, levels, weights = classifier.detectMultiScale3(bgr, outputRejectLevels=True)
    assert (rectangles.dtype, levels.tolist(), weights.tolist()) == (np.int32, [1], [score])
    assert classifier.detectMultiScale2(bgr)[1].tolist() == [round(100 * score)]
    assert overlaps(from_xywh(classifier.detectMultiScale(grey)), FACE[None]).min() > 0.5
    assert classifier.detectMultiScale(bgr[:0]) == classifier.detectMultiScale(0 * bgr) == ()


@pytest.mark.parametrize(
    ("smallest", "largest", "count"), [(1, 0, 1), (90, 150, 1), (150, 0, 0), (0, 80, 0), (0, 10, 0), (90, 50, 0)]
)
def test_face_keeps_to_the_size_limits(bgr, smallest, largest, count):
    found = opencv.CascadeClassifier("face").detectMultiScale(bgr, minSize=(smallest,) * 2, maxSize=(largest,) * 2)
    assert len(found) == count


@pytest.mark.parametrize("name", ["face", "haarcascade_frontalface_default"])
def test_umat(name, bgr):
    classifier = opencv.CascadeClassifier(name)
    expected = classifier.detectMultiScale(bgr)
    assert len(expected) and np.array_equal(classifier.detectMultiScale(cv2.UMat(bgr)), expected)
    assert classifier.detectMultiScale(cv2.UMat()) == ()
