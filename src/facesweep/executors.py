"""Streaming any number of items through an executor, in order and with bounded memory."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from facesweep.errors import FacesweepError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_ITEMS_PER_REMOTE_TASK = 12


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
