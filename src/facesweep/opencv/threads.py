"""OpenCV's process-wide number of threads."""

import operator
from collections.abc import Callable
from types import SimpleNamespace

from facesweep.threads import usable_cores

_settings = SimpleNamespace(threads=-1, default=usable_cores)


def setNumThreads(nthreads: int) -> None:
    """Threads for each later call: 0 or 1 for one. A negative number is the default: every core, or `cv2`'s number."""
    _settings.threads = operator.index(nthreads)


def getNumThreads() -> int:
    """The number of threads that the next call will use."""
    return max(_settings.default() if _settings.threads < 0 else _settings.threads, 1)


def follow_threads_of(default: Callable[[], int]) -> None:
    _settings.default = default
