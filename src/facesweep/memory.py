"""The memory budget, which makes the large photos of a job take turns."""

import threading
from collections.abc import Callable
from typing import Any

_PIXELS_PER_SHARE, _SHARES = 16_000_000, 16
_UNCOUNTED_PIXELS = 32_000_000


class Budget:
    """Shares of memory, for the threads of one process or, given a multiprocessing context, for several processes."""

    def __init__(self, context: Any = threading) -> None:
        self._queue, self._free = context.Lock(), context.Semaphore(_SHARES)

    def take(self, shares: int) -> None:
        with self._queue:  # two tasks that each had half of what they need would wait for ever
            for _ in range(shares):
                self._free.acquire()

    def give_back(self, shares: int) -> None:
        for _ in range(shares):
            self._free.release()


class _Task(threading.local):
    shares: int | None = None
    """None outside a task."""


_budget, _task = Budget(), _Task()


def use_budget(budget: Budget) -> None:
    global _budget
    _budget = budget


def within_budget[Outcome](task: Callable[[], Outcome]) -> Outcome:
    """Run a task, which holds what it reserves until it ends."""
    _task.shares = 0
    try:
        return task()
    finally:
        _budget.give_back(_task.shares)
        _task.shares = None


def reserve(pixels: int) -> None:
    """Wait until this thread's task, if it has one, may hold that many pixels."""
    shares = min(-(-pixels // _PIXELS_PER_SHARE), _SHARES)
    if pixels > _UNCOUNTED_PIXELS and _task.shares is not None and shares > _task.shares:
        _budget.give_back(_task.shares)
        _task.shares = 0
        _budget.take(shares)
        _task.shares = shares
