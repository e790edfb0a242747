"""The detection window."""

from dataclasses import dataclass

import numpy as np

from facesweep.errors import ModelError

LARGEST_WINDOW = 256


@dataclass(frozen=True)
class Window:
    """The pixels that a model looks at, the object's box in their middle, and how densely they are scanned."""

    width: int
    height: int
    object_width: float
    object_height: float
    stride: int = 2
    scale_step: float = 2**0.25
    overhang: float = 0.2
    """The share of an object that may lie beyond the image's edge."""

    def __post_init__(self) -> None:
        if not (3 <= self.width <= LARGEST_WINDOW and 3 <= self.height <= LARGEST_WINDOW):
            raise ModelError(f"the window is {self.width}×{self.height}; sides must be from 3 to {LARGEST_WINDOW}")
        if not (
            self.width / 8 <= self.object_width <= 2 * self.width
            and self.height / 8 <= self.object_height <= 2 * self.height
            and 1 <= self.stride <= 16
            and 1.01 <= self.scale_step <= 4
            and 0 <= self.overhang <= 0.4
        ):
            raise ModelError(f"the scan settings are out of range: {self}")

    @property
    def aspect(self) -> float:
        return self.object_width / self.object_height

    @property
    def squeeze(self) -> float:
        """For networks, which read square patches: how many times wider than high a pixel of those is."""
        return self.width / self.height

    @property
    def object_size(self) -> np.ndarray:
        return np.array([self.object_width, self.object_height])
