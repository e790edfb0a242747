"""The default method: a cascade of networks whose window, size and schedule are chosen from the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from facesweep.boxes import areas_of, overlaps, shared_areas, sizes_of
from facesweep.data.photo import Photo
from facesweep.methods.network_cascade import NetworkCascade
from facesweep.methods.prediction import CELL
from facesweep.scan.suppression import Crowding
from facesweep.scan.window import Window
from facesweep.training.networks.patches import Framing
from facesweep.training.networks.scenes import as_scenes
from facesweep.training.networks.trainer import Plan, StagePlan
from facesweep.training.networks.variation import Hardships
from facesweep.training.run import Run
from facesweep.training.shape import measure_sizes

_SIDE = 48
_MOST_SQUEEZE = 5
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


def _window(run: Run, aspects: np.ndarray) -> Window:
    """If nearly all objects are wide, or tall, the image is squeezed until the least so are square."""
    squeeze = np.clip(np.clip(1, *np.quantile(aspects, (0.1, 0.9))), 1 / _MOST_SQUEEZE, _MOST_SQUEEZE)
    width, aspect = round(_SIDE * squeeze), run.shape.aspect
    height_per_side = _height_per_side(aspect * _SIDE / width)
    height = float(np.clip(run.sizes.smallest / math.sqrt(2), *np.multiply(_SIDES_IN_WINDOW, height_per_side)))
    height = max(height, _SIDE / 8, width / 8 / aspect)
    return Window(width, _SIDE, aspect * height, height, stride=CELL, scale_step=2, overhang=0.4)


def _height_per_side(aspect: float) -> float:
    """The height of a box that has the diagonal of a unit square."""
    return math.sqrt(2) / math.hypot(1, aspect)


def plan_for(run: Run) -> Plan:
    sizes = sizes_of(np.concatenate([photo.boxes for photo in run.sampler.photos]))
    window = _window(run, sizes[:, 0] / sizes[:, 1])
    unit = _height_per_side(window.aspect / window.squeeze)
    stage = partial(StagePlan, batch=126, learning_rate=5e-3, weight_decay=0.1)
    return Plan(
        window,
        (
            stage(
                [(4, 2, 16), (3, 2, 32), (3, 2, 48), (3, 1, 48), (3, 1, 48)],
                Framing(_SIDE, window.object_height, 0, 0.47, 6, 0, slides=True, object_share=0.55),
                patches=12_000,
            ),
            stage(
                [(4, 2, 16), (3, 2, 32), (3, 1, 48), (3, 1, 64), (3, 1, 64), (3, 1, 96)],
                Framing(40, 21 * unit, shift=0.1 / unit, zoom=0.14, tilt=6, turned_share=0),
                patches=16_000,
            ),
            stage(
                [(4, 2, 16), (3, 2, 32), (3, 1, 48), (3, 1, 64), (3, 2, 96), (3, 1, 128)],
                Framing(48, 30 * unit, shift=0.07 / unit, zoom=0.1, tilt=6, turned_share=0, object_share=0.55),
                patches=12_000,
            ),
        ),
        weights=(0.2, 0.3, 0.25, 0.25),
        thresholds=((-0.8, -0.4), (-1.8, -0.9), (-2.2, -1.0)),
        rounds=24,
        mine_every=2,
        most_photos=400,
        hardships=Hardships(
            grey=0 if run.naming.classes else 0.08, tinted=0.05, dim=0.03, hazy=0.03, backlit=0, close_up=0.015
        ),
        crowding=_crowding(run.sampler.photos),
    )


@dataclass(frozen=True)
class Networks:
    learns_any_labels: ClassVar[bool] = True
    rounds: int | None = None

    def fit(self, run: Run) -> NetworkCascade:
        photos = as_scenes(run)
        sizes = min(run.sizes, measure_sizes(photos, run.shape.aspect), key=lambda each: each.smallest)
        run = replace(run, sampler=replace(run.sampler, photos=photos), sizes=sizes)
        plan = plan_for(run)
        return replace(plan, rounds=self.rounds or plan.rounds).fit(run)
