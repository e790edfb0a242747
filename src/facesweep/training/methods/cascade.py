"""Boosting trees of Haar or triangle features for a cascade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facesweep.features import haar, triangles
from facesweep.features.sums import AreaFeatures, PatchEvaluator
from facesweep.learning.binning import bin_into, choose_edges
from facesweep.learning.trees import Tree
from facesweep.methods.base import LOWEST_MARGIN
from facesweep.methods.cascade import Cascade
from facesweep.scan.window import Window
from facesweep.threads import map_threads, spans
from facesweep.training.methods.learners import make_learner
from facesweep.training.methods.stages import Samples, Schedule, joined, train_stages
from facesweep.training.run import Run

_FLATNESS = 1.5


def single_stage(window: Window, pool: AreaFeatures, trees: Sequence[Tree]) -> Cascade:
    """A cascade that sums trees over a pool of features, and rejects only flat windows."""
    children, leaves = [np.empty((0, 2))], [np.empty((0, 2))]
    for tree in trees:
        nodes = len(tree.features)
        links = np.arange(1, 2 * nodes + 1).reshape(-1, 2)
        children.append(np.where(links < nodes, links, 0))
        leaves.append(np.concatenate([np.zeros(nodes - 1), tree.leaves]).reshape(-1, 2))
    used = [feature for tree in trees for feature in tree.features]
    stages = [len(trees)] if trees else []
    return Cascade(
        window=window,
        corners=pool.corners[used],
        weights=pool.weights[used],
        thresholds=np.array([threshold for tree in trees for threshold in tree.thresholds], np.float32),
        subsets=np.empty((0, 8), np.int32),
        children=np.concatenate(children).astype(np.int32),
        leaves=np.concatenate(leaves).astype(np.float32),
        tree_ends=np.cumsum([len(tree.features) for tree in trees], dtype=np.int32),
        stage_ends=np.array(stages, np.int32),
        stage_thresholds=np.full(len(stages), LOWEST_MARGIN, np.float32),
        cumulative=True,
        flatness=_FLATNESS,
    )


def binned_features(pool: AreaFeatures, patches: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The (features, patches) bins, and their edges."""
    evaluate = PatchEvaluator(pool, patches.shape[2])
    edges = choose_edges(evaluate(patches[:: max(1, len(patches) // 512)]))
    binned = np.empty((len(edges), len(patches)), np.uint8)
    map_threads(lambda s: bin_into(binned, s.start, evaluate(patches[s]), edges), spans(len(patches), 128), threads)
    return binned, edges


@dataclass(frozen=True)
class TreeBooster:
    window: Window
    learner: str = "trees"
    with_triangles: bool = False
    features: int = 3000
    """How many features are drawn for each step."""
    samples: int = 60_000

    def feature_pool(self, count: int, random: np.random.Generator) -> AreaFeatures:
        size = self.window.width, self.window.height
        general = count // 2 if self.with_triangles else 0
        pools = (
            haar.as_areas(haar.sample_features(*size, count - general, random)),
            triangles.as_areas(triangles.sample_features(*size, general, random), *size),
        )
        return AreaFeatures(*map(np.concatenate, zip(*pools, strict=True)))

    def empty(self) -> Cascade:
        return single_stage(self.window, self.feature_pool(0, np.random.default_rng(0)), [])

    def size(self, model: Cascade) -> int:
        return len(model.tree_ends)

    def grow(self, samples: Samples, count: int, random: np.random.Generator, threads: int) -> Cascade:
        pool = self.feature_pool(self.features, random)
        learner = make_learner(self.learner, count, threads, random)
        learner.fit_binned(*binned_features(pool, samples.patches, threads), samples.labels, samples.weights)
        return single_stage(self.window, pool, learner.trees)

    def join(self, model: Cascade, addition: Cascade, threshold: float) -> Cascade:
        return replace(
            model,
            **joined(model, addition, Cascade.NODE_FIELDS),
            tree_ends=np.append(model.tree_ends, addition.tree_ends + len(model.corners)),
            stage_ends=np.append(model.stage_ends, addition.stage_ends + len(model.tree_ends)),
            stage_thresholds=np.append(model.stage_thresholds, np.float32(threshold)),
        )


@dataclass(frozen=True)
class ViolaJones:
    """An attentional cascade of Haar features, and of triangle features if asked."""

    size: int = 800
    learner: str = "trees"
    with_triangles: bool = False
    window: Window | None = None
    schedule: Schedule | None = None

    def fit(self, run: Run) -> Cascade:
        width, height = run.shape.object_size(400)
        border = 3 if run.shape.has_context else 0
        window = self.window or Window(round(width) + border, round(height) + border, width, height, 2, 2**0.2, 0.15)
        recalls = (0.97, 0.97, 0.975, 0.98, 0.985, 0.99)
        schedule = self.schedule or Schedule(self.size, recalls).fitted_to(run, window)
        booster = TreeBooster(window, self.learner, self.with_triangles, samples=min(50_000, schedule.objects // 2))
        return train_stages(booster, schedule, run)
