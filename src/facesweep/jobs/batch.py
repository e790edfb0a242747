"""Working through any number of images with bounded memory, on this machine's cores or on an executor."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from facesweep.catalogue import DEFAULT_MODEL
from facesweep.detections import Detections
from facesweep.detector import Detector, ModelSource, load
from facesweep.errors import FacesweepError
from facesweep.formats.images import ImageSource
from facesweep.options import Options, thread_count

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_ITEMS_PER_REMOTE_TASK = 12
_ITEMS_BEFORE_PROCESSES = 40


class Result(NamedTuple):
    """An image as it was given, and either its detections or why it has none."""

    image: Any
    detections: Detections | None
    error: FacesweepError | None


def attempt(function: Callable[[Item], Outcome], item: Item) -> Outcome | FacesweepError:
    try:
        return function(item)
    except FacesweepError as error:
        return error.with_traceback(None)  # a traceback would keep the pixels alive


def _attempt_all(function: Callable[[Item], Outcome], items: list[Item]) -> list[Outcome | FacesweepError]:
    return [attempt(function, item) for item in items]


def in_order(
    function: Callable[[Item], Outcome],
    items: Iterable[Item],
    workers: int,
    executor: Executor | None = None,
    ahead: int = 4,
) -> Iterator[tuple[Item, Outcome | FacesweepError]]:
    """Each item with its outcome or its error. Only `ahead` tasks for each worker are under way at once."""
    each = 1 if executor is None or isinstance(executor, ThreadPoolExecutor) else _ITEMS_PER_REMOTE_TASK
    source = iter(items)
    pending: deque[tuple[list[Item], Future[Any]]] = deque()
    with ExitStack() as stack:
        executor = executor or stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(lambda: [future.cancel() for _, future in pending])
        while True:
            while len(pending) < ahead * workers and (chunk := list(itertools.islice(source, each))):
                pending.append((chunk, executor.submit(_attempt_all, function, chunk)))
            if not pending:
                return
            chunk, future = pending.popleft()
            yield from zip(chunk, future.result(), strict=True)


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


def _detect_from(folder: Path, detector: Detector, options: Options, image: ImageSource) -> Detections:
    # A worker in another process may have another working folder.
    return detector.run(
        folder / image if isinstance(image, str | os.PathLike) and folder != Path.cwd() else image, options
    )


def detect_many(
    images: Iterable[ImageSource],
    model: ModelSource = DEFAULT_MODEL,
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    **options: Any,
) -> Iterator[Result]:
    """Lazily detect in each image, and give the results in order. A bad image gives a result with an error.

    The work runs on `workers` threads (by default, every core), or on any `concurrent.futures` executor, in which
    case `workers` says how many it has to keep busy. `options` are those of `Detector.detect`.
    """
    if isinstance(images, str | bytes | os.PathLike):
        raise TypeError("detect_many takes many images; for a folder, pass facesweep.find_images(folder)")
    workers = options.pop("threads", workers)
    work = partial(_detect_from, Path.cwd(), load(model), Options(**options))
    return (
        Result(image, None, outcome) if isinstance(outcome, FacesweepError) else Result(image, outcome, None)
        for image, outcome in in_order(work, images, thread_count(workers), executor)
    )
