"""The bundled classic models are as accurate as the manual says."""

import numpy as np
import pytest
from helpers import FACE, finds
from PIL import Image

import facesweep

HELMET_REFLECTION = np.array([414, 428, 449, 472])


def test_hog_reports_the_face_and_its_one_known_false_positive():
    face, reflection = (facesweep.detect(facesweep.sample_photo(), "hog")[rank] for rank in (np.s_[:1], np.s_[1:]))
    assert finds(face, least=0.75) and face.scores[0] > 0.9
    assert len(reflection) == 1 and finds(reflection, HELMET_REFLECTION) and reflection.scores[0] < 0.6


@pytest.mark.parametrize("name", ["eigenface", "eigenboost"])
@pytest.mark.parametrize("scale", [0.25, 0.4, 0.7, 1])
def test_the_teaching_models_rank_the_face_first_among_boxes_of_its_size_and_larger(name, scale, portrait):
    image = portrait.resize((round(512 * scale),) * 2, Image.Resampling.LANCZOS)
    assert finds(facesweep.detect(image, name, min_size=96 * scale, threshold=0), FACE * scale, least=0.6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("viola-jones", 0.933),
        ("viola-jones-triangles", 0.931),
        ("hog", 0.946),
        ("eigenboost", 0.741),
        ("eigenface", 0.478),
    ],
)
def test_the_published_average_precision_and_the_calibrated_rate(name, published, data):
    figures = facesweep.evaluate(data / "cmu_mit/labels.csv", name, iou=0.3, fit=True).figures()
    assert figures["average_precision"] == pytest.approx(published, abs=0.005)
    assert figures["false_per_image"] <= 0.1
