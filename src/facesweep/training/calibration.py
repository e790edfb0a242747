"""Setting a model's operating point on photos that it has not learned from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from facesweep.boxes import clipped
from facesweep.data.photo import Photo
from facesweep.evaluation.matching import Scored, match
from facesweep.evaluation.measures import Evaluation
from facesweep.methods.base import LOWEST_MARGIN, Calibration, Model, SizeRange, WindowModel
from facesweep.options import Options
from facesweep.scan.objects import Objects
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.scanning import scan
from facesweep.threads import map_threads
from facesweep.training.sampling.photos import PixelCache
from facesweep.training.sampling.sampler import is_background

_TEMPERATURES = (0.03, 0.1, 0.3, 1.0, 3.0)
"""As shares of the spread of the hits' margins."""
_MEDIAN_EXCESS = 4.0  # puts the median object at a score of 0.95


def _operating_point(evaluation: Evaluation, false_per_image: float | None) -> float:
    """The margin at the wanted rate of false positives or, failing one, at the best F1; in the middle of its gap."""
    margins, true_positives, false_positives = evaluation.curve
    if false_per_image is None:
        last = int(np.argmax(true_positives / (true_positives + false_positives + evaluation.objects)))
    else:
        last = max(int(np.searchsorted(false_positives, false_per_image * evaluation.images, "right")) - 1, 0)
    return float(margins[last] + margins[last + 1]) / 2 if last + 1 < len(margins) else float(margins[last]) - 1e-3


def _crop_margins(model: Model, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Of the boxes cut out, as `classify` gets them: a model scores them higher amid their real surroundings."""
    corners = np.rint(boxes).clip(0).astype(int).tolist()
    crops = [pixels[top:bottom, left:right] for left, top, right, bottom in corners]
    return model.crop_margins([model.as_crop(crop) for crop in crops if crop.size])


def _crop_midpoint(model: Model, photos: Sequence[Photo], pixels: PixelCache, random: np.random.Generator) -> float:
    """The margin that best tells crops of objects from crops of background, both counting alike."""
    objects, background = [np.empty(0)], [np.empty(0)]
    for photo in photos[:: max(1, len(photos) // 400)]:
        picture = pixels(photo)
        objects.append(_crop_margins(model, picture, photo.boxes[:8]))
        if not photo.is_crop:
            size = np.array(picture.shape[1::-1])
            sides = model.window.object_size * np.exp(random.uniform(0, 1.5, (8, 1)))
            corners = random.random((8, 2)) * np.maximum(size - sides, 0)
            boxes = np.hstack([corners, corners + sides])
            background.append(_crop_margins(model, picture, boxes[is_background(boxes, photo, most_overlap=0.05)]))
    right, wrong = np.sort(np.concatenate(objects)), np.sort(np.concatenate(background))
    candidates = np.unique(np.r_[right, wrong][np.isfinite(np.r_[right, wrong])])
    if not len(right) or not len(wrong) or len(candidates) < 2:
        return 0.0
    candidates = (candidates[1:] + candidates[:-1]) / 2
    return float(
        candidates[
            np.argmax(np.searchsorted(wrong, candidates) / len(wrong) - np.searchsorted(right, candidates) / len(right))
        ]
    )


def _spread(margins: Sequence[np.ndarray]) -> float:
    joined = np.concatenate(margins)
    return (float(joined.std()) if len(joined) else 0.0) or 1.0


@dataclass(frozen=True)
class _HeldOut:
    photos: Sequence[Photo]
    pixels: PixelCache
    threads: int

    def each[Result](self, model: Model, function: Callable[[int, Pyramid], Result]) -> list[Result]:
        def apply(number: int) -> Result:
            return function(number, Pyramid(self.pixels(self.photos[number]), mean_grey=model.mean_grey))

        return map_threads(apply, range(len(self.photos)), self.threads)

    def evaluation(self, predictions: Sequence[Scored]) -> Evaluation:
        return Evaluation("held out", match(self.photos, predictions), sum(not photo.is_crop for photo in self.photos))


def _scored(model: Model, objects: Objects, pyramid: Pyramid) -> Scored:
    return Scored(clipped(objects.boxes, pyramid.width, pyramid.height), objects.margins, model.names_of(objects))


def _best_pooling(model: Model, held_out: _HeldOut) -> tuple[Calibration, Evaluation, float]:
    """The temperature that does best overall and at the top, its evaluation in margins, and the hits' spread."""

    def sizes(pyramid: Pyramid) -> SizeRange:
        return Options().size_range(pyramid.width, pyramid.height, model.sizes)

    if not isinstance(model, WindowModel):  # it pools its hits in its own way
        predictions = held_out.each(
            model, lambda _, pyramid: _scored(model, model.find(pyramid, sizes(pyramid)), pyramid)
        )
        return Calibration(), held_out.evaluation(predictions), _spread([each.scores for each in predictions])
    hits = held_out.each(model, lambda _, pyramid: scan(model, pyramid, *sizes(pyramid)))
    spread = _spread([margins for _, margins in hits])
    candidates = [replace(model, calibration=Calibration(share * spread)) for share in _TEMPERATURES]

    def resolve(number: int, pyramid: Pyramid) -> list[Scored]:
        return [_scored(model, candidate.resolve(pyramid, *hits[number]), pyramid) for candidate in candidates]

    evaluations = [held_out.evaluation(column) for column in zip(*held_out.each(model, resolve), strict=True)]
    best = int(np.argmax([each.average_precision + each.recall_at(0.1 * each.images) for each in evaluations]))
    return candidates[best].calibration, evaluations[best], spread


def _as_scores(things: Scored, calibration: Calibration) -> Scored:
    scores = calibration.scores(np.maximum(things.scores, LOWEST_MARGIN))
    return things._replace(scores=np.where(np.isfinite(things.scores), scores, -np.inf))


def calibrated(
    model: Model, photos: Sequence[Photo], threads: int, false_per_image: float | None = None
) -> tuple[Model, Evaluation]:
    """The model with its pooling, midpoints and slope set on the photos, and how it then does on them."""
    pixels = PixelCache(colour=True, budget=500 << 20)
    calibration, evaluation, spread = _best_pooling(model, _HeldOut(photos, pixels, threads))
    objects, _, false_positives, _ = evaluation.matches
    if np.isfinite(objects.scores).any():
        midpoint = _operating_point(evaluation, false_per_image)
        if not len(false_positives.scores) and not isinstance(model, WindowModel):
            midpoint = min(midpoint, 0.0)  # nothing shows where false positives begin, but these margins are log odds
        accepted = objects.scores[objects.scores >= min(midpoint, objects.scores.max())]
        excess = max(float(np.median(accepted)) - midpoint, 0.1 * spread, 1e-3)
        calibration = replace(calibration, midpoint=midpoint, slope=_MEDIAN_EXCESS / excess)
    calibration = replace(calibration, crop_midpoint=_crop_midpoint(model, photos, pixels, np.random.default_rng(0)))
    matches = evaluation.matches._replace(
        objects=_as_scores(objects, calibration), false_positives=_as_scores(false_positives, calibration)
    )
    return replace(model, calibration=calibration), replace(evaluation, matches=matches)
