"""What the labelled boxes say about the window to use, and which of them are too odd to learn from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facesweep.boxes import nominal_heights, sizes_of
from facesweep.data.photo import Photo, classes_of, image_size
from facesweep.errors import DataError
from facesweep.io.images import name_of
from facesweep.options import DEFAULT_MIN_SIZE, SMALLEST_MIN_SIZE, Sizes

LONGEST_ASPECT = 20
_ODD_ASPECT = 2.5
_SMALLEST_SIDE = 4
_OUTLYING_SHARE = 0.01
_ROOM_BELOW, _ROOM_ABOVE = 0.8, 2.5


@dataclass(frozen=True)
class Shape:
    aspect: float
    area: float
    """Of the smaller objects, in pixels."""
    objects: int
    has_context: bool
    """Whether most objects come with their surroundings."""
    background_pixels: float

    def object_size(self, area: float, shortest: float = 9) -> tuple[float, float]:
        """A width and height of about that area, or less if the objects have little more detail than that."""
        height = math.sqrt(min(area, max(1.5 * self.area, area / 2)) / self.aspect)
        height = max(height, shortest, shortest / self.aspect)
        return height * self.aspect, height

    def mining_passes(self, pixels: float) -> float:
        """The passes over the background, each at other scales, that scan about this many pixels."""
        return min(pixels / self.background_pixels, 100)


def without_odd_boxes(photos: Sequence[Photo], any_shape: bool = False) -> tuple[list[Photo], list[str]]:
    """The photos with tiny and oddly shaped boxes made into ignored regions, and a line about each of those."""
    sizes = sizes_of(np.concatenate([photo.boxes for photo in photos]))
    if not len(sizes):
        raise DataError("there are no objects to learn from: the labels have no boxes")
    usual, kept, notes = np.median(sizes[:, 0] / sizes[:, 1]), [], []
    for photo in photos:
        widths, heights = sizes_of(photo.boxes).T
        is_odd = np.abs(np.log(widths / heights / usual)) > (np.inf if any_shape else np.log(_ODD_ASPECT))
        is_odd |= np.minimum(widths, heights) < _SMALLEST_SIDE
        notes += [
            f"{name_of(photo.source)}: the box at ({box[0]:g}, {box[1]:g}) is {box[2] - box[0]:g}×{box[3] - box[1]:g}, "
            f"where most are {usual:.2f} times as wide as high"
            for box in photo.boxes[is_odd]
        ]
        kept.append(photo.keeping(~is_odd))
    return [photo for photo in kept if len(photo.boxes) or not photo.is_crop], notes


def measure_sizes(photos: Sequence[Photo], aspect: float) -> Sizes:
    """From the smaller objects of the smallest class, to well beyond the largest."""
    photos = [photo for photo in photos if len(photo.boxes)]
    heights = [nominal_heights(sizes_of(photo.boxes), aspect) for photo in photos]
    joined, classes = np.concatenate(heights), classes_of(photos)
    smallest = min(float(np.quantile(joined[classes == name], _OUTLYING_SHARE)) for name in np.unique(classes))
    # Small sizes cost the most to scan, so only large ones are given room below.
    smallest = max(min(smallest, DEFAULT_MIN_SIZE), _ROOM_BELOW * smallest, SMALLEST_MIN_SIZE)
    if any(photo.is_crop for photo in photos):  # a crop says little about its object's size in a scene
        return Sizes(min(smallest, DEFAULT_MIN_SIZE))
    share = max(float(each.max()) / min(image_size(photo)) for each, photo in zip(heights, photos, strict=True))
    if _ROOM_ABOVE * share >= 1:
        return Sizes(smallest)
    return Sizes(smallest, max(_ROOM_ABOVE * float(joined.max()), smallest), _ROOM_ABOVE * share)


def measure_shape(photos: Sequence[Photo]) -> Shape:
    sizes = sizes_of(np.concatenate([photo.boxes for photo in photos]))
    scenes = [photo for photo in photos if not photo.is_crop]
    if len(sizes) < 2:
        raise DataError(f"there are too few objects to learn from: {len(sizes)}")
    if not scenes:
        raise DataError("there is no background to learn from: add images without the object, with --negatives")
    aspect = float(np.median(sizes[:, 0] / sizes[:, 1]))
    if not 1 / LONGEST_ASPECT <= aspect <= LONGEST_ASPECT:
        raise DataError(f"the objects are {aspect:.2f} times as wide as high; the limit is {LONGEST_ASPECT}:1")
    some = scenes[:: max(1, len(scenes) // 100)]
    pixels = np.mean([np.prod(image_size(photo)) for photo in some])
    crop_pixels = float(sizes.prod(1).sum()) * (
        not any(len(photo.boxes) for photo in scenes)
    )  # then they are mined too
    has_context = sum(len(photo.boxes) for photo in scenes) > len(sizes) / 2
    return Shape(
        aspect,
        float(np.quantile(sizes.prod(1), 0.3)),
        len(sizes),
        has_context,
        float(pixels) * len(scenes) + crop_pixels,
    )
