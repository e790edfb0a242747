"""The networks' kernels against slow, obvious versions."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from helpers import texture
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import correlate1d

import facesweep
from facesweep.boxes import centres_of, sizes_of
from facesweep.features.contrast import compute_contrast
from facesweep.features.standardised import standardise
from facesweep.imaging.warp import OUTSIDE, make_transforms
from facesweep.methods.convolution import CompiledNetwork, Layer
from facesweep.methods.network import refine
from facesweep.methods.prediction import ANGLE, BOX, LANDMARKS, MARGIN
from facesweep.methods.proposals import scan_levels
from facesweep.scan.pyramid import Pyramid
from facesweep.simd import padded_copy


@pytest.fixture(scope="module")
def model():
    return facesweep.load("face").model


def as_words(channels):
    return padded_copy(np.ascontiguousarray(channels, np.uint8).view(np.uint32)[..., 0])


def as_bytes(words):
    return words[..., None].view(np.uint8).astype(float)


def colour_patches(random, count, height, width):
    planes = [texture(random, count * height, width) for _ in range(3)]
    return as_words(np.dstack([*planes, 0 * planes[0]]).reshape(count, height, width, 4))


def plain_network(layers, head, head_biases, padding, values):
    for number, layer in enumerate(layers):
        values = np.pad(values, [(0, 0), *[(padding * (number > 0),) * 2] * 2, (0, 0)])
        fields = sliding_window_view(values, layer.weights.shape[:2], (1, 2))[:, :: layer.stride, :: layer.stride]
        sums = np.tensordot(fields, layer.weights, ((4, 5, 3), (0, 1, 2))).astype(np.float32)
        values = np.floor(sums * layer.scales + (layer.biases + np.float32(0.5))).clip(0, 127).astype(float)
    return values @ head + head_biases


def smoothed(values):
    for axis in (2, 1):
        values = (correlate1d(values, [1, 2, 2, 2, 1], axis) + 4) // 8
    return values


@pytest.mark.parametrize(("height", "width"), [(8, 8), (40, 40), (24, 104)])
def test_contrast_channels(random, height, width):
    patches = colour_patches(random, 3, height, width)
    red, green, blue, _ = np.moveaxis(as_bytes(patches), -1, 0)
    brightness = red + 2 * green + blue + 16
    mantissas, exponents = np.frexp(brightness)
    logarithms = np.pad(np.floor(512 * (exponents + 2 * mantissas - 6)), [(0, 0), (4, 4), (4, 4)], "edge")
    details = logarithms - smoothed(logarithms)
    contrast = (22 * details / (smoothed(np.abs(details)) + 10))[:, 4:-4, 4:-4]
    colours = (64 + 300 * (colour - green) / brightness for colour in (red, blue))
    expected = np.stack([64 + contrast, logarithms[:, 4:-4, 4:-4] * 127 / 3078 - 0.5, *colours], -1).clip(0, 127)
    assert np.abs(as_bytes(compute_contrast(patches)) - expected).max() < 0.501
    assert np.abs(as_bytes(compute_contrast(patches, bgr=True)) - expected[..., [0, 1, 3, 2]]).max() < 0.501
    assert (as_bytes(compute_contrast(padded_copy(patches | np.uint32(OUTSIDE)))) == (64, 0, 64, 64)).all()


def test_standardised_crops(random):
    crops = colour_patches(random, 5, 24, 24)
    swapped = as_words(as_bytes(crops)[..., [2, 1, 0, 3]])
    middle = as_bytes(standardise(crops))[:, 6:-6, 6:-6, :3]
    assert np.allclose(middle.mean((1, 2, 3)), 64, atol=0.5) and np.allclose(middle.std((1, 2, 3)), 21, atol=1)
    assert np.array_equal(standardise(swapped, bgr=True), crops)


@pytest.mark.parametrize(("largest", "padding"), list(itertools.product([31, 127], [0, 1])))
def test_random_networks_against_plain_convolutions(random, largest, padding):
    for _ in range(4):
        layers, inputs = [], 4
        for size in (4, 3, 1, 3):
            outputs = 16 * int(random.integers(1, 7))
            weights = random.integers(-largest, largest + 1, (size, size, inputs, outputs), np.int8)
            weights[..., 0], weights[..., 1] = largest, -largest  # what would overflow a sum of 16 bits first
            scales = np.full(outputs, 1 / (largest * weights[..., 0].size ** 0.5), np.float32)
            scales[:2] = 0.7 / (largest * weights[..., 0].size) * np.array([1, -1])
            layers.append(Layer(weights, scales, random.normal(30, 9, outputs).astype(np.float32), 1 + (size > 2)))
            inputs = outputs
        head = random.normal(size=(inputs, 6)).astype(np.float32), random.normal(size=6).astype(np.float32)
        values = random.integers(0, 128, (int(random.integers(1, 20)), *random.integers(17, 50, 2), 4))
        values[0] = 127
        expected, network = (
            plain_network(layers, *head, padding, values.astype(float)),
            CompiledNetwork(layers, *head, padding),
        )
        expected = expected.reshape(len(values), -1, 6)
        assert np.allclose(network(as_words(values))[0], expected.reshape(-1, 6), atol=0.01)
        least = expected[..., 0].mean() + 0.05
        assert np.array_equal(network(as_words(values), least)[1], np.argwhere(expected[..., 0] >= least))


def test_a_refiner_against_plain_steps(model, portrait, random):
    network, pyramid, aspect = model.refiners[-1], Pyramid(np.asarray(portrait)), model.window.aspect
    heights, centres, given = random.uniform(20, 300, 45), random.uniform(0, 512, (45, 2)), np.zeros((45, LANDMARKS))
    halves = heights[:, None] * (aspect, 1) / 2
    given[:, BOX], given[:, ANGLE] = np.hstack([centres - halves, centres + halves]), random.uniform(-180, 180, 45)
    transforms = make_transforms(centres, heights * network.context / network.side, given[:, ANGLE])
    channels = as_bytes(compute_contrast(pyramid.colour.patches(transforms, network.side, network.side)))
    outputs = plain_network(network.layers, network.head, network.head_biases, 0, channels)[:, 0, 0]

    def in_image(points):
        turned = (points[:, ::2] + 1j * points[:, 1::2]) * (heights * np.exp(-1j * np.radians(given[:, ANGLE])))[
            :, None
        ]
        return (np.dstack([turned.real, turned.imag]) + centres[:, None]).reshape(45, -1)

    predictions = refine(network, pyramid, given, model.window)
    assert np.allclose(predictions[:, MARGIN], outputs[:, MARGIN], atol=1e-3)
    assert np.allclose(centres_of(predictions[:, BOX]), in_image(outputs[:, 1:3]), atol=0.01)
    assert np.allclose(np.hypot(*sizes_of(predictions[:, BOX]).T), heights * np.hypot(*np.exp(outputs[:, 3:5]).T))
    assert np.allclose(predictions[:, ANGLE], given[:, ANGLE] + 45 * outputs[:, ANGLE], atol=0.01)
    assert np.allclose(predictions[:, LANDMARKS:], in_image(outputs[:, LANDMARKS:]), atol=0.01)


def test_tiles_give_the_windows_of_a_whole_level(model, portrait):
    image, network = np.tile(np.asarray(portrait), (3, 3, 1))[:1200, :1280], model.proposer
    pyramid, level = Pyramid(image, threads=2), make_transforms(np.array([[640.0, 600.0]]), np.full(1, 2.0))
    whole = network.compiled(compute_contrast(pyramid.colour.patches(level, 640, 600)))[0][:, MARGIN].copy()
    tiled = scan_levels(network, model.window, pyramid, (24, 24), 0, -np.inf)[:, MARGIN]
    assert len(tiled) == len(whole) == 80 * 75
    # Only the contrast at the rim of a window differs, where that is the rim of a tile too.
    assert np.abs(np.sort(tiled) - np.sort(whole)).max() < 0.2 and np.isin(tiled, whole).mean() > 0.93


def test_a_gate_against_plain_sums(model, portrait):
    network, least = model.proposer, -3.0
    level = make_transforms(np.array([[256.0, 256.0], [200, 150]]), np.array([2.0, 5.0]))
    channels = compute_contrast(Pyramid(np.asarray(portrait)).colour.patches(level, 256, 200))
    inputs = plain_network(network.layers[:-1], np.eye(48), 0, 1, as_bytes(channels))
    fields = sliding_window_view(np.pad(inputs, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3, 48), (1, 2, 3))
    estimates = (fields * network.gate.weights).sum((3, 4, 5, 6)) * network.gate.scale + network.gate.bias
    everything = network.compiled(channels)[0].reshape(2, -1, LANDMARKS).copy()
    passes, is_strong = estimates.reshape(2, -1) >= least, everything[..., MARGIN] >= least
    outputs, cells = network.compiled(channels, least)
    assert np.array_equal(cells, np.argwhere(passes & is_strong)) and np.array_equal(outputs, everything[*cells.T])
    assert passes.mean() < 0.3 and len(cells) > 0.75 * is_strong.sum() > 10


def test_every_turn_scans_the_whole_image_and_no_range_is_empty_handed(model, random):
    for _ in range(10):
        width, height, degrees = *random.integers(1, 700, 2).tolist(), random.choice([0, 90, 180, 270, 33.0])
        pyramid = Pyramid(np.zeros((height, width), np.uint8))
        windows = scan_levels(model.proposer, model.window, pyramid, (24, 24), degrees, -np.inf)
        assert len(windows) >= width * height / 16**2
    assert len(model.find(pyramid, (30, 20)).boxes) == 0


@pytest.mark.parametrize(
    "change",
    [
        {"landmarks": ("eye",)},
        {"classes": ("one", "two")},
        {"mirrored_landmarks": (0, 1, 2, 3, 9)},
        {"refiners": ()},
        {"stage_weights": np.ones(2)},
        {"stage_thresholds": np.full((2, 2), np.nan)},
    ],
)
def test_a_cascade_that_does_not_fit_together_is_refused(model, change):
    with pytest.raises(facesweep.ModelError):
        replace(model, **change)
