"""Crops for a verifying network: objects, and the background that reaches it, with the answers that it should give."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from facesweep.boxes import around, centres_of, overlaps, sizes_of, turned_sizes
from facesweep.data.photo import Photo
from facesweep.imaging.warp import make_transforms
from facesweep.methods.network import OUTPUTS, standardise
from facesweep.methods.verified import DEGREES_PER_UNIT
from facesweep.scan.pyramid import Octaves, Pyramid
from facesweep.scan.window import Window
from facesweep.simd import inline, kernel, padded_empty
from facesweep.training.sampling.augmentation import varied
from facesweep.training.sampling.sampler import Sampler, is_background, nominal_heights

Finder = Callable[[Pyramid, float], tuple[np.ndarray, np.ndarray]]
"""Gives boxes and how much each deserves to be learned from, for a pyramid and the smallest size to scan."""


class Crops(NamedTuple):
    pixels: np.ndarray
    answers: np.ndarray
    """As a network's outputs, with 1 or 0 for the margin, or NaN where only the box is to be learned."""


@inline
def _channel(value: Any) -> Any:
    return np.uint32(min(max(value, np.float32(0)), np.float32(255)))


@kernel
def _recolour(crops: np.ndarray, saturations: np.ndarray, tints: np.ndarray) -> None:
    for index in range(len(crops)):
        crop, saturation = crops[index].reshape(-1), saturations[index]
        red_gain, blue_gain = tints[index, 0], tints[index, 1]
        for pixel in range(len(crop)):
            value = crop[pixel]
            red, green, blue = np.float32(value & 255), np.float32(value >> 8 & 255), np.float32(value >> 16 & 255)
            grey = (np.float32(0.299) * red + np.float32(0.587) * green + np.float32(0.114) * blue) * (
                np.float32(1) - saturation
            )
            red, green, blue = grey + saturation * red, grey + saturation * green, grey + saturation * blue
            crop[pixel] = _channel(red * red_gain) | _channel(green) << 8 | _channel(blue * blue_gain) << 16


@kernel
def _paste(crops: np.ndarray, patches: np.ndarray) -> None:
    """Each row of `patches` is a target crop, a source crop, and the left, top, right and bottom to copy."""
    for patch in patches:
        for y in range(patch[3], patch[5]):
            for x in range(patch[2], patch[4]):
                crops[patch[0], y, x] = crops[patch[1], y, x]


@kernel
def _repeat_edges(crops: np.ndarray, limits: np.ndarray) -> None:
    """Each row of `limits` is a crop, and the first column, first row, last column and last row to keep."""
    for limit in limits:
        crop = crops[limit[0]]
        for y in range(len(crop)):
            for x in range(len(crop)):
                crop[y, x] = crop[min(max(y, limit[2]), limit[4]), min(max(x, limit[1]), limit[3])]


@dataclass
class CropSource:
    sampler: Sampler
    window: Window
    side: int
    context: float
    jitter: float
    """The standard deviation of a crop's error in place and size, as a share of the object."""
    grey_share: float = 0.2
    covered_share: float = 0.12
    cut_off_share: float = 0.05
    hard_negatives: dict[Photo, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    _room: np.ndarray = field(default_factory=lambda: np.empty(0), init=False)

    def mine(self, find: Finder, random: np.random.Generator) -> int:
        """Replace the background boxes by those that `find` gives on a fresh pass, and return their number."""

        def hard_negatives_in(photo: Photo, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            pixels = varied(self.sampler.pixels(photo), self.sampler.augmentation, random)
            boxes, weights = find(Pyramid(pixels), self.window.object_height * random.uniform(0.8, 1.15))
            wrong = is_background(boxes, photo, most_overlap=0.3)
            return boxes[wrong], weights[wrong]

        photos = self.sampler.photos
        self.hard_negatives = dict(zip(photos, self.sampler.map(hard_negatives_in, photos, random), strict=True))
        return sum(len(boxes) for boxes, _ in self.hard_negatives.values())

    def _object_views(self, boxes: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Transforms near the objects, and the answers for them."""
        count, tilt = len(boxes), self.sampler.augmentation.tilt
        spread = self.jitter * random.choice([0.5, 1.0, 1.7], (count, 1), p=[0.3, 0.5, 0.2])
        heights = nominal_heights(boxes, self.window)[:, None] * np.exp(1.2 * spread * random.normal(size=(count, 1)))
        shifts = spread * random.normal(size=(count, 2))
        angles = (tilt * random.normal(size=count) * random.choice([0.5, 2.0], count, p=[0.7, 0.3])).clip(-55, 55)
        transforms = make_transforms(centres_of(boxes), heights[:, 0] * self.context / self.side, -angles)
        transforms[:, :2] -= (
            (shifts[:, :1] * transforms[:, 2:4] + shifts[:, 1:] * transforms[:, 4:]) * self.side / self.context
        )
        sizes = turned_sizes(sizes_of(boxes), angles) / heights
        transform_box = around(np.zeros((1, 2)), self.window.object_size[None] / self.window.object_height)
        is_clear = overlaps(around(shifts, sizes), transform_box)[:, 0] > 0.38
        return transforms, np.column_stack(
            [np.where(is_clear, 1, np.nan), shifts, np.log(sizes), angles / DEGREES_PER_UNIT]
        )

    def _background_views(self, boxes: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        count = len(boxes)
        heights = nominal_heights(boxes, self.window) * np.exp(random.normal(0, 0.04, count))
        centres = centres_of(boxes) + heights[:, None] * random.normal(0, 0.025, (count, 2))
        angles = (
            self.sampler.augmentation.tilt * random.normal(size=count) * random.choice([0.3, 1.5], count, p=[0.7, 0.3])
        )
        return make_transforms(centres, heights * self.context / self.side, angles), np.zeros((count, OUTPUTS))

    def _cut_off(self, crops: Crops, random: np.random.Generator) -> None:
        """Make some crops look as if the photo ended across their object, whose box then ends there too."""
        chosen = np.flatnonzero(random.random(len(crops.pixels)) < self.cut_off_share)
        rows, edges = np.arange(len(chosen)), random.choice(4, len(chosen), p=[0.35, 0.2, 0.35, 0.1])
        boxes = around(crops.answers[chosen, 1:3], np.exp(crops.answers[chosen, 3:5]))
        boxes[rows, edges] += random.uniform(-0.1, 0.4, len(rows)) * (boxes[rows, edges ^ 2] - boxes[rows, edges])
        limits = np.tile([0, 0, self.side - 1, self.side - 1], (len(chosen), 1))
        limits[rows, edges] = (self.side * (0.5 + boxes[rows, edges] / self.context)).clip(0, self.side - 1)
        _repeat_edges(crops.pixels, np.column_stack([chosen, limits]))
        whole = around(crops.answers[chosen, 1:3], np.exp(crops.answers[chosen, 3:5]))
        boxes = np.hstack([np.maximum(boxes, whole)[:, :2], np.minimum(boxes, whole)[:, 2:]])
        crops.answers[chosen, 1:5] = np.hstack([centres_of(boxes), np.log(sizes_of(boxes))])

    def _vary(self, crops: Crops, random: np.random.Generator) -> None:
        count = len(crops.pixels)
        covered = np.flatnonzero(random.random(count) < self.covered_share)
        # A piece of another crop, with a corner near the middle, hides up to about half of an object.
        corners = self.side * (0.5 + random.normal(0, 0.15 / self.context, (len(covered), 2)))
        ends = corners + self.side * random.uniform(0.2, 0.6, corners.shape) * random.choice([-1, 1], corners.shape)
        places = np.hstack([np.minimum(corners, ends), np.maximum(corners, ends)]).clip(0, self.side).astype(int)
        _paste(crops.pixels, np.column_stack([covered, random.integers(max(count, 1), size=len(covered)), places]))
        self._cut_off(crops, random)
        is_colour = random.random(count) > self.grey_share
        saturations = is_colour * np.exp(random.normal(0, 0.25, count))
        tints = np.exp(random.normal(0, 0.06, (count, 2)) * is_colour[:, None])
        _recolour(crops.pixels, saturations.astype(np.float32), tints.astype(np.float32))
        standardise(crops.pixels)

    def draw(self, objects: int, background: int, random: np.random.Generator) -> Crops:
        """About that many fresh crops of each class, ready for a network and valid until the next draw."""
        photos = self.sampler.photos
        # Crowds count for less than their numbers, so that portraits are learned too.
        object_rate = objects / sum(len(photo.boxes) ** 0.75 for photo in photos)
        background_rate = background / sum(weights.sum() for _, weights in self.hard_negatives.values())

        def plan(photo: Photo, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            hard_negatives, weights = self.hard_negatives[photo]
            copies = object_rate / max(len(photo.boxes), 1) ** 0.25 + random.random(len(photo.boxes))
            views = (
                self._object_views(photo.boxes.repeat(copies.astype(int), 0), random),
                self._background_views(hard_negatives.repeat(random.poisson(background_rate * weights), 0), random),
            )
            transforms, answers = map(np.concatenate, zip(*views, strict=True))
            if self.sampler.augmentation.mirror:
                sides = random.choice([-1, 1], (len(transforms), 1))
                transforms[:, 2:4] *= sides
                answers[:, [1, 5]] *= sides
            return transforms, answers.astype(np.float32)

        transforms, answers = zip(*self.sampler.map(plan, photos, random), strict=True)
        ends = np.cumsum([len(rows) for rows in transforms])
        if len(self._room) < ends[-1]:
            self._room = padded_empty((int(1.02 * ends[-1]), self.side, self.side), np.uint32)
        crops = Crops(self._room[: ends[-1]], np.concatenate(answers))
        places = dict(zip(photos, zip(transforms, ends, strict=True), strict=True))

        def cut(photo: Photo, random: np.random.Generator) -> None:
            rows, end = places[photo]
            octaves = Octaves(varied(self.sampler.pixels(photo), self.sampler.augmentation, random))
            crops.pixels[end - len(rows) : end] = octaves.patches(rows, self.side, self.side)

        self.sampler.map(cut, photos, random)
        self._vary(crops, random)
        return crops
