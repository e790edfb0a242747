"""Random changes to photos that leave their labels true."""

import io
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageFilter

from facesweep.imaging.tones import with_curve
from facesweep.io.images import read_pixels
from facesweep.simd import LANES, convert, kernel, load, maximum, minimum, store

_NOISE_LENGTH = 1 << 16


@dataclass(frozen=True)
class Augmentation:
    mirror: bool = True
    tilt: float = 5.0
    """The standard deviation of an object's turn, in degrees."""
    stretch: float = 0.04
    """The standard deviation of the logarithm of its change in shape."""
    relit_share: float = 0.5
    compressed_share: float = 0.1
    blurred_share: float = 0.0


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(_NOISE_LENGTH, np.float32)


@kernel
def _add_noise(values: np.ndarray, noise: np.ndarray, sigma: float) -> None:
    for index in range(0, len(values), LANES):
        noisy = convert(load(values, index, LANES), np.float32) + load(noise, index % _NOISE_LENGTH, LANES) * sigma
        store(values, index, convert(convert(minimum(maximum(noisy + 0.5, 0), 255), np.int32), np.uint8))


def relit(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Other gamma, exposure, haze and sensor noise."""
    gamma, gain = np.exp(random.normal(0, 0.3)), np.exp(0.15 - random.exponential(0.35))
    haze = random.uniform(0, max(0, 1 - gain)) * (random.random() < 0.3)
    pixels = with_curve(pixels, 255 * (haze + gain * np.linspace(0, 1, 256) ** gamma))
    _add_noise(pixels.reshape(-1), np.roll(_noise(), random.integers(_NOISE_LENGTH)), gain * random.exponential(2.5))
    return pixels


def compressed(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=int(random.integers(35, 90)))
    return read_pixels(file.getvalue())


def varied(pixels: np.ndarray, augmentation: Augmentation, random: np.random.Generator) -> np.ndarray:
    """The photo in other light and focus. Objects and background change alike, so no change gives one away."""
    if augmentation.blurred_share and random.random() < augmentation.blurred_share:
        pixels = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(random.uniform(0.7, 2.2))))
    if random.random() < augmentation.relit_share:
        pixels = relit(pixels, random)
    if random.random() < augmentation.compressed_share and max(pixels.shape) < 65000:
        pixels = compressed(pixels, random)
    return pixels
