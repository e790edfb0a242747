"""The settings of a detection."""

import math
from dataclasses import dataclass
from numbers import Integral

from facesweep.threads import usable_cores

DEFAULT_MIN_SIZE = 24
SMALLEST_MIN_SIZE = 4
DEFAULT_THRESHOLD = 0.5
REDACTION_MIN_SIZE = 16
REDACTION_THRESHOLD = 0.12


def thread_count(threads: int | None) -> int:
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise ValueError(f"threads must be a whole number from 1, or None for every core, not {threads!r}")
    return usable_cores() if threads is None else int(threads)


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `Detector.detect`."""

    min_size: float = DEFAULT_MIN_SIZE
    max_size: float | None = None
    threshold: float = DEFAULT_THRESHOLD
    rotations: bool = False
    bgr: bool = False
    turned_threshold: float = 0.0
    """A further bar for the turned views, in which most of what is found is false."""

    def __post_init__(self) -> None:
        if not SMALLEST_MIN_SIZE <= self.min_size < math.inf:
            raise ValueError(f"the minimum size must be {SMALLEST_MIN_SIZE} pixels or more, not {self.min_size}")
        if not self.largest >= self.min_size:
            raise ValueError(f"the maximum size, {self.max_size}, is below the minimum size, {self.min_size}")
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"the threshold must be from 0 to 1, not {self.threshold}")

    @property
    def largest(self) -> float:
        return math.inf if self.max_size is None else self.max_size


def redaction_options(
    min_size: float = REDACTION_MIN_SIZE, threshold: float = REDACTION_THRESHOLD, rotations: bool = True
) -> Options:
    return Options(
        min_size=min_size, threshold=threshold, rotations=rotations, turned_threshold=min(3 * threshold, 0.5)
    )
