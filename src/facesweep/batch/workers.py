"""Spreading a command's files over threads and worker processes."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from functools import partial
from typing import Any

from facesweep.errors import FacesweepError
from facesweep.executors import attempt, in_order
from facesweep.io.writing import discard_drafts
from facesweep.memory import Budget, use_budget

_ITEMS_BEFORE_PROCESSES = 40
_MOST_PER_TASK = 64
_MOST_PROCESSES_ON_WINDOWS = 61
_worker_function: list[Callable[[Any], Any]] = []
"""A worker is given it once, as it holds the model."""


def _end_worker(*_: object) -> None:
    discard_drafts()
    os._exit(1)


def _work(item: Any) -> Any:
    return _worker_function[0](item)


def _start_worker(function: Callable[[Any], Any], budget: Budget) -> None:
    """A worker leaves Ctrl-C to its parent, and ends with it even if that is killed."""

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        _end_worker()

    _worker_function[:] = [function]
    use_budget(budget)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _end_worker)
    threading.Thread(target=end_with_parent, daemon=True).start()


class _Processes(Executor):
    """A pool of processes that share one memory budget, and that starts anew after one of them has died."""

    def __init__(self, workers: int, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._workers = min(workers, _MOST_PROCESSES_ON_WINDOWS) if sys.platform == "win32" else workers
        self._pool = self._new_pool()

    def _new_pool(self) -> Executor:
        # Forked workers start with their kernels loaded, but forking is safe only while no other thread runs.
        may_fork = sys.platform == "linux" and threading.active_count() == 1
        context = multiprocessing.get_context("fork" if may_fork else "spawn")
        return ProcessPoolExecutor(self._workers, context, _start_worker, (self._function, Budget(context)))

    def submit[Outcome](self, function: Callable[..., Outcome], /, *args: Any, **keywords: Any) -> Future[Outcome]:
        try:
            return self._pool.submit(function, *args, **keywords)
        except BrokenExecutor:
            self._pool.shutdown()
            self._pool = self._new_pool()
            return self._pool.submit(function, *args, **keywords)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(wait, cancel_futures=cancel_futures)


def _on_processes[Item, Outcome](
    function: Callable[[Item], Outcome], items: Iterator[Item], workers: int
) -> Iterator[tuple[Item, Outcome | FacesweepError]]:
    """Threads do the first items, as they start at once. On small photos they wait for the GIL, so processes go on."""
    yield from in_order(function, itertools.islice(items, _ITEMS_BEFORE_PROCESSES), workers)
    for following in items:
        with _Processes(workers, function) as pool:
            yield from in_order(_work, itertools.chain([following], items), workers, pool, most_per_task=_MOST_PER_TASK)


def each_file[Item, Outcome](
    function: Callable[..., Outcome],
    items: Iterable[Item],
    workers: int,
    executor: Executor | None = None,
    pickles: bool = False,
) -> Iterator[tuple[Item, Outcome | FacesweepError]]:
    """As `in_order`, but a lone item gets all the threads, and a function that `pickles` may run in other processes."""
    source = iter(items)
    first = list(itertools.islice(source, 2))
    if len(first) == 1 and executor is None:
        return iter([(first[0], attempt(partial(function, threads=workers), first[0]))])
    if pickles and executor is None and workers > 1:
        return _on_processes(function, itertools.chain(first, source), workers)
    return in_order(function, itertools.chain(first, source), workers, executor)
