"""Cutting turned and scaled patches out of an image, with bilinear sampling."""

import numpy as np

from facesweep.imaging.halve import CHANNELS, HEIGHT, START, WIDTH, Halvings
from facesweep.simd import (
    LANES,
    Scratch,
    Vector,
    convert,
    gather,
    inline,
    item,
    kernel,
    lane_numbers,
    load,
    load_triples,
    maximum,
    minimum,
    reinterpret,
    select,
    store,
    without_every,
)
from facesweep.threads import map_threads, spans

OUTSIDE = 0xFF00_0000
"""The fourth byte of a patch's pixel is set where that lies beyond the image."""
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


@inline
def _copy(source: np.ndarray, octave: np.ndarray, left: int, top: int, patch: np.ndarray) -> None:
    """What `_sample` gives for a patch whose pixels are the source's own."""
    (height, width), channels = patch.shape, octave[CHANNELS]
    first, end = max(-left, 0), min(octave[WIDTH] - left, width)
    if end - first < LANES:
        first = end = 0
    for y in range(height):
        line, row = min(max(top + y, 0), octave[HEIGHT] - 1), patch[y]
        start, mark = octave[START] + line * octave[WIDTH] * channels, OUTSIDE if line != top + y else 0
        for next_x in range(first, end, LANES):
            x = min(next_x, end - LANES)
            if channels == 1:
                colours = convert(load(source, start + left + x, LANES), np.uint32) * 0x10101
            else:
                colours = reinterpret(load_triples(source, start + 3 * (left + x), LANES), np.uint32)
            store(row, x, colours & 0xFFFFFF | mark)
        for count in range(width - (end - first)):
            x = count if count < first else count + end - first
            column = min(max(left + x, 0), octave[WIDTH] - 1)
            pixel, step = start + column * channels, channels // 3
            colour = item(source, pixel) | item(source, pixel + step) << 8 | item(source, pixel + 2 * step) << 16
            row[x] = colour | (OUTSIDE if column != left + x else mark)


@inline
def _sample(
    source: np.ndarray, octave: np.ndarray, transform: tuple[float, ...], patch: np.ndarray, plan: np.ndarray
) -> None:
    centre_x, centre_y, across_x, across_y, down_x, down_y = transform
    source_height, source_width, channels = octave[HEIGHT], octave[WIDTH], octave[CHANNELS]
    (height, width), pitch = patch.shape, source_width * channels
    upper_starts, lower_starts, right_weights, lower_weights, marks = plan[0], plan[1], plan[2], plan[3], plan[4]
    for first in range(0, patch.size, plan.shape[1]):
        count = min(plan.shape[1], patch.size - first)
        first_row, first_column = divmod(first, width)
        for pixel in range(0, count, LANES):
            index = convert(lane_numbers(LANES) + (first_column + pixel), np.float32)
            rows = convert(convert((index + 0.5) * (1 / width), np.int32), np.float32)
            across, down = index - rows * width - (width - 1) / 2, rows + (first_row - (height - 1) / 2)
            exact_x = across * across_x + down * down_x + centre_x
            exact_y = across * across_y + down * down_y + centre_y
            x, right_weight = _locate(exact_x, source_width)
            y, lower_weight = _locate(exact_y, source_height)
            is_outside = (minimum(exact_x, exact_y) < -0.5) | (exact_x > source_width - 0.5)
            is_outside |= exact_y > source_height - 0.5
            store(marks, pixel, select(is_outside, np.int32(OUTSIDE), np.int32(0)))
            start = y * pitch + x * channels
            store(upper_starts, pixel, start)
            # The lower pair is read with the bytes before it, so that no read passes the image's end.
            store(lower_starts, pixel, start + (pitch + 2 * channels - 8))
            store(right_weights, pixel, right_weight)
            store(lower_weights, pixel, lower_weight)
        for pixel in range(0, count, LANES):
            upper = reinterpret(gather(source, octave[START], upper_starts, pixel, LANES, 8), np.uint64)
            lower = reinterpret(gather(source, octave[START], lower_starts, pixel, LANES, 8), np.uint64)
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
            colours |= reinterpret(load(marks, pixel, LANES), np.uint32)
            if count - pixel < LANES:  # what follows is the next patch
                colours = select(lane_numbers(LANES) < count - pixel, colours, load(patch, first + pixel, LANES))
            store(patch, first + pixel, colours)


@kernel
def warp_patches(arrays: tuple[np.ndarray, ...], transforms: np.ndarray, patches: np.ndarray, plan: np.ndarray) -> None:
    (image, halvings, layout), (_, height, width) = arrays, patches.shape
    for number in range(len(transforms)):
        row, patch, octave, scale = transforms[number], patches[number], 0, 1.0
        while octave + 1 < len(layout) and abs(row[2] * row[5] - row[3] * row[4]) * scale * scale >= 4:
            octave, scale = octave + 1, scale / 2
        source, x, y = halvings if octave else image, row[0] * scale - 0.5, row[1] * scale - 0.5
        left, top = x - (width - 1) / 2, y - (height - 1) / 2
        is_unscaled = row[2] * scale == row[5] * scale == 1 and row[3] == row[4] == 0
        if is_unscaled and left == int(left) and top == int(top):
            _copy(source, layout[octave], int(left), int(top), patch)
        else:
            transform = x, y, row[2] * scale, row[3] * scale, row[4] * scale, row[5] * scale
            _sample(source, layout[octave], transform, patch, plan)


def sampling_plan() -> np.ndarray:
    return _addresses(5, 512)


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


def warp_into(patches: np.ndarray, source: Halvings, transforms: np.ndarray) -> np.ndarray:
    """Fill the padded `patches`, of one uint32 a pixel, each from the smallest octave that has its detail.

    The image repeats beyond its edges.
    """
    warp_patches(source.arrays, transforms, patches, sampling_plan())
    return patches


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


def turned_image(source: Halvings, transform: np.ndarray, width: int, height: int, threads: int = 1) -> np.ndarray:
    """One patch of any size, as ordinary pixels with the source's channels."""
    image = np.empty((height, width, *source.image.shape[2:]), np.uint8)

    def fill(rows: slice) -> None:
        band_transform, band = transform.copy(), _band(1, rows.stop - rows.start, width)
        band_transform[:2] += transform[4:] * (rows.start + rows.stop - height) / 2
        warp_into(band, source, band_transform[None])
        _unpack(band.reshape(-1), image[0, 0].size, image[rows].reshape(-1))

    map_threads(fill, spans(height, 1 + 100_000 // width), threads)
    return image
