"""Training HOG templates: an SVM, then the same again with its own hard negatives."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.vq import kmeans2

from facesweep.errors import DataError
from facesweep.features.hog import DEPTH, SCALE, cells_in, describe, window_side
from facesweep.learning.svm import fit_svms
from facesweep.methods.hog import Hog
from facesweep.scan.window import LARGEST_WINDOW, Window
from facesweep.threads import map_threads, spans
from facesweep.training.run import Run
from facesweep.training.sampling.selection import large_enough

log = logging.getLogger(__name__)
_MOST_VALUES = 1 << 27  # in each class's features
_DETECTION_THRESHOLD = -0.8
_MINING_THRESHOLD = -0.9
_SETTLING_ROUNDS = 3
_BACKGROUND_WEIGHT = 3.0  # a scan meets far more background than the pool holds


def _features(patches: np.ndarray, window: Window, threads: int) -> np.ndarray:
    rows = np.empty((len(patches), *(cells_in(side, window.stride) for side in patches.shape[1:]), DEPTH), np.uint8)

    def fill(span: slice) -> None:
        rows[span] = describe(patches[span], window.stride)

    map_threads(fill, spans(len(patches), 512), threads)
    return rows.reshape(len(rows), np.prod(rows.shape[1:]))


def _centred(rows: np.ndarray, mean: np.ndarray) -> np.ndarray:
    centred = rows - mean
    centred /= SCALE
    return centred


def _as_model(window: Window, weights: np.ndarray, mean: np.ndarray, threshold: float) -> Hog:
    """From weights on centred features in units, to bytes on the features as they are stored."""
    scales = np.maximum(np.abs(weights[:-1]).max(0), 1e-9) / 127 / SCALE
    templates = np.rint(weights[:-1] / SCALE / scales).T
    shape = (cells_in(side, window.stride) for side in (window.height, window.width))
    return Hog(
        window=window,
        templates=templates.reshape(-1, *shape, DEPTH).astype(np.int8, order="C"),
        scales=scales.astype(np.float32),
        biases=(weights[-1] - scales * (templates @ mean)).astype(np.float32),
        threshold=threshold,
    )


def _poses(objects: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Clusters along the objects' main directions of variation, which follow pose more than light."""
    some = objects[random.permutation(len(objects))[:1500]]
    centre = some.mean(0)
    directions = np.linalg.eigh((some - centre) @ (some - centre).T)[1][:, -12:].T @ (some - centre)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-9)
    return kmeans2(objects @ directions.T, count, minit="++", seed=random)[1]


@dataclass(frozen=True)
class HogSvm:
    """Linear SVMs on HOG features. With several templates, each object goes to the one that likes it best."""

    cell_size: int = 4
    templates: int | None = None
    rounds: int = 5
    penalty: float = 0.01
    window: Window | None = None

    def _window(self, run: Run) -> Window:
        if not 2 <= self.cell_size <= 16:
            raise ValueError(f"the cell size must be from 2 to 16 pixels, not {self.cell_size}")
        width, height = run.shape.object_size(1000, shortest=12)
        border = 7 if run.shape.has_context else 0
        cells = (max(1, round((side + border) / self.cell_size)) for side in (width, height))
        sides = [window_side(count, self.cell_size) for count in cells]
        if max(sides) > LARGEST_WINDOW:
            raise DataError(f"objects of {run.shape.aspect:.1f}:1 are too long for HOG with cells of {self.cell_size}")
        return Window(sides[0], sides[1], width, height, self.cell_size, 2**0.2, 0.15)

    def fit(self, run: Run) -> Hog:
        window = self.window or self._window(run)
        # Enlarged objects are blurred, and would teach a template to like blobs.
        sampler = replace(run.sampler, photos=large_enough(run.sampler.photos, 0.9 * window.object_height))
        length = cells_in(window.width, window.stride) * cells_in(window.height, window.stride) * DEPTH
        count = min(_MOST_VALUES // length, max(10 * run.shape.objects, 2000))
        machines = self.templates or int(np.clip(run.shape.objects // 400, 1, 5))
        random = np.random.default_rng(run.seed)
        objects = _features(sampler.objects(window, count, random), window, sampler.threads)
        mean = objects.mean(0, np.float32)
        objects, weights = _centred(objects, mean), np.zeros((length + 1, machines))
        fresh = _as_model(window, weights, mean, _MINING_THRESHOLD)
        model, done, state = run.restore(fresh, weights=weights, background=np.empty((0, length), np.uint8))
        weights, background, owners = state["weights"], state["background"], _poses(objects, machines, random)
        passes = run.shape.mining_passes(3e5 * min(max(run.shape.objects, 200), 2000))
        for number in range(done, self.rounds):
            random = np.random.default_rng([run.seed, number])
            mined = sampler.hard_negatives(model, count // 2, passes, random, run.deadline, hardest=number > 0)
            if number and len(mined) < 10:
                log.info("Stopped: the background gives no more hard negatives to learn from.")
                break
            if not len(mined):
                raise DataError("the background is too small to learn from")
            background = np.concatenate([background, _features(mined, window, sampler.threads)])
            # Objects change hands only once each template has had time to learn its own; else some end up with none.
            if number >= _SETTLING_ROUNDS:
                owners = (objects @ weights[:-1].astype(np.float32) + weights[-1]).argmax(1)
            centred = _centred(background, mean)
            weights = fit_svms(objects, owners, centred, weights, self.penalty, _BACKGROUND_WEIGHT)
            margins = (centred @ weights[:-1].astype(np.float32) + weights[-1]).max(1)
            background = background[np.argsort(-margins)[: min(count, max((margins > -1.1).sum(), 100))]]
            model = _as_model(window, weights, mean, _MINING_THRESHOLD)
            log.info(f"Round {number + 1} of {self.rounds} learned from {len(mined)} new hard negatives")
            run.save(model, number + 1, weights=weights, background=background)
            if run.is_overdue:
                log.info("Stopped: the time budget is spent.")
                break
        return _as_model(window, weights, mean, _DETECTION_THRESHOLD)
