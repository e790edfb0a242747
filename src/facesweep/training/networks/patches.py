"""Drawing a round's patches around objects and hard negatives, as each stage will meet them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facesweep.boxes import nominal_heights
from facesweep.errors import DataError
from facesweep.imaging.halve import Halvings
from facesweep.imaging.warp import make_transforms, warp_into
from facesweep.scan.window import Window
from facesweep.simd import padded_empty
from facesweep.threads import spans
from facesweep.training.networks.subjects import BACKGROUND, Annotations, Subjects
from facesweep.training.networks.variation import Hardships, compress, draw_variations
from facesweep.training.sampling.sampler import Sampler

_COMPRESSED_SHARE = 0.12
_MINED_SHARE = 0.5
"""Of the objects. The others are placed by their labels."""


@dataclass(frozen=True)
class Framing:
    """How patches lie around their subjects. Errors are standard deviations, with longer tails than the normal's."""

    side: int
    height: float
    """A subject's nominal height, in the patch's pixels."""
    shift: float
    """The error of its place, in nominal heights."""
    zoom: float
    """The error of the logarithm of its size."""
    tilt: float
    """The error of its angle, in degrees."""
    turned_share: float = 0.0
    """The share that are turned by anything up to 48°, as a view of the image may leave them."""
    is_aligned: bool = False
    """Whether an earlier stage has set the subject upright."""
    slides: bool = False
    """Whether the subject may be anywhere, at any size within `zoom`, as it is for a sliding window."""
    object_share: float = 0.45


class Patches(NamedTuple):
    pixels: np.ndarray
    variations: np.ndarray
    photos: np.ndarray
    transforms: np.ndarray
    angles: np.ndarray
    boxes: np.ndarray
    """The subject's row in the annotations, or BACKGROUND."""


def in_patch(points: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    """(patches, points, 2) of the image, in pixels from each patch's centre."""
    axes = transforms[:, 2:].reshape(-1, 2, 2)
    return (points - transforms[:, None, :2]) @ (axes / (axes**2).sum(2, keepdims=True)).swapaxes(1, 2)


def _errors(framing: Framing, is_mined: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's height in its patch, and its place from the centre."""
    count = len(is_mined)
    if framing.slides:
        reach = np.where(random.random((count, 1)) < 0.2, 0.5, 0.27) * framing.side
        return framing.height * np.exp(framing.zoom * random.uniform(-1, 1, count)), reach * random.uniform(
            -1, 1, (count, 2)
        )
    # Mined boxes have their errors already.
    spread = np.where(is_mined, 0.5, random.choice([0.5, 1.0, 1.9], count, p=[0.3, 0.5, 0.2]))
    errors = spread[:, None] * random.normal(size=(count, 3)).clip(-2.2, 2.2)
    return framing.height * np.exp(framing.zoom * errors[:, 0]), framing.height * framing.shift * errors[:, 1:]


def draw_patches(
    sampler: Sampler,
    annotations: Annotations,
    mined: Subjects,
    framing: Framing,
    window: Window,
    count: int,
    hardships: Hardships,
    random: np.random.Generator,
) -> Patches:
    """`count` patches, in the order of their photos. They are from the photos that were mined, which may be a few."""
    labelled = annotations.boxes.take(np.isin(annotations.boxes.photos, mined.photos))
    is_hard_positive, objects = mined.boxes != BACKGROUND, round(count * framing.object_share)
    hard_positives = round(objects * _MINED_SHARE) * mined.weights[is_hard_positive].any()
    if is_hard_positive.all():
        raise DataError("there is too little background to learn from: add images without the object, with --negatives")
    parts = [
        labelled.draw(objects - hard_positives, random),
        mined.take(~is_hard_positive).draw(count - objects, random),
    ]
    subjects = Subjects.joined(
        parts + ([mined.take(is_hard_positive).draw(hard_positives, random)] if hard_positives else [])
    )
    order = np.argsort(subjects.photos, kind="stable")
    subjects, is_mined = subjects.take(order), order >= objects - hard_positives
    is_object = subjects.boxes != BACKGROUND

    heights, places = _errors(framing, is_mined, random)
    native = nominal_heights(subjects.sizes, window.aspect)
    if framing.slides:  # a scan seldom enlarges
        heights = np.minimum(heights, np.maximum(native * random.uniform(0.75, 1.1, count), 0.65 * framing.height))
    is_turned = random.random(count) < framing.turned_share * np.where(is_object, 1, 0.4)
    tilts = np.where(is_turned, random.uniform(-48, 48, count), random.normal(0, framing.tilt, count))
    is_set_upright = ~is_object | is_turned | framing.is_aligned | (is_mined & (not framing.slides))
    angles = subjects.angles * is_set_upright + tilts
    is_upside_down = is_object & (random.random(count) < hardships.upside_down)
    angles = np.where(is_upside_down, subjects.angles + random.uniform(100, 260, count), angles)
    transforms = make_transforms(subjects.centres, native / heights, angles)
    sides = random.choice([-1, 1], count) if sampler.augmentation.mirror else 1
    transforms[:, 2:4] *= (sides * window.squeeze * np.exp(random.normal(0, sampler.augmentation.stretch, count)))[
        :, None
    ]
    transforms[:, :2] -= places[:, :1] * transforms[:, 2:4] + places[:, 1:] * transforms[:, 4:]

    side = framing.side
    pixels = padded_empty((count, side, side), np.uint32)
    photos, starts = np.unique(subjects.photos, return_index=True)
    for photo, start, end in zip(photos, starts, [*starts[1:], count], strict=True):
        warp_into(pixels[start:end], Halvings(sampler.pixels(sampler.photos[photo])), transforms[start:end])
    compressed = random.permutation(count)[: int(_COMPRESSED_SHARE * count)]
    for span in spans(len(compressed), 256):
        compress(pixels, compressed[span], int(random.integers(45, 95)))
    sizes = subjects.sizes * (heights / native)[:, None] / (window.squeeze, 1)
    variations = draw_variations(places + side / 2, sizes, is_object, side, hardships, random)
    return Patches(pixels, variations, subjects.photos, transforms, angles, subjects.boxes)
