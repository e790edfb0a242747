"""Spreading a command's files over threads and worker processes."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from functools import partial

from facesweep.errors import FacesweepError
from facesweep.executors import Item, Outcome, attempt, in_order

_ITEMS_BEFORE_PROCESSES = 40


def _start_worker() -> None:
    """A worker leaves Ctrl-C to its parent, and ends with it even if that is killed."""

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _on_processes(
    function: Callable[[Item], Outcome], items: Iterator[Item], workers: int
) -> Iterator[tuple[Item, Outcome | FacesweepError]]:
    """Threads do the first items, as they start at once. On small photos they wait for the GIL, so processes go on."""
    yield from in_order(function, itertools.islice(items, _ITEMS_BEFORE_PROCESSES), workers)
    for following in items:
        # Forked workers start with their kernels loaded, but forking is safe only while no other thread runs.
        start = "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"
        try:
            with ProcessPoolExecutor(workers, multiprocessing.get_context(start), _start_worker) as pool:
                yield from in_order(function, itertools.chain([following], items), workers, pool)
        except BrokenExecutor:
            raise FacesweepError("a worker process was stopped. If memory ran out, try fewer --threads") from None


def each_file(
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
