"""Training the two eigenface methods."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from facesweep.evaluation.measures import roc_area
from facesweep.features.eigen import eigenfaces, equalised, standardised
from facesweep.learning.adaboost import AdaBoost
from facesweep.methods.base import LOWEST_MARGIN
from facesweep.methods.eigenboost import EigenBoost
from facesweep.methods.eigenface import Eigenface
from facesweep.scan.window import Window
from facesweep.training.methods.stages import Samples, Schedule, joined, train_stages
from facesweep.training.run import Run
from facesweep.training.sampling.augmentation import Augmentation
from facesweep.training.sampling.photos import set_aside

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FirstEigenface:
    """The first eigenface of the equalised objects, as a template."""

    normalisation: str = "equalised"
    channel_mean: bool = False
    window: Window | None = None

    def fit(self, run: Run) -> Eigenface:
        width, height = run.shape.object_size(600)
        window = self.window or Window(round(width), round(height), width, height, 1, 2**0.2, 0.1)
        # A template is sharpest when its objects are as well aligned as they can be.
        still = Augmentation(run.sampler.augmentation.mirror, tilt=0, stretch=0, relit_share=0, compressed_share=0)
        count, random = min(max(2 * run.shape.objects, 200), 20_000), np.random.default_rng(run.seed)
        patches = replace(run.sampler, augmentation=still).objects(
            replace(window, stride=1, scale_step=1.01), count, random
        )
        model = Eigenface(
            window=window,
            template=eigenfaces(equalised(patches), 1)[0],
            normalisation=self.normalisation,
            channel_mean=self.channel_mean,
            threshold=LOWEST_MARGIN,
        )
        quick = replace(model, normalisation="centred")  # it too accepts every window, and sooner
        background = model.margins(run.sampler.hard_negatives(quick, 30_000, run.shape.mining_passes(3e7), random))
        return replace(model, threshold=float(np.quantile(np.append(background, -1), 0.998)))


@dataclass(frozen=True)
class EigenBooster:
    window: Window
    basis: np.ndarray
    depth: int = 3
    with_error: bool = True
    samples: int = 80_000

    def _single_stage(self, learner: AdaBoost) -> EigenBoost:
        nodes = (1 << self.depth) - 1
        return EigenBoost(
            window=self.window,
            eigenfaces=self.basis,
            features=np.array([tree.features for tree in learner.trees], np.int32).reshape(-1, nodes),
            thresholds=np.array([tree.thresholds for tree in learner.trees], np.float32).reshape(-1, nodes),
            leaves=np.array([tree.leaves for tree in learner.trees], np.float32).reshape(-1, nodes + 1),
            rejection_thresholds=np.full(len(learner.trees), LOWEST_MARGIN, np.float32),
        )

    def empty(self) -> EigenBoost:
        return self._single_stage(AdaBoost())

    def size(self, model: EigenBoost) -> int:
        return len(model.rejection_thresholds)

    def grow(self, samples: Samples, count: int, random: np.random.Generator, threads: int) -> EigenBoost:
        values = self.empty().features_of(samples.patches)[: len(self.basis) + self.with_error]
        learner = AdaBoost(count, self.depth, "exponential", real=True, learning_rate=0.6, threads=threads)
        return self._single_stage(learner.fit(values.T, samples.labels, samples.weights))

    def join(self, model: EigenBoost, addition: EigenBoost, threshold: float) -> EigenBoost:
        arrays = joined(model, addition, EigenBoost.TREE_FIELDS)
        arrays["rejection_thresholds"][-1] = threshold
        return replace(model, **arrays)


@dataclass(frozen=True)
class BoostedEigenfaces:
    """AdaBoost on K eigenface weights and the reconstruction error. K is the best of `components` on held-out data."""

    size: int = 1500
    components: tuple[int, ...] = (10, 20, 40, 60)
    with_error: bool = True
    window: Window | None = None
    schedule: Schedule | None = None

    def _best_booster(self, window: Window, run: Run) -> EigenBooster:
        random = np.random.default_rng(run.seed)
        count, passes = min(20_000, 40 * run.shape.objects), run.shape.mining_passes(5e7)
        samplers = [replace(run.sampler, photos=photos) for photos in set_aside(run.sampler.photos, 0.2, run.seed)]
        usable = all(any(len(p.boxes) for p in s.photos) and not all(p.is_crop for p in s.photos) for s in samplers)
        learning, checking = samplers if usable else [run.sampler] * 2
        objects = learning.objects(window, count, random)
        basis = eigenfaces(standardised(objects), min(max(self.components), objects[0].size // 2, len(objects) - 1))
        boosters = [EigenBooster(window, basis[:k].copy(), with_error=self.with_error) for k in self.components]
        if len(boosters) == 1:
            return boosters[0]
        background = learning.hard_negatives(boosters[0].empty(), count, passes, random)
        labels = np.arange(len(objects) + len(background)) < len(objects)
        samples = Samples(
            np.concatenate([objects, background]), labels, 1 / np.where(labels, len(objects), len(background))
        )
        held_out = (
            checking.objects(window, count, random),
            checking.hard_negatives(boosters[0].empty(), count, passes, random),
        )
        areas = [roc_area(*map(b.grow(samples, 200, random, run.sampler.threads).margins, held_out)) for b in boosters]
        log.info(
            "Held-out ROC areas: " + ", ".join(f"K={k} {a:.4f}" for k, a in zip(self.components, areas, strict=True))
        )
        return boosters[int(np.argmax(areas))]

    def fit(self, run: Run) -> EigenBoost:
        width, height = run.shape.object_size(360)
        window = self.window or Window(round(width), round(height), width, height, 2, 2**0.2, 0.1)
        recalls = (0.97, 0.97, 0.975, 0.98)
        schedule = self.schedule or Schedule(self.size, recalls, largest_stage=256).fitted_to(run, window)
        return train_stages(self._best_booster(window, run), schedule, run)
