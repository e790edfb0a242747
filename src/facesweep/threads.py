"""Running kernels, which release the GIL, on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(max(32, usable_cores()), "facesweep")


def map_threads(function: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """`function` of each job, in order. The calling thread works too, so nested calls cannot deadlock."""
    if threads == 1 or len(jobs) < 2:
        return [function(job) for job in jobs]
    results: dict[int, Result] = {}
    waiting = list(reversed(range(len(jobs))))

    def work() -> None:
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(jobs[index])
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(threads, len(jobs)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[index] for index in range(len(jobs))]


def spans(count: int, size: int) -> list[slice]:
    """`range(count)` cut into slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
