import cv2
import numpy as np
import pytest
from helpers import texture
from scipy.ndimage import map_coordinates

from facesweep.imaging.grey import to_grey
from facesweep.imaging.halve import Halvings
from facesweep.imaging.resize import resize_into
from facesweep.imaging.warp import OUTSIDE, as_channels, make_transforms, turned_image
from facesweep.scan.pyramid import Octaves, plan_tiles
from facesweep.scan.window import Window
from facesweep.simd import padded_empty, read_only


@pytest.mark.parametrize("shape", [(1, 1), (3, 11), (64, 64), (37, 131)])
def test_grey_is_opencvs(random, shape):
    colour = random.integers(0, 256, (*shape, 3), np.uint8)
    assert np.array_equal(to_grey(colour), cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY))
    assert np.array_equal(to_grey(colour, bgr=True), cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY))
    assert np.abs(to_grey(colour, mean=True) - colour.mean(2)).max() <= 0.51


def test_resize_is_opencvs_exact_one(random):
    for _ in range(200):
        source = read_only(random.integers(0, 256, random.integers(2, 150, 2), np.uint8))
        height, width = random.integers(1, 200, 2).tolist()
        target = padded_empty((height, width), np.uint8)
        resize_into(target, source, 1 / (width / source.shape[1]), 1 / (height / source.shape[0]), 0, 0)
        assert np.array_equal(target, cv2.resize(source, (width, height), interpolation=cv2.INTER_LINEAR_EXACT))


def test_resize_repeats_the_edges(random):
    source, target = read_only(texture(random, 30, 40)), padded_empty((44, 50), np.uint8)
    resize_into(target, source, 1.0, 1.0, -5, -7)
    assert np.array_equal(target, np.pad(source, ((7, 7), (5, 5)), "edge"))


@pytest.mark.parametrize("shape", [(16, 16), (33, 131), (20, 67, 3), (141, 200, 3), (1501, 1403)])
def test_halving_averages_squares(random, shape):
    image = random.integers(0, 256, shape, np.uint8)
    halvings = Halvings(image, threads=2)
    for octave in range(1, len(halvings.layout)):
        even = np.pad(image, [(0, len(image) % 2), (0, image.shape[1] % 2), (0, 0)][: image.ndim], "edge").astype(int)
        image = (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2] + 2) // 4
        assert np.array_equal(halvings.octave(octave), image)
    assert 8 <= min(image.shape[:2]) < 16


@pytest.mark.parametrize("shape", [(60, 90), (60, 90, 3), (9, 11, 3)])
def test_copied_patches_equal_sampled_ones_and_mark_the_outside(random, shape):
    octaves = Octaves(random.integers(0, 256, shape, np.uint8))
    for step in (1, 2)[: len(octaves.layout)]:
        transforms = make_transforms(step * random.integers(-30, 100, (40, 2)), np.full(40, step))
        copied = octaves.patches(transforms, 40, 24).copy()
        assert np.array_equal(copied, octaves.patches(transforms + np.r_[1e-4, 1e-4, 0, 0, 0, 0], 40, 24))
        ys, xs = np.mgrid[-12:12, -20:20][:, None] * step + transforms[:, 1::-1].T[..., None, None]
        assert np.array_equal(copied >= OUTSIDE, (np.minimum(xs, ys) < 0) | (xs >= shape[1]) | (ys >= shape[0]))


@pytest.mark.parametrize("channels", [1, 3])
def test_patches_are_bilinear_samples(random, channels):
    planes = [texture(random, 50, 70) for _ in range(channels)]
    transforms = make_transforms(
        random.uniform(-5, 75, (20, 2)), random.uniform(0.4, 1.9, 20), random.uniform(0, 360, 20)
    )
    patches = as_channels(Octaves(np.dstack(planes).squeeze()).patches(transforms, 13, 9))
    down, across = np.mgrid[-4:5, -6:7]
    for transform, patch in zip(transforms, patches, strict=True):
        xs, ys = (transform[axis] - 0.5 + across * transform[2 + axis] + down * transform[4 + axis] for axis in (0, 1))
        for channel in range(3):
            exact = map_coordinates(planes[channel % channels].astype(float), [ys, xs], order=1, mode="nearest")
            assert np.abs(patch[..., channel] - exact).max() < 5  # positions are rounded to 16ths


@pytest.mark.parametrize("shape", [(300, 401), (35, 22, 3)])
def test_a_quarter_turn_is_exact(random, shape):
    image = read_only(random.integers(0, 256, shape, np.uint8))
    transform = make_transforms(np.array([shape[1::-1]]) / 2, np.ones(1), 90.0)[0]
    assert np.array_equal(turned_image(Halvings(image), transform, shape[0], shape[1], threads=2), np.rot90(image, -1))


def test_tiles_hold_each_window_once_and_cover_the_sizes(random):
    window = Window(24, 28, 18, 22)
    for _ in range(20):
        width, height = random.integers(60, 2500, 2).tolist()
        tiles = list(plan_tiles(width, height, window, 30, 55))
        heights = sorted({tile.scale * window.object_height for tile in tiles})
        assert heights[0] / window.scale_step**0.5 <= 30.001 and heights[-1] * window.scale_step**0.5 >= 55
        first = [tile for tile in tiles if tile.scale == tiles[0].scale and tile.top == tiles[0].top]
        origins = [x for tile in first for x in range(tile.left, tile.left + tile.width - window.width + 1, 2)]
        assert origins == list(range(origins[0], origins[-1] + 1, 2))
        assert origins[0] < 0 and origins[-1] + window.width > width / tiles[0].scale
