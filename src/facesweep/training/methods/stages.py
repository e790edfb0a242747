"""Training an attentional cascade: boost a stage, set its threshold, mine what still passes, and repeat."""

import logging
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from facesweep.errors import DataError
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.scan.window import Window
from facesweep.threads import map_threads, spans
from facesweep.training.run import Run

log = logging.getLogger(__name__)
_FIRST_STAGE = 12


class Samples(NamedTuple):
    patches: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class Booster[Staged: WindowModel](Protocol):
    """What a method adds to this trainer."""

    @property
    def samples(self) -> int:
        """How many samples it learns each step from."""

    def empty(self) -> Staged:
        """A model with no weak classifiers, which accepts every window."""

    def size(self, model: Staged) -> int:
        """The number of weak classifiers."""

    def grow(self, samples: Samples, count: int, random: np.random.Generator, threads: int) -> Staged:
        """A model of `count` new weak classifiers that rejects nothing."""

    def join(self, model: Staged, addition: Staged, threshold: float) -> Staged:
        """The model, then the addition, then a rejection of the windows whose margin so far is below `threshold`."""


@dataclass(frozen=True)
class Schedule:
    size: int = 1500
    """Weak classifiers in all."""
    stage_recalls: tuple[float, ...] = (0.98, 0.98, 0.99)
    """For each stage, the least share of the objects that reach it and pass. The last holds for the rest."""
    stage_false_rate: float = 0.3
    """A stage ends when no more than this share of the background that reaches it passes."""
    largest_stage: int = 128
    """Until then, a stage may be as large as all those before it."""
    objects: int = 200_000
    negatives: int = 150_000
    fewest_negatives: int = 100
    """A stage with less background than this would only learn it by heart."""
    mining_passes: float = 1.0

    def fitted_to(self, run: Run, window: Window) -> Schedule:
        """With pools that suit the amount of data, and whose memory does not grow with the window."""
        room = min(1, 900 / (window.width * window.height))
        objects, negatives = min(self.objects, max(40 * run.shape.objects, 10_000)), self.negatives
        return replace(
            self,
            objects=int(room * objects),
            negatives=int(room * min(negatives, objects)),
            fewest_negatives=int(room * min(negatives, objects)) // 8,
            mining_passes=run.shape.mining_passes(min(8e8, 2e5 * max(run.shape.objects, 1000))),
        )


def joined(first: WindowModel, second: WindowModel, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in names}


def margins_of(model: WindowModel, patches: np.ndarray, threads: int) -> np.ndarray:
    parts = map_threads(lambda span: model.margins(patches[span]), spans(len(patches), 4096), threads)
    return np.concatenate([np.empty(0), *parts])


def draw_by_weight(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` indices in rising order, each as often as its weight says, to within one."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(count) + random.random()) * (ends[-1] / count)).clip(max=len(ends) - 1)


class _Pool:
    """One class's patches, and the margins of those that are still in the cascade."""

    def __init__(self, patches: np.ndarray, model: WindowModel, threads: int) -> None:
        self._patches, self._threads = patches, threads
        self._alive, self.margins = np.arange(len(patches)), np.zeros(len(patches))
        self.add(model)
        self.reject_below(LOWEST_MARGIN)

    def __len__(self) -> int:
        return len(self._alive)

    def survivors(self) -> np.ndarray:
        return self._patches[self._alive]

    def add(self, model: WindowModel) -> None:
        self.margins += margins_of(model, self.survivors(), self._threads)

    def reject_below(self, threshold: float) -> None:
        passed = self.margins >= threshold
        self._alive, self.margins = self._alive[passed], self.margins[passed]

    def draw(self, is_object: bool, count: int, random: np.random.Generator) -> Samples:
        exponents = -self.margins if is_object else self.margins
        # The cap keeps wrong labels from taking over.
        weights = np.exp(np.minimum(exponents - np.quantile(exponents, 0.995), 0))
        chosen, copies = np.unique(draw_by_weight(weights, count, random), return_counts=True)
        return Samples(self._patches[self._alive[chosen]], np.full(len(chosen), is_object), copies / count)


def train_stages[Staged: WindowModel](booster: Booster[Staged], schedule: Schedule, run: Run) -> Staged:
    """Add stages until the model has its size, or time or false positives run out."""
    sampler, threads, window = run.sampler, run.sampler.threads, booster.empty().window
    model, stage, state = run.restore(booster.empty(), negatives=np.empty((0, window.height, window.width), np.uint8))
    negatives = state.pop("negatives")
    while (first := booster.size(model)) < schedule.size:
        random = np.random.default_rng([run.seed, stage])
        recall = schedule.stage_recalls[min(stage, len(schedule.stage_recalls) - 1)]
        objects = _Pool(sampler.objects(window, schedule.objects, random), model, threads)
        wanted = max(schedule.negatives - len(negatives), schedule.negatives // 2)
        mined = sampler.hard_negatives(model, wanted, schedule.mining_passes, random, run.deadline)
        negatives = np.concatenate([mined, random.permutation(negatives)])[: schedule.negatives]
        background = _Pool(negatives, model, threads)
        if len(background) < (schedule.fewest_negatives if first else 10) or not len(objects):
            if not first:
                raise DataError(f"the {'background is' if len(objects) else 'objects are'} too small or flat to learn")
            log.info("Stopped: the background gives no more hard negatives to learn from.")
            break
        reached = len(objects), len(background)
        end = min(first + min(max(first, _FIRST_STAGE), schedule.largest_stage), schedule.size)
        # Each step ends with a rejection of its own, so that most windows leave long before the stage's end.
        while (size := booster.size(model)) < end and len(background) > schedule.stage_false_rate * reached[1]:
            halves = (
                objects.draw(True, booster.samples // 2, random),
                background.draw(False, booster.samples // 2, random),
            )
            samples = Samples(*map(np.concatenate, zip(*halves, strict=True)))
            addition = booster.grow(samples, min(max(size // 4, 4), 32, end - size), random, threads)
            objects.add(addition)
            background.add(addition)
            lost = 1 - recall ** (booster.size(addition) / (end - first))
            # Objects are not given up for the last tenth of the background.
            threshold = min(np.quantile(objects.margins, lost), np.quantile(background.margins, 0.9)) - 1e-4
            objects.reject_below(threshold)
            background.reject_below(threshold)
            model = booster.join(model, addition, threshold)
            if run.is_overdue:
                break
        negatives = background.survivors()
        stage += 1
        log.info(
            f"Stage {stage}, up to classifier {booster.size(model)} of {schedule.size}, keeps "
            f"{len(objects) / reached[0]:.1%} of {reached[0]} objects and "
            f"{len(background) / reached[1]:.1%} of {reached[1]} hard negatives"
        )
        run.save(model, stage, negatives=negatives)
        if run.is_overdue:
            log.info("Stopped: the time budget is spent.")
            break
    return model
