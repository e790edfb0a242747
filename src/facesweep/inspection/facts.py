"""A model in words and figures."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facesweep.io.images import read_pixels
from facesweep.methods.base import LOWEST_MARGIN, Model, WindowModel
from facesweep.methods.cascade import Cascade
from facesweep.methods.eigenboost import EigenBoost
from facesweep.methods.eigenface import Eigenface
from facesweep.methods.ferns import Ferns
from facesweep.methods.hog import Hog
from facesweep.methods.network import Network
from facesweep.methods.network_cascade import NetworkCascade
from facesweep.methods.proposals import ProposalNetwork
from facesweep.methods.verified import Verified
from facesweep.options import Sizes
from facesweep.samples import sample_photo
from facesweep.scan.pyramid import Pyramid, count_windows
from facesweep.scan.scanning import scan


class Stage(NamedTuple):
    size: int
    """In weak classifiers."""
    passed: float
    """The share of the sample photo's windows that get through it and all before it."""


def _first(model: WindowModel, **lengths: int) -> WindowModel:
    """The model with each named array cut to a length."""
    return replace(model, **{name: getattr(model, name)[:length] for name, length in lengths.items()})


def _cut_short(model: WindowModel) -> Iterator[tuple[int, WindowModel]]:
    """For each stage: the weak classifiers up to its end, and the model that stops there."""
    if isinstance(model, Cascade):
        for count, trees in enumerate(model.stage_ends.tolist(), 1):
            nodes = dict.fromkeys((*Cascade.NODE_FIELDS, "subsets"), model.tree_ends[trees - 1])
            yield trees, _first(model, **nodes, tree_ends=trees, stage_ends=count, stage_thresholds=count)
    elif isinstance(model, Ferns):
        for count, ferns in enumerate(model.stage_ends.tolist(), 1):
            arrays = dict.fromkeys(Ferns.FERN_FIELDS, ferns)
            yield ferns, _first(model, **arrays, stage_ends=count, stage_thresholds=count)
    elif isinstance(model, EigenBoost):
        for trees in (np.flatnonzero(model.rejection_thresholds > LOWEST_MARGIN / 2) + 1).tolist():
            yield trees, _first(model, **dict.fromkeys(EigenBoost.TREE_FIELDS, trees))
    elif isinstance(model, Verified):
        yield from _cut_short(model.ferns)


def stages_of(model: Model) -> list[Stage]:
    if not isinstance(model, WindowModel):
        return []
    pyramid, size = Pyramid(read_pixels(sample_photo())), 1.5 * model.window.object_height
    windows, stages, before = count_windows(pyramid.width, pyramid.height, model.window, size), [], 0
    for classifiers, beginning in _cut_short(model):
        stages.append(Stage(classifiers - before, len(scan(beginning, pyramid, size)[1]) / max(windows, 1)))
        before = classifiers
    return stages


def _network_in_words(network: Network | ProposalNetwork) -> str:
    weights = sum(layer.weights.size for layer in network.layers)
    reads = f"{network.side} px crops" if isinstance(network, Network) else "every window"
    return f"a network of {len(network.layers)} layers and {weights:,} weights on {reads}"


def _contents(model: Model) -> Iterator[str]:
    if isinstance(model, Cascade):
        yield f"{len(model.tree_ends):,} trees with {len(model.corners):,} features in all"
    elif isinstance(model, Ferns):
        yield f"{len(model.votes):,} ferns on gradient channels"
    elif isinstance(model, Hog):
        count, rows, columns, _ = model.templates.shape
        yield f"{count} HOG template{'s' * (count > 1)} of {columns}×{rows} cells of {model.window.stride} pixels"
    elif isinstance(model, Eigenface):
        yield f"one eigenface, with the normalisation '{model.normalisation}'"
    elif isinstance(model, EigenBoost):
        yield f"{len(model.rejection_thresholds):,} trees on {len(model.eigenfaces)} eigenfaces"
    elif isinstance(model, Verified):
        yield from _contents(model.ferns)
        yield from map(_network_in_words, (model.small_network, model.large_network))
    elif isinstance(model, NetworkCascade):
        yield _network_in_words(model.proposer)
        yield from map(_network_in_words, model.refiners)


def _sizes_in_words(sizes: Sizes) -> str:
    if math.isinf(sizes.largest):
        return f"from {sizes.smallest:.0f} pixels high"
    share = f", or to {sizes.largest_share:.0%} of the shorter side if that is more" * (sizes.largest_share > 0)
    return f"from {sizes.smallest:.0f} to {sizes.largest:.0f} pixels high{share}"


def describe(model: Model) -> list[str]:
    window, stages = model.window, stages_of(model)
    lines = [
        model.description,
        f"Finds:  {', '.join(model.class_names) or model.label}",
        f"Kind:   {model.kind}",
        f"Holds:  {'; '.join(_contents(model))}",
        f"Window: {window.width}×{window.height} around {window.object_width:.1f}×{window.object_height:.1f}",
        f"Scan:   stride {window.stride}, scale step {window.scale_step:.3f}",
        f"Sizes:  {_sizes_in_words(model.sizes)}",
    ]
    if model.landmark_names:
        lines.append(f"Points: {', '.join(model.landmark_names)}")
    if stages:
        reaching = [1.0, *(stage.passed for stage in stages[:-1])]
        mean = sum(stage.size * share for stage, share in zip(stages, reaching, strict=True))
        lines += [f"On the sample photo, a window meets {mean:.1f} weak classifiers on average.", ""]
        lines.append("Stage   Size  Pass rate  Windows left")
        for number, (stage, share) in enumerate(zip(stages, reaching, strict=True), 1):
            lines.append(
                f"{number:5}  {stage.size:5}  {stage.passed / share if share else 0:9.3f}  {stage.passed:12.2e}"
            )
    return lines
