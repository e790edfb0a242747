"""The worked values of the methods, and the feature kernels against brute force."""

import numpy as np
import pytest
from helpers import texture

from facesweep.features import channels, haar, hog, triangles
from facesweep.features.eigen import Projector, eigenfaces, equalised
from facesweep.features.integral import integral_image, rectangle_sum, triangle_integral_images
from facesweep.features.pieces import are_whole, cut_up
from facesweep.features.sums import PatchEvaluator, rectangle_corners
from facesweep.simd import padded_empty

WORKED = [[1, 2, 3, 3], [3, 4, 6, 3], [5, 2, 4, 1], [0, 2, 3, 6]]


def test_worked_integral_image():
    integral = integral_image(WORKED)
    assert (integral[1, 2], integral[3, 2]) == (19, 35)
    assert rectangle_sum(integral, 1, 1, 2, 2) == 16
    assert haar.evaluate_features(integral, ("1x2", 1, 1, 2, 1)) == -4


def test_worked_features():
    rows = [[10, 20, 4], [7, 45, 7], [216, 102, 78], [129, 210, 111]]
    assert haar.evaluate_features(integral_image(rows), ("1x2", 0, 0, 3, 2)) == 753
    assert haar.evaluate_features(integral_image([[8, 19, 20]]), ("3x1", 0, 0, 1, 1)) == -9


@pytest.mark.parametrize(
    ("side", "counts"),
    [(24, [43_200, 43_200, 27_600, 27_600, 20_736]), (36, [215_784, 215_784, 139_860, 139_860, 104_976])],
)
def test_feature_counts(side, counts):
    assert [len(haar.list_features(side, side, [kind])) for kind in haar.KINDS] == counts
    assert len(np.unique(haar.list_features(6, 6, ["3x1"]))) == 105


def test_large_integral_images_do_not_overflow():
    white = np.full((700, 900), 255, np.uint8)
    assert integral_image(white, squared=True)[-1, -1] == 700 * 900 * 255**2


def test_integral_images_against_cumulative_sums(random):
    for _ in range(20):
        image = random.integers(0, 256, random.integers(1, 70, 2))
        assert np.array_equal(integral_image(image), image.cumsum(0).cumsum(1))
        assert np.array_equal(integral_image(image, squared=True), (image**2).cumsum(0).cumsum(1))
    with pytest.raises(ValueError, match="outside"):
        rectangle_sum(integral_image(WORKED), 2, 2, 3, 1)


def test_triangle_integral_images_follow_their_recurrences(random):
    image = random.integers(0, 256, (19, 23))
    for table, side in zip(triangle_integral_images(image), (1, -1), strict=True):
        expected = np.zeros((21, 25), int)  # two rows above and a column on each side count as 0
        for y, x in np.ndindex(image.shape):
            near = x + 1 + side
            expected[y + 2, x + 1] = image[y, x] + expected[y + 1, x + 1] + expected[y + 1, near] - expected[y, near]
        assert np.array_equal(table, expected[2:, 1:-1])


def normalised(patches, masks):
    centred = patches - patches.mean((1, 2), keepdims=True)
    inner = patches[:, 1:-1, 1:-1]
    return np.einsum("fyx,nyx->fn", masks, centred) / (inner.std((1, 2)) * inner[0].size)


def test_haar_values_match_their_drawings(random):
    patches, features = texture(random, 70 * 14, 20).reshape(70, 14, 20), haar.sample_features(20, 14, 300, random)
    masks = np.array([haar.draw_feature(np.full((14, 20), 128), feature, opacity=1) for feature in features])
    masks = np.sign(masks - 128.0)
    assert np.array_equal(
        haar.evaluate_features(integral_image(patches[0]), features), (masks * patches[0]).sum((1, 2))
    )
    masks[np.isin(features["kind"], ["3x1", "1x3"])[:, None, None] & (masks > 0)] = 2
    assert set(features["kind"]) == set(haar.KINDS) and not masks.sum((1, 2)).any()
    assert np.allclose(PatchEvaluator(haar.as_areas(features), 20)(patches), normalised(patches, masks), atol=1e-5)


def test_all_eight_generalised_features_against_brute_force(random):
    patches, features = texture(random, 40 * 17, 22).reshape(40, 17, 22), triangles.sample_features(22, 17, 600, random)
    masks, (ys, xs) = np.zeros((len(features), 17, 22)), np.indices((17, 22))

    def inside(x, y, width, height):
        return (xs >= x) & (xs < x + width) & (ys >= y) & (ys < y + height)

    for mask, (kind, whole, (x, y, width, height)) in zip(masks, features, strict=True):
        dark = inside(x, y, width, height)
        if kind == triangles.QUARTERS:
            dark |= inside(x + width, y + height, width, height)
        dark &= {7: xs - x + ys - y < width, 8: xs - x >= ys - y}.get(kind, True)
        assert inside(*whole).sum() == whole[2] * whole[3] and 0 < dark.sum() < whole[2] * whole[3]
        assert not (dark & ~inside(*whole)).any()
        mask[:] = inside(*whole) - 2.0 * dark
    assert set(features["kind"]) == set(range(1, 9))
    assert np.allclose(
        PatchEvaluator(triangles.as_areas(features, 22, 17), 22)(patches), normalised(patches, masks), atol=1e-4
    )


def pixels_in(area, side):
    ys, xs = np.indices((side, side))
    mask = np.zeros((side, side), int)
    for sign, (plane, x, y) in zip((1, -1, -1, 1), area.tolist(), strict=True):
        falling = xs < x - y + ys
        left = [xs < x, None, xs < x + y - ys, falling, (xs < x + y - ys - 1).astype(int) - falling][plane]
        mask += sign * left * (ys < y)
    return mask


def test_pieces_fit_sixteen_bits_and_make_up_their_area(random):
    drawn = triangles.as_areas(triangles.sample_features(60, 60, 40, random), 60, 60).corners.reshape(-1, 4, 3)
    tilted = rectangle_corners(np.array([[30, 2, 25, 28], [9, 0, 0, 0], [140, 0, 3, 140], [3, 0, 140, 3]]), True)
    for areas, side in ((drawn, 60), (tilted, 150), (rectangle_corners(np.array([[0, 0, 256, 5]])), 256)):
        pieces, counts = cut_up(areas)
        assert are_whole(areas).all() and counts.max() > 4
        for area, own in zip(areas, np.split(pieces, counts.cumsum()), strict=False):
            masks = [pixels_in(piece, side) for piece in own]
            assert all(mask.min() == 0 and 255 * mask.sum() < 1 << 16 for mask in masks)
            assert (sum(masks) == pixels_in(area, side)).all()


def test_channels_against_plain_numpy(random):
    pixels = texture(random, 24, 150)
    planes = padded_empty((channels.CHANNELS, channels.plane_size(24, 150)), np.uint8)
    channels.compute_channels(pixels, planes)
    p = pixels.astype(int)

    def mean(a, b, c, d):
        return ((a + b + 1) // 2 + (c + d + 1) // 2 + 1) // 2

    def cells(values, knee):
        pooled = mean(values[::2, ::2], values[::2, 1::2], values[1::2, ::2], values[1::2, 1::2])
        return np.minimum.reduce([pooled, pooled // 2 + knee, pooled // 4 + 3 * knee - 8])

    differences = (
        p[1:-1, 2:] - p[1:-1, :-2],
        p[2:, 1:-1] - p[:-2, 1:-1],
        p[2:, 2:] - p[:-2, :-2],
        p[2:, :-2] - p[:-2, 2:],
    )
    gradients = [cells(np.abs(difference), 12) for difference in differences]
    fine = np.array([cells(p[1:-1, 1:-1], 24), *gradients, mean(*gradients)])
    found = planes[:, : 11 * 75].reshape(12, 11, 75)
    assert fine.max() <= 127 and np.array_equal(found[:6, :, :74], fine)
    assert np.array_equal(
        found[6:, :10, :73], mean(fine[:, :-1, :-1], fine[:, :-1, 1:], fine[:, 1:, :-1], fine[:, 1:, 1:])
    )


def slow_hog(pixels, size):
    p = pixels.astype(float)
    across, down = p[1:-1, 2:] - p[1:-1, :-2], p[2:, 1:-1] - p[:-2, 1:-1]
    angles = np.arange(18) * np.pi / 9
    directions = (across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles)).round(6).argmax(-1)
    votes = np.hypot(across, down)[..., None] * (directions[..., None] == np.arange(18))
    tents = [
        np.maximum(1 - np.abs((np.arange(n) + 0.5) / size - np.arange(1, n // size)[:, None]), 0) for n in across.shape
    ]
    signed = np.einsum("ry,cx,yxd->rcd", *tents, votes, optimize=True)
    unsigned = signed[..., :9] + signed[..., 9:]
    energy = (unsigned**2).sum(-1)
    features = np.zeros((len(signed) - 2, signed.shape[1] - 2, 32))
    for row, column, up, left in np.ndindex(*features.shape[:2], 2, 2):
        block = energy[row + 1 - up : row + 3 - up, column + 1 - left : column + 3 - left].sum()
        cell = np.r_[signed[row + 1, column + 1], unsigned[row + 1, column + 1]]
        clipped = np.minimum(cell / np.sqrt(block + hog.ENERGY_EPSILON * size**4), hog.CLIP)
        features[row, column, :27] += clipped / 2
        features[row, column, 27 + 2 * up + left] = hog.TEXTURE_WEIGHT * clipped[:18].sum()
    return np.minimum(features * hog.SCALE, 127)


def without_ties(random, height, width):
    """Pixels with no exactly vertical gradient, which lies midway between two directions."""
    pixels = texture(random, height, width)
    pixels[:] = pixels // 2 * 2 + np.arange(width) // 2 % 2
    return pixels


@pytest.mark.parametrize("size", [3, 4, 6])
def test_hog_against_a_slow_version(random, size):
    pixels = without_ties(random, hog.window_side(4, size), hog.window_side(7, size))
    assert np.abs(hog.describe(pixels[None], size)[0] - slow_hog(pixels, size)).max() < 0.6


def test_hog_of_a_mirror_image_is_the_mirrored_hog(random):
    pixels = without_ties(random, 34, 42)
    plain, mirrored = hog.describe(np.array([pixels, pixels[:, ::-1]]), 4).astype(int)
    order = [*((9 - np.arange(18)) % 18), *(18 + (9 - np.arange(9)) % 9), 28, 27, 30, 29, 31]
    assert np.abs(mirrored[:, ::-1, order] - plain).max() <= 1


@pytest.mark.parametrize(("stride", "count"), [(1, 1), (2, 2), (3, 7)])
def test_projections_of_windows(random, stride, count):
    pixels, basis = texture(random, 31, 45), random.normal(size=(count, 8, 11)).astype(np.float32)
    (dots, means, deviations), xs, ys = Projector(basis).of_windows(pixels, stride)
    windows = np.array([pixels[y : y + 8, x : x + 11] for x, y in zip(xs[xs >= 0], ys[xs >= 0], strict=True)])
    assert len(windows) == (23 // stride + 1) * (34 // stride + 1)
    assert np.allclose(dots[:, xs >= 0], np.einsum("kyx,nyx->kn", basis, windows), atol=0.05)
    assert np.allclose([means[xs >= 0], deviations[xs >= 0]], [windows.mean((1, 2)), windows.std((1, 2))], atol=0.01)


def test_eigenfaces_are_the_uncentred_singular_vectors(random):
    patches = equalised(texture(random, 300 * 8, 9).reshape(300, 8, 9))
    assert np.allclose(patches.mean((1, 2)), 127.5)
    found, exact = eigenfaces(patches, 3).reshape(3, -1), np.linalg.svd(patches.reshape(300, -1))[2][:3]
    assert found[0].sum() > 0 and np.allclose(np.abs(found @ exact.T), np.eye(3), atol=0.02)
