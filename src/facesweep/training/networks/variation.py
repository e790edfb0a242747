"""Random changes to patches that leave their labels true. Objects and background change alike."""

import io
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from facesweep.imaging.warp import OUTSIDE
from facesweep.simd import (
    LANES,
    Vector,
    convert,
    inline,
    kernel,
    load,
    maximum,
    minimum,
    padded_empty,
    select,
    store,
)

_NOISE_LENGTH = 1 << 16
_FIELDS = {
    "sharpening": 2,  # across and down; below zero it blurs
    "cover": 5,  # an ellipse: its centre, and the three terms of its quadratic form
    "cover_colour": 4,  # red, green, blue, and how much of a plain colour it is
    "saturation": 1,
    "curve": 1,
    "gains": 3,
    "shading": 2,  # the gain's slope across and down
    "haze": 1,
    "figure": 5,  # an ellipse's centre and inverse radii, and the row below which all is figure
    "ground": 2,  # the grey level that the rest is lit to, and how fully
    "noise": 1,
}
VARIATION = np.dtype(
    [
        *((name, np.float32, (count,)) for name, count in _FIELDS.items()),
        ("cover_source", np.int64),
        ("is_surrounded", np.bool_),
        ("noise_start", np.int64),
        ("visible", np.int64, (4,)),  # the first column and row, and the last, that lie in the photo
    ],
    align=True,
)
type Variation = Any  # a record, whose fields are attributes in compiled code


@dataclass(frozen=True)
class Hardships:
    """The share of patches that meet each."""

    covered: float = 0.1
    grey: float = 0.17
    tinted: float = 0.12
    dim: float = 0.07
    hazy: float = 0.06
    backlit: float = 0.025
    cut_off: float = 0.05
    close_up: float = 0.035
    framed_background: float = 0.0
    """Background that is made a close-up too, where objects often are."""
    surrounded: float = 0.0
    """What lies beyond the photo shows another patch, and is not black."""
    upside_down: float = 0.0
    """Such objects are learned as background, so that only the right view finds them."""


def _draw_cover(
    rows: np.ndarray, centres: np.ndarray, sizes: np.ndarray, hardships: Hardships, random: np.random.Generator
) -> None:
    """A hand, a mask, glasses or another object, which hides up to about half of the subject."""
    count = len(rows)
    is_band = random.random((count, 1)) < 0.4
    band_rows = random.choice([-0.1, 0.32], count, p=[0.25, 0.75]) + random.normal(0, 0.05, count)
    band = np.column_stack([random.normal(0, 0.06, count), band_rows])
    band_radii = np.column_stack([random.uniform(0.4, 0.7, count), np.where(band_rows < 0.1, 0.11, 0.27)])
    direction = random.uniform(0, 2 * np.pi, count)
    blob = np.column_stack([np.cos(direction), np.sin(direction)]) * random.uniform(0.3, 0.7, (count, 1))
    blob_radii = np.column_stack([random.uniform(0.12, 0.48, count), random.uniform(0.25, 1, count)])
    radii = np.where(is_band, band_radii * sizes, blob_radii * sizes.mean(1, keepdims=True))
    turn = np.where(is_band[:, 0], 0, direction) + random.normal(0, 0.15, count)
    cosine, sine, (first, second) = np.cos(turn), np.sin(turn), radii.T**-2.0
    form = (
        first * cosine**2 + second * sine**2,
        2 * (first - second) * cosine * sine,
        first * sine**2 + second * cosine**2,
    )
    cover = np.column_stack([centres + np.where(is_band, band, blob) * sizes, *form])
    rows["cover"] = np.where(random.random((count, 1)) < hardships.covered, cover, (-1e3, 0, 1, 0, 1))
    colours = random.uniform(10, 245, (count, 1)) + random.normal(0, 25, (count, 3))
    rows["cover_colour"] = np.column_stack([colours, random.uniform(0.6, 1, count) * (random.random(count) < 0.5)])


def _draw_light(
    rows: np.ndarray, centres: np.ndarray, sizes: np.ndarray, hardships: Hardships, random: np.random.Generator
) -> None:
    count = len(rows)

    def sometimes(share: float) -> np.ndarray:
        return random.random((count, 1)) < share

    is_colour, is_dim, is_hazy, stands_out = map(
        sometimes, (1 - hardships.grey, hardships.dim, hardships.hazy, hardships.backlit)
    )
    rows["saturation"] = is_colour * np.exp(random.normal(0, 0.3, (count, 1)))
    rows["curve"] = random.normal(0, 0.35, (count, 1)).clip(-0.9, 0.9)
    dimming = np.exp(random.uniform(np.log(0.05), 0, (count, 1)))
    gain = np.where(is_dim | stands_out, dimming, np.exp(random.normal(-0.05, 0.22, (count, 1))))
    gain = np.where(is_hazy, np.exp(random.uniform(np.log(0.12), -0.2, (count, 1))), gain)
    tint = np.where(sometimes(hardships.tinted), 0.25, 0.05) * (
        is_colour | sometimes(0.2)
    )  # stage lights and sepia too
    rows["gains"] = gain * np.exp(tint * random.normal(size=(count, 3)))
    rows["shading"] = sometimes(0.3) * random.normal(0, 0.3, (count, 2)) / sizes
    lift = np.where(is_hazy, 255 * random.random((count, 1)) ** 0.6, random.exponential(5, (count, 1)))
    rows["haze"] = lift * np.maximum(1 - gain, 0)
    shoulders = centres[:, 1] + sizes[:, 1] * random.uniform(0.35, 1.2, count)
    radii = sizes * random.uniform(0.52, 0.9, (count, 1)) * random.uniform(0.95, 1.15, (count, 2))
    rows["figure"] = np.column_stack([centres + sizes * random.normal(0, 0.04, (count, 2)), 1 / radii, shoulders])
    ground = np.where(sometimes(0.75), random.uniform(170, 290, (count, 1)), random.uniform(0, 170, (count, 1)))
    rows["ground"] = np.hstack([ground, stands_out * random.uniform(0.3, 1.4, (count, 1)).clip(max=1)])
    rows["noise"] = sometimes(0.5) * random.exponential(2.2, (count, 1)).clip(max=9) * np.minimum(gain, 1) ** 0.7


def _draw_edges(
    rows: np.ndarray,
    centres: np.ndarray,
    sizes: np.ndarray,
    is_object: np.ndarray,
    side: int,
    hardships: Hardships,
    random: np.random.Generator,
) -> None:
    """Where the photo seems to end: across one side of the subject, or all around it, as in a close-up."""
    count = len(rows)
    reach, kind = np.full((count, 4), 99.0), random.random(count)
    edge = random.choice(4, count, p=[0.33, 0.2, 0.33, 0.14])
    one_side = random.uniform(np.array([-0.04, 0.12, -0.04, 0.08])[edge], 0.7)
    reach[np.arange(count), edge] = np.where(kind < hardships.cut_off, one_side, 99)
    all_sides = random.uniform(0.3, 0.7, (count, 1)) * random.uniform(0.8, 1.25, (count, 4)) * (1.15, 0.9, 1.15, 1.05)
    is_close_up = kind > 1 - hardships.close_up - hardships.framed_background * ~is_object
    reach = np.where(is_close_up[:, None] & (random.random((count, 4)) < 0.9), all_sides, reach)
    edges = np.rint(np.tile(centres, 2) + reach * np.hstack([-sizes, sizes])) - (0, 0, 1, 1)
    rows["visible"] = edges.clip(0, side - 1)
    rows["is_surrounded"] = random.random(count) < hardships.surrounded


def draw_variations(
    centres: np.ndarray,
    sizes: np.ndarray,
    is_object: np.ndarray,
    side: int,
    hardships: Hardships,
    random: np.random.Generator,
) -> np.ndarray:
    """A row of VARIATION for each patch, given the box of its subject in its own pixels."""
    count = len(centres)
    rows = np.zeros(count, VARIATION)
    sharpening = random.uniform(-0.65, 0.5, (count, 1)) + random.normal(0, 0.12, (count, 2))
    rows["sharpening"] = sharpening.clip(-0.67) * (random.random((count, 1)) < 0.4)
    rows["cover_source"], rows["noise_start"] = (random.integers(end, size=count) for end in (count, _NOISE_LENGTH))
    _draw_cover(rows, centres, sizes, hardships, random)
    _draw_light(rows, centres, sizes, hardships, random)
    _draw_edges(rows, centres, sizes, is_object, side, hardships, random)
    return rows


@inline
def _level(patch: np.ndarray, pixel: int, channel: int) -> Vector:
    return convert(convert((load(patch, pixel, LANES) >> (8 * channel)) & 255, np.int32), np.float32)


@inline
def _unit(values: Vector) -> Vector:
    return minimum(maximum(values, 0), 1)


@inline
def _covered_level(
    patch: np.ndarray, other: np.ndarray, pixel: int, channel: int, row: Variation, cover: Vector
) -> Vector:
    side, level = len(patch), _level(patch, pixel, channel)
    if side <= pixel < patch.size - side - LANES:
        across = _level(patch, pixel - 1, channel) + _level(patch, pixel + 1, channel)
        down = _level(patch, pixel - side, channel) + _level(patch, pixel + side, channel)
        level += (level - across * 0.5) * row.sharpening[0] + (level - down * 0.5) * row.sharpening[1]
    plainness = row.cover_colour[3]
    hiding = _level(other, pixel, channel) * (1 - plainness) + row.cover_colour[channel] * plainness
    return level + (hiding - level) * cover


@inline
def _lit(
    level: Vector, grey: Vector, channel: int, row: Variation, shade: Vector, ground: Vector, noise: Vector
) -> Vector:
    level = grey + (level - grey) * row.saturation[0]
    level += level * (255 - level) * (row.curve[0] / 255)
    figure = level * shade * row.gains[channel] + row.haze[0]
    lit = figure + (level + (row.ground[0] - level) * row.ground[1] - figure) * ground + noise
    return convert(convert(minimum(maximum(lit + 0.5, 0), 255), np.int32), np.uint32) << (8 * channel)


@kernel
def _vary(
    patches: np.ndarray,
    variations: np.ndarray,
    chosen: np.ndarray,
    places: np.ndarray,
    noises: np.ndarray,
    varied: np.ndarray,
) -> None:
    side = patches.shape[1]
    for number in range(len(chosen)):
        patch, row, result = patches[chosen[number]], variations[chosen[number]], varied[number]
        other = patches[row.cover_source]
        for pixel in range(0, side * side, LANES):
            x, y = load(places[0], pixel, LANES), load(places[1], pixel, LANES)
            across, down = x - row.cover[0], y - row.cover[1]
            distance = across * (across * row.cover[2] + down * row.cover[3]) + down * down * row.cover[4]
            cover = _unit(4 - distance * 3.5)
            across, down = x - row.figure[0], y - row.figure[1]
            shade = minimum(maximum(across * row.shading[0] + down * row.shading[1] + 1, 0.3), 1.7)
            across, down = across * row.figure[2], down * row.figure[3]
            ground = _unit(minimum((across * across + down * down) * 4 - 3.5, row.figure[4] - y))
            ground *= 1.0 if row.ground[1] > 0 else 0.0
            red = _covered_level(patch, other, pixel, 0, row, cover)
            green = _covered_level(patch, other, pixel, 1, row, cover)
            blue = _covered_level(patch, other, pixel, 2, row, cover)
            grey, noise = (
                red * 0.299 + green * 0.587 + blue * 0.114,
                load(noises, row.noise_start + pixel, LANES) * row.noise[0],
            )
            packed = _lit(red, grey, 0, row, shade, ground, noise) | _lit(green, grey, 1, row, shade, ground, noise)
            store(
                result,
                pixel,
                packed | _lit(blue, grey, 2, row, shade, ground, noise) | (load(patch, pixel, LANES) & OUTSIDE),
            )
        left, top, right, bottom = row.visible[0], row.visible[1], row.visible[2], row.visible[3]
        if right - left < side - 1 or bottom - top < side - 1:
            for line in range(side):
                for column in range(side):
                    if not (left <= column <= right and top <= line <= bottom):
                        nearest = result[min(max(line, top), bottom), min(max(column, left), right)]
                        result[line, column] = nearest | OUTSIDE
        if row.is_surrounded:
            for pixel in range(0, side * side, LANES):
                own = load(result, pixel, LANES)
                store(result, pixel, select(own >= OUTSIDE, load(other, pixel, LANES), own))


@cache
def _places_and_noise(side: int) -> tuple[np.ndarray, np.ndarray]:
    places = np.indices((side, side), np.float32)[::-1] + np.float32(0.5)
    return places, np.random.default_rng(0).standard_normal(_NOISE_LENGTH + side * side, np.float32)


def varied(patches: np.ndarray, variations: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """A padded copy of the chosen square patches, each changed as its row says."""
    result = padded_empty((len(chosen), *patches.shape[1:]), np.uint32)
    _vary(patches, variations, chosen, *_places_and_noise(patches.shape[1]), result)
    return result


def compress(patches: np.ndarray, chosen: np.ndarray, quality: int) -> None:
    """Give the chosen patches the artefacts of JPEG, in place."""
    stack, file = patches[chosen].reshape(-1, patches.shape[2]), io.BytesIO()
    Image.frombuffer("RGBX", stack.shape[::-1], stack).save(file, "JPEG", quality=quality)
    colours = np.frombuffer(Image.open(file).tobytes("raw", "RGBX"), np.uint32).reshape(stack.shape)
    patches[chosen] = (colours & 0xFFFFFF | stack & OUTSIDE).reshape(-1, *patches.shape[1:])
