"""Cutting turned and scaled patches out of an image, with bilinear sampling."""

import numpy as np

from facesweep.simd import (
    LANES,
    Scratch,
    Vector,
    convert,
    gather,
    inline,
    kernel,
    lane_numbers,
    load,
    maximum,
    minimum,
    reinterpret,
    select,
    store,
    without_every,
)
from facesweep.threads import map_threads, spans

Steps = tuple[float, float]
_addresses, _band = Scratch(np.int32), Scratch(np.uint32)


@inline
def _locate(position: Vector, size: int) -> tuple[Vector, Vector]:
    """The pixel before each position, and the weight of the next one in 16ths."""
    sixteenths = convert(minimum(maximum(position * 16 + 0.5, 0), 16 * (size - 1)), np.int32)
    before = minimum(sixteenths >> 4, size - 2)
    return before, sixteenths - (before << 4)


@inline
def _split_pair(pair: Vector, channels: int) -> tuple[Vector, Vector]:
    """The two pixels at the start of eight bytes, each as three channels."""
    left, right = convert(pair, np.uint32), convert(pair >> (8 * channels), np.uint32)
    if channels == 1:
        return (left & 255) * 0x10101, (right & 255) * 0x10101
    return left, right


@inline
def _weigh(pixels: Vector, weight: Vector) -> tuple[Vector, Vector]:
    """The even and the odd channels times their pixel's weight, in 16 bits each."""
    channels, weights = reinterpret(pixels, np.uint16), reinterpret(weight | (weight << 16), np.uint16)
    return (channels & 255) * weights, (channels >> 8) * weights


@kernel
def _warp(
    source: np.ndarray, transforms: np.ndarray, reduction: float, steps: Steps, patches: np.ndarray, plan: np.ndarray
) -> int:
    source_height, source_width, channels = source.shape
    _, height, width = patches.shape
    pitch = source_width * channels
    upper_starts, lower_starts, right_weights, lower_weights = plan[0], plan[1], plan[2], plan[3]
    left_over = 0
    for number in range(len(transforms)):
        transform, patch = transforms[number], patches[number]
        step = np.sqrt(transform[4] * transform[4] + transform[5] * transform[5])
        left_over += step >= steps[1]
        if step < steps[0] or step >= steps[1]:
            continue
        centre_x, centre_y = transform[0] / reduction - 0.5, transform[1] / reduction - 0.5
        across_x, across_y = transform[2] / reduction, transform[3] / reduction
        down_x, down_y = transform[4] / reduction, transform[5] / reduction
        for first in range(0, patch.size, plan.shape[1]):
            count = min(plan.shape[1], patch.size - first)
            first_row, first_column = divmod(first, width)
            for pixel in range(0, count, LANES):
                index = convert(lane_numbers(LANES) + (first_column + pixel), np.float32)
                rows = convert(convert((index + 0.5) * (1 / width), np.int32), np.float32)
                across, down = index - rows * width - (width - 1) / 2, rows + (first_row - (height - 1) / 2)
                x, right_weight = _locate(across * across_x + down * down_x + centre_x, source_width)
                y, lower_weight = _locate(across * across_y + down * down_y + centre_y, source_height)
                start = y * pitch + x * channels
                store(upper_starts, pixel, start)
                # The lower pair is read with the bytes before it, so that no read passes the image's end.
                store(lower_starts, pixel, start + (pitch + 2 * channels - 8))
                store(right_weights, pixel, right_weight)
                store(lower_weights, pixel, lower_weight)
            for pixel in range(0, count, LANES):
                upper = reinterpret(gather(source, 0, upper_starts, pixel, LANES, 8), np.uint64)
                lower = reinterpret(gather(source, 0, lower_starts, pixel, LANES, 8), np.uint64)
                upper_left, upper_right = _split_pair(upper, channels)
                lower_left, lower_right = _split_pair(lower >> (64 - 16 * channels), channels)
                right_weight, lower_weight = load(right_weights, pixel, LANES), load(lower_weights, pixel, LANES)
                corner = right_weight * lower_weight
                even_a, odd_a = _weigh(upper_left, 256 - ((right_weight + lower_weight) << 4) + corner)
                even_b, odd_b = _weigh(upper_right, (right_weight << 4) - corner)
                even_c, odd_c = _weigh(lower_left, (lower_weight << 4) - corner)
                even_d, odd_d = _weigh(lower_right, corner)
                even, odd = even_a + even_b + even_c + even_d + 128, odd_a + odd_b + odd_c + odd_d + 128
                colours = reinterpret((even >> 8) | (odd & 0xFF00), np.uint32) & 0xFFFFFF
                if count - pixel < LANES:  # what follows is the next patch
                    colours = select(lane_numbers(LANES) < count - pixel, colours, load(patch, first + pixel, LANES))
                store(patch, first + pixel, colours)
    return left_over


def make_transforms(centres: np.ndarray, steps: np.ndarray, degrees: np.ndarray | float = 0.0) -> np.ndarray:
    """Affine transforms from patches to an image: rows of the centre and the moves for one pixel across and down.

    An object that is turned counter-clockwise by `degrees` comes out upright.
    """
    radians = np.radians(degrees)
    transforms = np.empty((len(centres), 6))
    transforms[:, :2] = centres
    transforms[:, 2] = transforms[:, 5] = steps * np.cos(radians)
    transforms[:, 4] = steps * np.sin(radians)
    transforms[:, 3] = -transforms[:, 4]
    return transforms


def warp_into(
    patches: np.ndarray,
    source: np.ndarray,
    transforms: np.ndarray,
    reduction: float = 1.0,
    steps: Steps = (0.0, np.inf),
) -> int:
    """Fill the padded `patches`, of one uint32 a pixel, whose transforms' steps are in a range; count those above it.

    The source is the image made `reduction` times smaller. It is read-only, at least 8 pixels wide and 2 high,
    and repeats beyond its edges.
    """
    source = source if source.ndim == 3 else source[..., None]
    return _warp(source, transforms, reduction, steps, patches, _addresses(4, 512))


def as_channels(patches: np.ndarray) -> np.ndarray:
    """A view of warped patches with an axis of three channels."""
    return patches[..., None].view(np.uint8)[..., :3]


@kernel
def _unpack(packed: np.ndarray, channels: int, pixels: np.ndarray) -> None:
    whole = len(packed) - len(packed) % LANES
    for pixel in range(0, whole, LANES):
        if channels == 1:
            store(pixels, pixel, convert(load(packed, pixel, LANES), np.uint8))
        else:
            store(pixels, 3 * pixel, without_every(reinterpret(load(packed, pixel, LANES), np.uint8), 4))
    for index in range(whole * channels, len(pixels)):
        pixels[index] = packed[index // channels] >> (8 * (index % channels))


def turned_image(source: np.ndarray, transform: np.ndarray, width: int, height: int, threads: int = 1) -> np.ndarray:
    """One patch of any size, as ordinary pixels with the source's channels."""
    image = np.empty((height, width, *source.shape[2:]), np.uint8)

    def fill(rows: slice) -> None:
        band_transform, band = transform.copy(), _band(1, rows.stop - rows.start, width)
        band_transform[:2] += transform[4:] * (rows.start + rows.stop - height) / 2
        warp_into(band, source, band_transform[None])
        _unpack(band.reshape(-1), image[0, 0].size, image[rows].reshape(-1))

    map_threads(fill, spans(height, 1 + 100_000 // width), threads)
    return image
