"""Training all networks of a cascade side by side: learn from fresh patches, mine through the cascade, repeat."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from facesweep.features.contrast import compute_contrast
from facesweep.io.writing import Output
from facesweep.learning.convnet import LayerShape
from facesweep.methods.network import Network
from facesweep.methods.network_cascade import NetworkCascade, mirror_order
from facesweep.methods.prediction import LANDMARKS
from facesweep.methods.proposals import ProposalNetwork
from facesweep.scan.window import Window
from facesweep.threads import map_threads, spans
from facesweep.training.networks.fitting import Learner
from facesweep.training.networks.mining import Networks, mine
from facesweep.training.networks.patches import Framing, draw_patches
from facesweep.training.networks.subjects import Annotations, Subjects
from facesweep.training.networks.targets import cell_targets, crop_targets
from facesweep.training.networks.variation import varied
from facesweep.training.run import Run
from facesweep.training.sampling.photos import PixelCache

log = logging.getLogger(__name__)
_MOSAIC = 3
"""The proposal network learns from squares of this many patches a side, so that most windows see no border."""
_ROUNDED_FROM = 0.8
_MININGS_KEPT = 3
_CACHED_BYTES = 5 << 30


@dataclass(frozen=True)
class StagePlan:
    layers: Sequence[LayerShape]
    framing: Framing
    patches: int
    """In each round."""
    batch: int = 252
    learning_rate: float = 3e-3
    weight_decay: float = 0.08


@dataclass(frozen=True)
class Plan:
    """The training method of a `NetworkCascade`."""

    window: Window
    stages: Sequence[StagePlan]
    """The proposal network, and then those that look at crops. The last one learns the landmarks."""
    weights: Sequence[float]
    thresholds: Sequence[tuple[float, float]]
    """The model's `stage_weights` and `stage_thresholds`."""
    rounds: int
    mine_every: int
    landmark_names: tuple[str, ...] = ()
    upside_down_share: float = 0.0
    """The share of objects that are turned over and learned as background, so that only the right view finds them."""

    def fit(self, run: Run) -> NetworkCascade:
        """Go on from the run's checkpoint, if it has one."""
        sampler = replace(run.sampler, pixels=PixelCache(colour=True, budget=_CACHED_BYTES))
        proposer, refiners = _Trainer(self, replace(run, sampler=sampler)).train()
        return NetworkCascade(
            window=self.window,
            proposer=proposer,
            refiners=tuple(refiners),
            stage_weights=np.array(self.weights, float),
            stage_thresholds=np.array(self.thresholds, float),
            landmarks=self.landmark_names,
            is_symmetric=sampler.augmentation.mirror,
        )


def _as_mosaics(patches: np.ndarray) -> np.ndarray:
    count, side, _, *rest = patches.shape
    rows = patches.reshape(count // _MOSAIC**2, _MOSAIC, _MOSAIC, side, side, *rest).swapaxes(2, 3)
    return rows.reshape(-1, _MOSAIC * side, _MOSAIC * side, *rest)


class _Trainer:
    def __init__(self, plan: Plan, run: Run) -> None:
        self.plan, self.run, self.done = plan, run, 0
        sharp_height = 1.8 * plan.stages[-1].framing.height
        self.annotations = Annotations.of(run.sampler.photos, len(plan.landmark_names), sharp_height)
        self.mirror_orders: list[list[int]] = [*([] for _ in plan.stages[1:]), mirror_order(plan.landmark_names)]
        random, self.learners = np.random.default_rng(run.seed), []
        for stage, order in zip(plan.stages, self.mirror_orders, strict=True):
            across = _MOSAIC if stage.framing.slides else 1
            images = stage.batch // across**2, stage.framing.side * across
            self.learners.append(
                Learner(stage.layers, LANDMARKS + 2 * len(order), *images, stage.framing.slides, random)
            )
        self.minings: list[list[Subjects]] = [[] for _ in plan.stages]
        """For each stage, what the last few passes mined."""
        self._checkpoint = run.folder / "networks.npz"
        if self._checkpoint.exists():
            self._restore()

    def _save(self) -> None:
        arrays: dict[str, Any] = {"done": self.done, "minings": len(self.minings[0])}
        for index, (learner, minings) in enumerate(zip(self.learners, self.minings, strict=True)):
            arrays |= {f"{index}.{name}": array for name, array in learner.network.state.items()}
            for age, mined in enumerate(minings):
                arrays |= {f"{index}.{age}.{name}": array for name, array in mined._asdict().items()}
        with Output(self._checkpoint, overwrite=True).draft() as draft, draft.open("wb") as file:
            np.savez(file, **arrays)

    def _restore(self) -> None:
        with np.load(self._checkpoint) as arrays:
            self.done = int(arrays["done"])
            for index, (learner, minings) in enumerate(zip(self.learners, self.minings, strict=True)):
                learner.network.state = {name: arrays[f"{index}.{name}"] for name in learner.network.state}
                for age in range(arrays["minings"]):
                    minings.append(Subjects(*(arrays[f"{index}.{age}.{name}"] for name in Subjects._fields)))

    def networks(self) -> Networks:
        framings = [stage.framing for stage in self.plan.stages[1:]]
        return ProposalNetwork(*self.learners[0].quantised()), [
            Network(framing.side, framing.side / framing.height, *learner.quantised())
            for framing, learner in zip(framings, self.learners[1:], strict=True)
        ]

    def _mine(self) -> None:
        random, networks = np.random.default_rng([self.run.seed, self.done]), self.networks() if self.done else None
        mined = mine(self.run.sampler, self.annotations, self.plan.window, networks, len(self.learners), random)
        self.minings = [[*old, new][-_MININGS_KEPT:] for old, new in zip(self.minings, mined, strict=True)]

    def _learn_round(self, index: int, number: int, mined: Subjects) -> np.ndarray:
        plan, stage, random = (
            self.plan,
            self.plan.stages[index],
            np.random.default_rng([self.run.seed, number, index + 1]),
        )
        count, framing = stage.patches - stage.patches % stage.batch, stage.framing
        patches = draw_patches(
            self.run.sampler,
            self.annotations,
            mined,
            framing,
            plan.window.aspect,
            count,
            plan.upside_down_share,
            random,
        )
        if framing.slides:
            targets = cell_targets(patches, self.annotations, plan.window.object_size)
        else:
            targets = crop_targets(patches, self.annotations, framing.height, self.mirror_orders[index])
        order, losses = random.permutation(count), np.zeros(2)
        for batch in spans(count, stage.batch):
            pixels, wanted = varied(patches.pixels, patches.variations, order[batch]), targets[order[batch]]
            channels = compute_contrast(pixels)
            if framing.slides:
                channels, wanted = _as_mosaics(channels), _as_mosaics(wanted)
            seen = number * count + batch.stop
            progress = seen / (plan.rounds * count)
            rate = stage.learning_rate * min(seen / stage.batch / 60, 1.003 - progress)
            losses += self.learners[index].step(channels, wanted, rate, stage.weight_decay, progress > _ROUNDED_FROM)
        return losses / count

    def _learn(self, rounds: range, index: int) -> np.ndarray:
        """The mean losses of one network over some rounds."""
        mined = Subjects.joined(self.minings[index])
        return np.mean([self._learn_round(index, number, mined) for number in rounds], 0)

    def train(self) -> Networks:
        plan, stages = self.plan, range(len(self.learners))
        while self.done < plan.rounds:
            self._mine()
            # Young networks change quickly, and so do their hard negatives.
            rounds = range(self.done, min(self.done + min(max(self.done, 1), plan.mine_every), plan.rounds))
            with threadpool_limits(1):  # each network has one thread to itself, so their number changes no result
                losses = map_threads(
                    partial(self._learn, rounds), stages, len(stages) if self.run.sampler.threads > 1 else 1
                )
            self.done = rounds.stop
            self._save()
            shown = ", ".join(f"{margin:.4f} + {geometry:.4f}" for margin, geometry in losses)
            log.info(f"Round {self.done} of {plan.rounds}: the losses of margin + geometry are {shown}")
        return self.networks()
