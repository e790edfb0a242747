"""Boosting trees of Haar or triangle features for a cascade."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from facesweep.features import haar, triangles
from facesweep.features.sums import AreaFeatures, PatchEvaluator
from facesweep.learning.adaboost import AdaBoost
from facesweep.learning.binning import bin_into, choose_edges
from facesweep.learning.trees import Tree
from facesweep.methods.cascade import Cascade
from facesweep.pyramid import Window
from facesweep.threads import map_threads, spans
from facesweep.training.stages import Samples

_FLATNESS = 1.5
_NODE_FIELDS = ("corners", "weights", "thresholds", "children", "leaves")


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
        stage_thresholds=np.full(len(stages), -1e30, np.float32),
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
    learner: AdaBoost = field(
        default_factory=lambda: AdaBoost(depth=2, criterion="exponential", real=True, learning_rate=0.6)
    )
    with_triangles: bool = False
    features: int = 4000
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
        learner = replace(self.learner, rounds=count, threads=threads)
        learner.fit_binned(*binned_features(pool, samples.patches, threads), samples.labels, samples.weights)
        return single_stage(self.window, pool, learner.trees)

    def join(self, model: Cascade, addition: Cascade, threshold: float) -> Cascade:
        return replace(
            model,
            **{name: np.concatenate([getattr(model, name), getattr(addition, name)]) for name in _NODE_FIELDS},
            tree_ends=np.append(model.tree_ends, addition.tree_ends + len(model.corners)),
            stage_ends=np.append(model.stage_ends, addition.stage_ends + len(model.tree_ends)),
            stage_thresholds=np.append(model.stage_thresholds, np.float32(threshold)),
        )
