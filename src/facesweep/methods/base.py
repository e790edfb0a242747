"""What a method supplies to the shared detector and trainer."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from facesweep.grouping import distinct_objects
from facesweep.methods.checks import require
from facesweep.pyramid import Pyramid, Window


class Objects(NamedTuple):
    """What a model found, before calibration."""

    boxes: np.ndarray
    margins: np.ndarray
    angles: np.ndarray


@dataclass(frozen=True)
class Calibration:
    """How hits are pooled into a margin, and a margin is mapped to a score from 0 to 1."""

    temperature: float = 1.0
    midpoint: float = 0.0
    slope: float = 1.0

    def __post_init__(self) -> None:
        require(1e-6 <= self.temperature <= 1e6 and 0 < self.slope <= 1e6 and math.isfinite(self.midpoint), str(self))

    def scores(self, margins: np.ndarray) -> np.ndarray:
        # Unlike the logistic curve, this one never rounds to 0 or 1, so scores keep the margins' order.
        excess = (margins - self.midpoint) * self.slope / 2
        return 0.5 + 0.5 * excess / np.sqrt(1 + excess * excess)


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A model's fields are all that its file holds. They are checked when it is made, as kernels check nothing."""

    kind: ClassVar[str]
    window: Window
    calibration: Calibration = Calibration()
    description: str = ""

    @abstractmethod
    def scan(self, pixels: np.ndarray) -> np.ndarray:
        """Rows of x, y and margin for the windows that pass, in a padded grey tile."""

    @abstractmethod
    def margins(self, patches: np.ndarray) -> np.ndarray:
        """What `scan` gives for grey patches of the window's size; minus infinity for those that it drops."""

    def resolve(self, pyramid: Pyramid, boxes: np.ndarray, margins: np.ndarray) -> Objects:
        """Turn the windows that passed into objects."""
        boxes, margins, _ = distinct_objects(boxes, margins, self.calibration.temperature)
        return Objects(boxes, margins, np.zeros(len(boxes)))

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields: tables that were derived from them suit this processor alone."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
