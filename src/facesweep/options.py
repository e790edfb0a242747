"""The settings of a detection."""

import math
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from facesweep.errors import ModelError
from facesweep.threads import usable_cores

type Size = float | str
"""An object's height: in pixels, or as a percentage of the image's shorter side, such as "5%"."""
type Style = Literal["solid", "pixelate", "blur"]
"""How redaction covers a face."""

STYLES = get_args(Style.__value__)
DEFAULT_MIN_SIZE = 24
SMALLEST_MIN_SIZE = 4
DEFAULT_THRESHOLD = 0.5
DEFAULT_QUALITY = 92
REDACTION_MIN_SIZE = 16
REDACTION_THRESHOLD = 0.22
_ANY_SIDE = 10_000


def thread_count(threads: int | None) -> int:
    if threads is not None and not (isinstance(threads, (int, Integral)) and threads >= 1):
        raise ValueError(f"threads must be a whole number from 1, or None for every core, not {threads!r}")
    return usable_cores() if threads is None else int(threads)


def _share(size: Size | None) -> float | None:
    """The share of the shorter side that a size stands for, or None if it is not a percentage."""
    if not isinstance(size, str):
        return None
    with suppress(ValueError):
        if size.endswith("%") and 0 < (percent := float(size[:-1])) <= 100:
            return percent / 100
    raise ValueError(f"a size must be a number of pixels, or a percentage above 0 and up to 100%, not '{size}'")


def _in_pixels(size: Size | None, shorter_side: int, default: float) -> float:
    if (share := _share(size)) is not None:
        return max(share * shorter_side, SMALLEST_MIN_SIZE)
    return default if size is None else float(size)


@dataclass(frozen=True)
class Sizes:
    """The object heights that a model scans for unless it is told others."""

    smallest: float = DEFAULT_MIN_SIZE
    largest: float = math.inf
    largest_share: float = 0.0
    """Of an image's shorter side. It counts where that is more than `largest`, as in a photo with more pixels."""

    def __post_init__(self) -> None:
        if not (
            SMALLEST_MIN_SIZE <= self.smallest < math.inf and self.largest >= self.smallest and self.largest_share >= 0
        ):
            raise ModelError(f"the sizes are out of range: {self}")


_ANY_SIZE = Sizes(SMALLEST_MIN_SIZE)


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `Detector.detect`."""

    min_size: Size | None = None
    max_size: Size | None = None
    threshold: float = DEFAULT_THRESHOLD
    rotations: bool = False
    bgr: bool = False
    turned_threshold: float = 0.0
    """A further threshold for the turned views, in which most detections are false positives."""

    def __post_init__(self) -> None:
        smallest, largest = self.size_range(_ANY_SIDE, _ANY_SIDE, _ANY_SIZE)
        if not SMALLEST_MIN_SIZE <= smallest < math.inf:
            raise ValueError(f"the minimum size must be {SMALLEST_MIN_SIZE} pixels or more, not {self.min_size}")
        # Which is the larger of a percentage and a number of pixels depends on the image.
        same_unit = isinstance(self.min_size, str) == isinstance(self.max_size, str)
        if not largest >= (smallest if same_unit else SMALLEST_MIN_SIZE):
            least = self.min_size or SMALLEST_MIN_SIZE
            raise ValueError(f"the maximum size, {self.max_size}, is below the minimum size, {least}")
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"the threshold must be from 0 to 1, not {self.threshold}")

    def size_range(self, width: int, height: int, defaults: Sizes) -> tuple[float, float]:
        """The smallest and the largest object height to scan an image for, in its pixels."""
        side = min(width, height)
        largest = _in_pixels(self.max_size, side, max(defaults.largest, defaults.largest_share * side))
        smallest = _in_pixels(self.min_size, side, defaults.smallest)
        is_overruled = self.max_size is None and smallest > max(defaults.smallest, largest / 2)  # by a larger minimum
        return smallest, math.inf if is_overruled else largest


def sure_score(threshold: float) -> float:
    """What redaction asks of a turned box or a large one."""
    return max(min(2 * threshold, DEFAULT_THRESHOLD), threshold)


def redaction_options(sizes: Sizes, min_size: Size | None, threshold: float, rotations: bool) -> Options:
    """For a model with these sizes of its own. No object is too large to cover."""
    return Options(
        min_size=min(REDACTION_MIN_SIZE, sizes.smallest) if min_size is None else min_size,
        max_size=math.inf,
        threshold=threshold,
        rotations=rotations,
        turned_threshold=sure_score(threshold),
    )
