"""Streaming any number of items through an executor, in order and with bounded memory."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from facesweep.errors import FacesweepError
from facesweep.memory import within_budget

_ITEMS_PER_REMOTE_TASK = 12


def attempt[Item, Outcome](function: Callable[[Item], Outcome], item: Item) -> Outcome | FacesweepError:
    def task() -> Outcome | FacesweepError:
        try:
            return function(item)
        except FacesweepError as error:
            error.__context__ = None  # tracebacks would keep the pixels alive
            return error.with_traceback(None)

    return within_budget(task)


def _attempt_all[Item, Outcome](
    function: Callable[[Item], Outcome], items: list[Item]
) -> list[Outcome | FacesweepError]:
    return [attempt(function, item) for item in items]


def _alone[Item, Outcome](
    executor: Executor, function: Callable[[Item], Outcome], item: Item
) -> Outcome | FacesweepError:
    future = executor.submit(attempt, function, item)
    try:
        return future.result()
    except BrokenExecutor:
        return FacesweepError("its worker process ended, either for lack of memory or by a crash")


def in_order[Item, Outcome](
    function: Callable[[Item], Outcome],
    items: Iterable[Item],
    workers: int,
    executor: Executor | None = None,
    ahead: int = 4,
    most_per_task: int = 0,
) -> Iterator[tuple[Item, Outcome | FacesweepError]]:
    """Each item with its outcome or its error. Only `ahead` tasks for each worker are under way at once.

    If a worker dies and the executor still takes work, the items are tried one at a time, to find which was to blame.
    Tasks grow up to `most_per_task` items as a job goes on, since a long one can afford an uneven end.
    """
    each = 1 if executor is None or isinstance(executor, ThreadPoolExecutor) else _ITEMS_PER_REMOTE_TASK
    source, started = iter(items), 0
    pending: deque[tuple[list[Item], Future[Any]]] = deque()
    with ExitStack() as stack:
        executor = executor or stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(lambda: [future.cancel() for _, future in pending])
        is_recovering = False
        while True:
            is_recovering &= bool(pending)
            while (
                not is_recovering and len(pending) < ahead * workers and (chunk := list(itertools.islice(source, each)))
            ):
                pending.append((chunk, executor.submit(_attempt_all, function, chunk)))
                started += len(chunk)
                each = max(each, min(started // (16 * workers), most_per_task))
            if not pending:
                return
            chunk, future = pending.popleft()
            try:
                outcomes = future.result()
            except BrokenExecutor:
                is_recovering, outcomes = True, [_alone(executor, function, item) for item in chunk]
            yield from zip(chunk, outcomes, strict=True)
