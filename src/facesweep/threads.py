"""Running kernels, which release the GIL, on several threads."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


def _lines(path: Path) -> list[str]:
    """None of them if the file cannot be read, as on systems other than Linux."""
    try:
        return os.fsdecode(path.read_bytes()).splitlines()
    except OSError:
        return []


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _cgroup_folders(process: Path) -> Iterator[Path]:
    """Those of a process's cgroups and of their visible ancestors, in version 2 and in version 1's cpu controller."""
    groups: dict[str, PurePosixPath] = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    for line in _lines(process / "mountinfo"):
        mount, _, filesystem = (part.split(" ") for part in line.partition(" - "))
        is_cpu = filesystem[0] == "cgroup" and "cpu" in filesystem[-1].split(",")
        group = groups.get("cpu") if is_cpu else groups.get("") if filesystem[0] == "cgroup2" else None
        if group and ".." not in group.parts and group.is_relative_to(root := _unescaped(mount[3])):
            below = group.relative_to(root)  # a container may have only its own part of the tree mounted
            yield from (Path(_unescaped(mount[4]), each) for each in (below, *below.parents))


@cache
def cpu_quota(process: Path = Path("/proc/self")) -> float:
    """The cores' worth of time that a process's cgroups allow it, which may be infinite."""
    least = math.inf
    for folder in _cgroup_folders(process):
        lines = _lines(folder / "cpu.max") or _lines(folder / "cpu.cfs_quota_us") + _lines(folder / "cpu.cfs_period_us")
        with suppress(ValueError):  # no limit is "max" in version 2, and -1 in version 1
            quota, period = map(int, " ".join(lines).split())
            least = min(least, quota / period) if quota > 0 < period else least
    return least


def usable_cores() -> int:
    return math.ceil(min(os.process_cpu_count() or 1, cpu_quota()))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(max(32, usable_cores()), "facesweep")


def map_threads[Job, Result](function: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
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
