"""The first eigenface as a template."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facesweep.features.eigen import Projections, Projector, equalised
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.methods.checks import require, require_array
from facesweep.methods.registry import NORMALISATIONS
from facesweep.threads import spans

_FLAT = 1.0
# Equalising costs too much for every window, so it is done where the centred score is this close to passing.
_EQUALISING_SLACK = 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class Eigenface(WindowModel):
    kind: ClassVar[str] = "eigenface"
    template: np.ndarray
    normalisation: str
    channel_mean: bool
    threshold: float
    """The lowest correlation that passes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_array("template", self.template, np.float32, self.window.height, self.window.width)
        require(self.normalisation in NORMALISATIONS, f"the normalisation is not one of {', '.join(NORMALISATIONS)}")
        require(np.isfinite(self.threshold), "the threshold is not finite")
        require(np.isfinite(self._unit_template).all(), "the template is flat")

    @property
    def mean_grey(self) -> bool:
        return self.channel_mean

    @cached_property
    def _unit_template(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            template = self.template - self.template.mean() * (self.normalisation != "plain")
            return template / np.linalg.norm(template)

    @cached_property
    def _projector(self) -> Projector:
        return Projector(self._unit_template[None])

    def _correlations(self, projections: Projections) -> np.ndarray:
        dots, means, deviations = projections
        sizes = np.hypot(means, deviations) if self.normalisation == "plain" else deviations
        correlations = dots[0] / (np.maximum(sizes, _FLAT) * np.float32(np.sqrt(self._unit_template.size)))
        return np.where(deviations > _FLAT, correlations, -np.inf)

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        projections, xs, ys = self._projector.of_windows(pixels, self.window.stride)
        margins, equalises = self._correlations(projections), self.normalisation == "equalised"
        hits = np.column_stack([xs, ys, margins])[
            (xs >= 0) & (margins >= self.threshold - _EQUALISING_SLACK * equalises)
        ]
        for span in spans(len(hits) * equalises, 2048):
            xs, ys = hits[span, :2].astype(int).T
            hits[span, 2] = self.margins(sliding_window_view(pixels, self.template.shape)[ys, xs])
        return hits[hits[:, 2] >= self.threshold]

    def lenient(self) -> Eigenface:
        return replace(self, threshold=LOWEST_MARGIN)

    def margins(self, patches: np.ndarray) -> np.ndarray:
        patches = equalised(patches) if self.normalisation == "equalised" else patches
        margins = self._correlations(self._projector.of_patches(patches)).astype(np.float64)
        return np.where(margins >= self.threshold, margins, -np.inf)
