"""Portraits and thumbnails: choosing what to cut out of a picture, and cutting it."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
from PIL import Image

from facesweep.boxes import around, centres_of, clipped, from_xywh, sizes_of
from facesweep.detections import Detection, Detections, each_of
from facesweep.errors import ModelError
from facesweep.io.appearance import callers_picture
from facesweep.io.images import MOST_PIXELS, ImageSource

type CropSize = int | tuple[int, int]

_TEMPLATE_SIDE = 112
# ArcFace's eyes, nose and mouth corners as x + iy. In its coordinates pixel (0, 0) has its centre at 0, not at 0.5.
_ARCFACE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)
_TEMPLATE = _ARCFACE - (_TEMPLATE_SIDE - 1) / 2 * (1 + 1j)
"""From the crop's centre."""
_LANCZOS = Image.Resampling.LANCZOS
_FILTER_REACH = 4  # pixels
NO_LANDMARKS = "aligning needs a face's five landmarks, which this model does not give. The model 'face' does"


class Transform(NamedTuple):
    """A similarity transform from a crop to its picture, in which a point is x + iy."""

    centre: complex
    step: complex
    """The move for one pixel across the crop."""


def _template_transform(landmarks: np.ndarray | None) -> Transform:
    """The inverse of the similarity transform that takes the landmarks nearest to the template, by least squares."""
    if landmarks is None or np.shape(landmarks) != (len(_TEMPLATE), 2):
        raise ModelError(NO_LANDMARKS)
    points = np.asarray(landmarks, float) @ np.array([1, 1j])
    offsets = points - points.mean()
    covariance = np.vdot(offsets, _TEMPLATE - _TEMPLATE.mean())
    if not 1e-6 < abs(covariance) < math.inf:
        raise ValueError("a face cannot be aligned by landmarks that coincide or are not finite")
    step = np.vdot(offsets, offsets) / covariance
    return Transform(complex(points.mean() - step * _TEMPLATE.mean()), complex(step))


def _warped(picture: Image.Image, transform: Transform, size: tuple[int, int]) -> Image.Image:
    """What lies beyond the picture is black, or transparent if that has an alpha channel."""
    centre, step = transform
    width, height = (side + 2 * _FILTER_REACH for side in size)
    spread = np.abs([[step.real, step.imag], [step.imag, step.real]]) @ [width, height] + 2 * _FILTER_REACH
    box = clipped(around(np.array([centre.real, centre.imag]), spread).round(), *picture.size).astype(int)
    if not sizes_of(box).all():
        box = np.array([0, 0, 1, 1])  # nothing of the picture shows
    part = picture.crop(tuple(box.tolist()))
    # Pillow's transform does not antialias. So it works at twice the size, between two resizes that do.
    fineness = 2 if abs(step) > 1 else 1
    scales = np.ones(2)
    if abs(step) > fineness:
        reduced = np.ceil(sizes_of(box) * fineness / abs(step)).astype(int)
        part, scales = part.resize(tuple(reduced.tolist()), _LANCZOS), reduced / sizes_of(box)
    corner, across = centre - step * complex(width, height) / 2 - complex(*box[:2]), step / fineness
    matrix = scales[:, None] * [[across.real, -across.imag, corner.real], [across.imag, across.real, corner.imag]]
    fine_size = width * fineness, height * fineness
    fine = part.transform(fine_size, Image.Transform.AFFINE, matrix.ravel().tolist(), Image.Resampling.BICUBIC)
    border = _FILTER_REACH * fineness
    return fine.resize(size, _LANCZOS, (border, border, fine.width - border, fine.height - border))


def _aligned(picture: Image.Image, face: Detection, margin: float, size: tuple[int, int] | None) -> Image.Image:
    centre, step = _template_transform(face.landmarks)
    step *= _TEMPLATE_SIDE * (1 + 2 * margin)
    if size is None:
        side = min(max(round(abs(step)), 1), math.isqrt(MOST_PIXELS))
        size = side, side
    return _warped(picture, Transform(centre, step / min(size)), size)


def _moved_inside(picture: Image.Image, box: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """A box of these sides around another, moved into the picture. Where it is the longer, the picture is centred."""
    spare = picture.size - sides
    corner = np.where(spare < 0, spare / 2, np.minimum(np.maximum(centres_of(box) - sides / 2, 0), spare))
    return np.concatenate([corner, corner + sides])


def _resized(picture: Image.Image, box: np.ndarray, size: tuple[int, int], step: float) -> Image.Image:
    """The part around a box that has `step` pixels for each of the crop's."""
    window = _moved_inside(picture, box, np.multiply(size, step))
    if (sizes_of(window) > np.add(picture.size, 1e-6)).any():
        return _warped(picture, Transform(complex(*centres_of(window)), step), size)
    return picture.resize(size, _LANCZOS, tuple(clipped(window, *picture.size).tolist()))


def _cut(picture: Image.Image, box: np.ndarray, size: tuple[int, int] | None) -> Image.Image:
    if size is not None:
        return _resized(picture, box, size, min(max(sizes_of(box) / size), *np.divide(picture.size, size)))
    left, top, right, bottom = clipped(box, *picture.size).tolist()
    return picture.crop((int(left), int(top), max(round(right), int(left) + 1), max(round(bottom), int(top) + 1)))


def _thumbnail(picture: Image.Image, boxes: np.ndarray, size: tuple[int, int]) -> Image.Image:
    group = clipped(np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)]), *picture.size)
    return _resized(picture, group, size, max(min(np.divide(picture.size, size)), *sizes_of(group) / size))


class Crop(NamedTuple):
    label: str
    """What tells it from the picture's other crops."""
    shows: list[int]
    """The indices of its detections."""
    picture: Image.Image


@dataclass(frozen=True)
class Framing:
    """See `crop`."""

    margin: float = 0.0
    size: CropSize | None = None
    align: bool = False
    largest: bool = False
    thumbnail: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.margin < math.inf:
            raise ValueError(f"the margin must be 0 or more, not {self.margin}")
        if self.size is not None:
            sides = self.size if isinstance(self.size, tuple | list) else (self.size, self.size)
            if len(sides) != 2 or not all(isinstance(side, Integral) and side >= 1 for side in sides):
                raise ValueError(f"the size must be a whole number from 1, or a width and a height, not {self.size!r}")
            if int(sides[0]) * int(sides[1]) > MOST_PIXELS:
                raise ValueError(f"the size {self.size} is more than the limit of {MOST_PIXELS // 10**6} megapixels")
        if self.thumbnail and self.size is None:
            raise ValueError("a thumbnail needs a size")
        if self.thumbnail and (self.align or self.largest):
            raise ValueError("a thumbnail keeps all the faces, so it cannot be aligned or be of the largest only")

    def crops(self, picture: Image.Image, detections: list[Detection]) -> list[Crop]:
        if not detections:
            return []
        size = None if self.size is None else tuple(np.broadcast_to(self.size, 2).tolist())
        rows = np.array([detection[:4] for detection in detections], float)
        boxes = around(centres_of(from_xywh(rows)), rows[:, 2:] * (1 + 2 * self.margin))
        if self.thumbnail and size:
            return [Crop("thumbnail", list(range(len(boxes))), _thumbnail(picture, boxes, size))]

        def portrait(index: int) -> Image.Image:
            if self.align:
                return _aligned(picture, detections[index], self.margin, size)
            return _cut(picture, boxes[index], size)

        if self.largest:
            largest = int(rows[:, 2:].prod(1).argmax())
            return [Crop("largest", [largest], portrait(largest))]
        return [Crop(str(index + 1), [index], portrait(index)) for index in range(len(boxes))]


def crop(
    image: ImageSource,
    detections: Detections | Detection,
    margin: float = 0.0,
    size: CropSize | None = None,
    *,
    align: bool = False,
    largest: bool = False,
    thumbnail: bool = False,
    bgr: bool = False,
    alpha: bool = False,
) -> list[Image.Image]:
    """Cut each detection out of its image. Nothing is ever stretched.

    Args:
        image: The image that was given to `detect`.
        detections: All that it gave, some of them, or one.
        margin: Added on every side, as a share of the box, or with `align` of the template.
        size: In pixels: a square's side, or a width and a height. The crop is moved into the image, not padded.
        align: Set each face upright by its landmarks. At `size=112` with no margin, that is ArcFace's template. What
            lies beyond the image is black.
        largest: Only the detection with the largest box.
        thumbnail: One crop of `size`, with as much of the image as fits and all the detections. If they are too far
            apart for its shape, it has black bars.
        bgr: Whether an array's channels are in OpenCV's order.
        alpha: Keep a file's transparency, in an alpha channel. By default it becomes white, which a JPEG can hold.

    Returns:
        A list, even for one detection, of pictures in RGB or grey, whatever `bgr` is. Their `info` has the file's
        `icc_profile` and `dpi`. With no detection, it is empty.

    Raises:
        ModelError: `align` is set, and the detections do not have a face's five landmarks.
        ValueError: A setting is out of range, or does not go with another.

    Example:
        >>> photo = facesweep.sample_photo()
        >>> (portrait,) = facesweep.crop(photo, facesweep.detect(photo), 0.3, (413, 531), align=True, largest=True)
        >>> portrait.size
        (413, 531)
    """
    framing = Framing(margin, size, align, largest, thumbnail)
    if align and isinstance(detections, Detections) and detections.landmarks is None:
        raise ModelError(NO_LANDMARKS)  # also where nothing was found, so that the mistake shows at once
    return [each.picture for each in framing.crops(callers_picture(image, bgr, alpha), each_of(detections))]
