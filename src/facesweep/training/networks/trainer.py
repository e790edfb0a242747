"""Training all networks of a cascade side by side: learn from fresh patches, mine through the cascade, repeat."""

import logging
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from facesweep.features.contrast import compute_contrast
from facesweep.learning.convnet import LayerShape
from facesweep.methods.base import Model
from facesweep.methods.network import Network
from facesweep.methods.network_cascade import NetworkCascade
from facesweep.methods.proposals import ProposalNetwork
from facesweep.scan.suppression import Crowding
from facesweep.scan.window import Window
from facesweep.threads import map_threads, spans
from facesweep.training.naming import Naming
from facesweep.training.networks.fitting import Learner
from facesweep.training.networks.gating import with_gate
from facesweep.training.networks.mining import mine
from facesweep.training.networks.patches import Framing, draw_patches
from facesweep.training.networks.subjects import Annotations, Subjects
from facesweep.training.networks.targets import cell_targets, crop_targets
from facesweep.training.networks.variation import Hardships, varied
from facesweep.training.run import Run, save_arrays
from facesweep.training.sampling.photos import PixelCache

log = logging.getLogger(__name__)
_MOSAIC = 3
"""The proposal network learns from squares of this many patches a side, so that most windows see no border."""
_ROUNDED_FROM = 0.8
_MININGS_KEPT = 3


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

    learns_any_labels: ClassVar[bool] = True
    window: Window
    stages: Sequence[StagePlan]
    """The proposal network, and then those that look at crops. The last one learns the landmarks."""
    weights: Sequence[float]
    thresholds: Sequence[tuple[float, float]]
    """The model's `stage_weights` and `stage_thresholds`."""
    rounds: int
    mine_every: int
    most_photos: int = sys.maxsize
    """With objects, in each pass of mining. Only those of the last few passes are learned from."""
    hardships: Hardships = Hardships()
    crowding: Crowding = Crowding()
    sees_colour: bool = True
    has_angles: bool = False
    """Whether the landmarks tell how an object is turned, and the networks should learn that."""
    views: int = Model.views
    gate_lenience: float = 0.5
    """What is added to the gate's estimate, in standard deviations of its error."""
    cached_bytes: int = 2 << 30

    def fit(self, run: Run) -> NetworkCascade:
        """Go on from the run's checkpoint, if it has one."""
        sampler = replace(run.sampler, pixels=PixelCache(colour=True, budget=self.cached_bytes))
        return _Trainer(self, replace(run, sampler=sampler)).train()


def _as_mosaics(patches: np.ndarray) -> np.ndarray:
    count, side, _, *rest = patches.shape
    rows = patches.reshape(count // _MOSAIC**2, _MOSAIC, _MOSAIC, side, side, *rest).swapaxes(2, 3)
    return rows.reshape(-1, _MOSAIC * side, _MOSAIC * side, *rest)


class _Trainer:
    def __init__(self, plan: Plan, run: Run) -> None:
        self.plan, self.run, self.done, self.rounds = plan, run, 0, plan.rounds
        sharp_height = 1.8 * plan.stages[-1].framing.height
        self.annotations = Annotations.of(run.sampler.photos, run.naming, sharp_height, plan.has_angles)
        self.namings = [Naming(), *(Naming(run.naming.classes) for _ in plan.stages[2:]), run.naming]
        random, self.learners = np.random.default_rng(run.seed), []
        for stage, naming in zip(plan.stages, self.namings, strict=True):
            across = _MOSAIC if stage.framing.slides else 1
            images = stage.batch // across**2, stage.framing.side * across
            self.learners.append(Learner(stage.layers, naming, *images, stage.framing.slides, plan.sees_colour, random))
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
        save_arrays(self._checkpoint, arrays)

    def _restore(self) -> None:
        with np.load(self._checkpoint) as arrays:
            self.done = int(arrays["done"])
            for index, (learner, minings) in enumerate(zip(self.learners, self.minings, strict=True)):
                learner.network.state = {name: arrays[f"{index}.{name}"] for name in learner.network.state}
                for age in range(arrays["minings"]):
                    minings.append(Subjects(*(arrays[f"{index}.{age}.{name}"] for name in Subjects._fields)))

    def model(self) -> NetworkCascade:
        plan, naming = self.plan, self.run.naming
        refiners = (
            Network(
                stage.framing.side, stage.framing.side / stage.framing.height, *learner.quantised(), len(naming.classes)
            )
            for stage, learner in zip(plan.stages[1:], self.learners[1:], strict=True)
        )
        twins = naming.mirrored_landmarks if self.run.sampler.augmentation.mirror else None
        return NetworkCascade(
            window=plan.window,
            sizes=self.run.sizes,
            crowding=plan.crowding,
            views=plan.views,
            proposer=ProposalNetwork(*self.learners[0].quantised()),
            refiners=tuple(refiners),
            stage_weights=np.array(plan.weights, float),
            stage_thresholds=np.array(plan.thresholds, float),
            landmarks=naming.landmarks,
            mirrored_landmarks=twins or tuple(range(len(naming.landmarks))),
            is_symmetric=twins is not None,
            classes=naming.classes,
        )

    def _mine(self) -> None:
        plan, random = self.plan, np.random.default_rng([self.run.seed, self.done])
        model = self.model() if self.done else None
        mined = mine(self.run.sampler, self.annotations, plan.window, model, len(plan.stages), plan.most_photos, random)
        self.minings = [[*old, new][-_MININGS_KEPT:] for old, new in zip(self.minings, mined, strict=True)]

    def _learn_round(self, index: int, number: int, mined: Subjects) -> float:
        plan, stage = self.plan, self.plan.stages[index]
        random = np.random.default_rng([self.run.seed, number, index + 1])
        count, framing = stage.patches - stage.patches % stage.batch, stage.framing
        patches = draw_patches(
            self.run.sampler, self.annotations, mined, framing, plan.window, count, plan.hardships, random
        )
        if framing.slides:
            targets = cell_targets(patches, self.annotations, plan.window)
        else:
            targets = crop_targets(patches, self.annotations, framing.height, self.namings[index])
        order, losses = random.permutation(count), 0.0
        for batch in spans(count, stage.batch):
            pixels, wanted = varied(patches.pixels, patches.variations, order[batch]), targets[order[batch]]
            channels = compute_contrast(pixels)
            if framing.slides:
                channels, wanted = _as_mosaics(channels), _as_mosaics(wanted)
            seen = number * count + batch.stop
            progress = seen / (self.rounds * count)
            rate = stage.learning_rate * min(seen / stage.batch / 60, 1.003 - progress)
            losses += self.learners[index].step(channels, wanted, rate, stage.weight_decay, progress > _ROUNDED_FROM)
        return losses / count

    def _learn(self, rounds: range, index: int) -> float:
        """The mean loss of one network over some rounds."""
        mined = Subjects.joined(self.minings[index])
        return fmean(self._learn_round(index, number, mined) for number in rounds)

    def train(self) -> NetworkCascade:
        plan, stages = self.plan, range(len(self.learners))
        while self.done < self.rounds:
            started = time.monotonic()
            self._mine()
            # Young networks change quickly, and so do their hard negatives.
            rounds = range(self.done, min(self.done + min(max(self.done, 1), plan.mine_every), self.rounds))
            with threadpool_limits(1):  # each network has one thread to itself, so their number changes no result
                losses = map_threads(
                    partial(self._learn, rounds), stages, len(stages) if self.run.sampler.threads > 1 else 1
                )
            self.done = rounds.stop
            self._save()
            # A run that will not fit its time is shortened, not cut off, so that its learning rate still falls to zero.
            seconds_each = (time.monotonic() - started) / len(rounds)
            self.rounds = int(min(self.done + max(self.run.deadline - time.monotonic(), 0) / seconds_each, plan.rounds))
            shown = ", ".join(f"{loss:.3f}" for loss in losses)
            log.info(
                f"Round {self.done} of {self.rounds}, at {seconds_each:.1f} s a round. The networks' losses: {shown}"
            )
        if self.rounds < plan.rounds:
            log.info(f"Stopped after {self.rounds} of {plan.rounds} rounds: the time budget is spent.")
        return with_gate(self.model(), self.run.sampler, plan.gate_lenience, self.run.seed)
