"""What the default model promises, on the sample photo."""

import numpy as np
import pytest
from helpers import FACE, POINTS, finds
from PIL import Image

import facesweep
from facesweep.scan.pyramid import Pyramid


def test_landmarks_lie_on_the_features_from_the_pictures_left(portrait):
    (face,) = facesweep.detect(portrait)
    assert np.abs(face.landmarks - POINTS).max() < 5
    (mirrored,) = facesweep.detect(portrait.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    assert np.abs(mirrored.landmarks - np.abs(POINTS[[1, 0, 2, 4, 3]] - (512, 0))).max() < 5


def test_rotations_leave_an_upright_face_as_it_is(portrait):
    upright, turned = facesweep.detect(portrait), facesweep.detect(portrait, rotations=True)
    assert np.allclose(upright.xyxy, turned.xyxy) and np.allclose(upright.landmarks, turned.landmarks)


@pytest.mark.parametrize("degrees", range(-165, 180, 30))
def test_angles_come_from_the_eyes(portrait, degrees):
    turned = portrait.rotate(degrees, Image.Resampling.BILINEAR, center=(225, 120), translate=(31, 136))
    face = facesweep.detect(turned, rotations=True)[0]
    expected = ((POINTS - (225, 120)) @ (1, 1j)) * np.exp(-1j * np.radians(degrees)) + (256 + 256j)
    assert np.abs(face.landmarks @ (1, 1j) - expected).max() < 7
    assert face.angle == pytest.approx(-np.angle((face.landmarks[1] - face.landmarks[0]) @ (1, 1j), deg=True))


def test_a_lower_threshold_reaches_the_earlier_stages(portrait, random):
    heads = np.tile(np.asarray(portrait.crop((130, 20, 322, 244)).resize((48, 56))), (8, 12, 1))
    noise = random.normal(size=(*heads.shape[:2], 1)) * np.linspace(0, 150, heads.shape[1])[:, None]
    model, pyramid = facesweep.load().model, Pyramid((heads + noise).clip(0, 255).astype(np.uint8))
    counts = [len(model.find(pyramid, (24, np.inf), threshold=threshold).boxes) for threshold in (0, 0.35, 0.5)]
    assert counts[0] > counts[1] > counts[2] >= 8


@pytest.mark.parametrize(
    ("frame", "scale"),
    [((187, 82, 263, 168), 8), ((187, 82, 263, 168), 0.6), ((220, 0, 512, 300), 1), ((0, 0, 232, 300), 1)],
    ids=["close-up", "thumbnail", "cut on the left", "cut on the right"],
)
def test_faces_that_overflow_the_picture(portrait, frame, scale):
    part = portrait.crop(frame)
    part = part.resize((round(part.width * scale), round(part.height * scale)), Image.Resampling.LANCZOS)
    assert finds(facesweep.detect(part), ((FACE - frame[:2] * 2) * scale).clip(0, part.size * 2))


@pytest.mark.parametrize(("gain", "haze"), [(0.07, 0), (0.15, 200)], ids=["dim", "faded"])
def test_poor_light_beside_black_and_white(portrait, gain, haze):
    pixels = (np.asarray(portrait) * gain + haze).astype(np.uint8)
    pixels[400:, :250], pixels[400:, 250:] = 0, 255
    assert finds(facesweep.detect(pixels))


def test_plain_and_noisy_pictures_have_no_face(random):
    for shape in [(1, 1), (30, 30), (300, 400, 3), (90, 900)]:
        for pixels in (np.zeros(shape), np.full(shape, 255), random.integers(0, 256, shape)):
            assert not facesweep.detect(pixels.astype(np.uint8), rotations=True)
