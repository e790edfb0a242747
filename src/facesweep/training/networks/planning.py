"""The default method: a cascade of networks whose window, size and schedule are chosen from the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from facesweep.boxes import areas_of, overlaps, shared_areas, sizes_of
from facesweep.data.photo import Photo, image_size
from facesweep.io.images import read_pixels
from facesweep.methods.network_cascade import NetworkCascade
from facesweep.methods.prediction import CELL
from facesweep.options import Sizes
from facesweep.scan.suppression import Crowding
from facesweep.scan.window import Window
from facesweep.training.networks.patches import Framing
from facesweep.training.networks.scenes import as_scenes
from facesweep.training.networks.trainer import Plan, StagePlan
from facesweep.training.networks.variation import Hardships
from facesweep.training.run import Run
from facesweep.training.sampling.photos import some_of
from facesweep.training.shape import measure_sizes

PROPOSER = [(4, 2, 16), (3, 2, 32), (3, 2, 48), (3, 1, 48), (3, 1, 48)]
WIDE_REFINERS = (
    [(4, 2, 32), (3, 2, 48), (3, 1, 64), (3, 1, 64), (3, 1, 96), (3, 1, 128)],
    [(4, 2, 32), (3, 2, 64), (3, 1, 64), (3, 1, 96), (3, 2, 128), (3, 1, 192)],
)
_NARROW_REFINERS = (
    [(4, 2, 16), (3, 2, 32), (3, 1, 48), (3, 1, 64), (3, 1, 64), (3, 1, 96)],
    [(4, 2, 16), (3, 2, 32), (3, 1, 48), (3, 1, 64), (3, 2, 96), (3, 1, 128)],
)
_OBJECTS_FOR_WIDTH = 15_000
_USUAL_OBJECTS, _USUAL_ROUNDS = (150, 4000), 20
_MOST_STRETCH = 0.15
_GREY_SPREAD = 8
_SIDE = 48
_LEAST_SQUEEZE, _MOST_SQUEEZE = 1.4, 5
_MOST_ASPECT, _LEAST_SIDE = 4, 6.1
_SIDES_IN_WINDOW = 12.5, 22
"""Of a square object, in the pixels of its level. Larger ones are seen better, and cost more to scan for."""
_MOST_COMPARED = 300


def _crowding(photos: Sequence[Photo]) -> Crowding:
    """Boxes may lie as close together as labels often do."""
    nearest, is_inside = [], []
    for boxes in (photo.boxes[:_MOST_COMPARED] for photo in photos):
        is_other = ~np.eye(len(boxes), dtype=bool)
        nearest.append((overlaps(boxes, boxes) * is_other).max(1, initial=0))
        is_inside.append((shared_areas(boxes, boxes) * is_other).max(1, initial=0) > 0.7 * areas_of(boxes))
    overlap = float(np.clip(np.quantile(np.concatenate(nearest), 0.99), 0.3, 0.55))
    return Crowding(overlap, math.inf) if np.concatenate(is_inside).mean() > 0.005 else Crowding(overlap)


def _aspects(photos: Sequence[Photo]) -> np.ndarray:
    return np.divide(*sizes_of(np.concatenate([photo.boxes for photo in photos])).T)


def _window(run: Run) -> Window:
    """If nearly all objects are wide, or tall, the image is squeezed until the least so are square."""
    squarest = np.clip(1, *np.quantile(_aspects(run.sampler.photos), (0.1, 0.9)))
    squeeze = np.clip(squarest, 1 / _MOST_SQUEEZE, _MOST_SQUEEZE)
    is_worthwhile = max(squeeze, 1 / squeeze) > _LEAST_SQUEEZE  # unsqueezed levels are quicker to make
    width = round(_SIDE * squeeze) if is_worthwhile else _SIDE
    squeezed_aspect = float(np.clip(run.shape.aspect * _SIDE / width, 1 / _MOST_ASPECT, _MOST_ASPECT))
    aspect, height_per_side = squeezed_aspect * width / _SIDE, _height_per_side(squeezed_aspect)
    height = float(np.clip(run.sizes.smallest / math.sqrt(2), *np.multiply(_SIDES_IN_WINDOW, height_per_side)))
    height = max(height, _LEAST_SIDE, _LEAST_SIDE / squeezed_aspect)
    return Window(width, _SIDE, aspect * height, height, stride=CELL, scale_step=2, overhang=0.4)


def _height_per_side(aspect: float) -> float:
    """The height of a box that has the diagonal of a unit square."""
    return math.sqrt(2) / math.hypot(1, aspect)


def _has_colour(run: Run) -> bool:
    """Whether most objects and most backgrounds do. If not, colour would be learned as a sign of one or the other."""

    def is_coloured(photo: Photo) -> bool:
        pixels = read_pixels(photo.source)[::4, ::4]
        return pixels.ndim == 3 and np.ptp(pixels, 2).max() > _GREY_SPREAD

    photos, random = run.sampler.photos, np.random.default_rng(run.seed)
    kinds = [photo for photo in photos if len(photo.boxes)], [photo for photo in photos if not photo.is_crop]
    return all(np.mean(list(map(is_coloured, some_of(kind, 25, random)))) >= 0.5 for kind in kinds)


def _share_that_fill(run: Run) -> float:
    """The share of objects that take up much of their photo."""
    photos = some_of([photo for photo in run.sampler.photos if len(photo.boxes)], 200, np.random.default_rng(run.seed))
    return float(
        np.concatenate([areas_of(photo.boxes) > 0.25 * math.prod(image_size(photo)) for photo in photos]).mean()
    )


def _rounds(objects: int) -> int:
    """A few objects are soon learned, and many repay a longer run. The square root keeps that bearable."""
    fewest, most = _USUAL_OBJECTS
    return round(np.clip(_USUAL_ROUNDS * math.sqrt(objects / np.clip(objects, fewest, most)), 10, 240))


def plan_for(run: Run) -> Plan:
    window = _window(run)
    unit = _height_per_side(window.aspect / window.squeeze)
    tilt = 1.6 * run.sampler.augmentation.tilt
    framings = (
        Framing(_SIDE, window.object_height, shift=0, zoom=0.47, tilt=tilt, slides=True, object_share=0.55),
        Framing(40, 21 * unit, shift=0.1 / unit, zoom=0.14, tilt=tilt),
        Framing(48, 30 * unit, shift=0.07 / unit, zoom=0.1, tilt=tilt, object_share=0.55),
    )
    layers = PROPOSER, *(WIDE_REFINERS if run.shape.objects >= _OBJECTS_FOR_WIDTH else _NARROW_REFINERS)
    stages = zip(layers, framings, (12_000, 16_000, 12_000), strict=True)
    rounds = _rounds(run.shape.objects)
    decay = 0.35 * (_USUAL_ROUNDS / rounds) ** 0.6  # few objects are easily learned by heart
    # Where objects fill their photos, the photo's frame must not become the sign of one.
    filling = _share_that_fill(run)
    hardships = Hardships(grey=0.06, tinted=0.05, dim=0.03, hazy=0.03, backlit=0, close_up=0.015)
    return Plan(
        window,
        [StagePlan(*stage, batch=126, learning_rate=5e-3, weight_decay=decay) for stage in stages],
        weights=(0.2, 0.3, 0.25, 0.25),
        thresholds=((-0.8, -0.25), (-1.8, -0.6), (-2.2, -0.7)),
        rounds=rounds,
        mine_every=3,
        most_photos=400,
        hardships=replace(hardships, framed_background=0.4 * filling, surrounded=0.6 * filling),
        crowding=_crowding(run.sampler.photos),
    )


@dataclass(frozen=True)
class Networks:
    learns_any_labels: ClassVar[bool] = True
    rounds: int | None = None

    def __post_init__(self) -> None:
        if self.rounds is not None and self.rounds < 1:
            raise ValueError(f"rounds must be 1 or more, not {self.rounds}")

    def fit(self, run: Run) -> NetworkCascade:
        photos, sees_colour, augmentation = as_scenes(run), _has_colour(run), run.sampler.augmentation
        # The more that objects differ in shape, the more each may be stretched and still be a likely one.
        stretch = float(np.clip(0.4 * np.log(_aspects(photos)).std(), augmentation.stretch, _MOST_STRETCH))
        sampler = replace(run.sampler, photos=photos, augmentation=replace(augmentation, stretch=stretch))
        smallest = min(run.sizes.smallest, measure_sizes(photos, run.shape.aspect).smallest)  # they may be reduced
        run = replace(run, sampler=sampler, sizes=Sizes(smallest))
        plan = plan_for(run)
        return replace(plan, rounds=self.rounds or plan.rounds, sees_colour=sees_colour).fit(run)
