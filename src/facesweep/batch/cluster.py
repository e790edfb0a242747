"""Running a batch on a Dask cluster. It needs the `cluster` extra."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from importlib import metadata
from typing import Any

from facesweep.errors import FacesweepError
from facesweep.extras import require_extra

_SECONDS_TO_CONNECT, _SECONDS_BETWEEN_CHECKS = 5, 2
log = logging.getLogger(__name__)


def _task_runner() -> Callable[[bytes, str], Any]:
    """A nested function is sent whole, so the scheduler needs no facesweep, and a worker can say that it has none."""

    def run_task(task: bytes, version: str) -> Any:
        from distributed import get_worker

        worker = f"the Dask worker at {get_worker().address}"
        try:
            if (installed := metadata.version("facesweep")) != version:
                raise ImportError(f"it has {installed}")
            function, args = pickle.loads(task)
        except (ImportError, AttributeError) as error:
            raise ImportError(f"{worker} lacks facesweep {version} ({error}). Install it there") from None
        return function(*args)

    return run_task


class _Cluster(Executor):
    """Unlike Dask's own executor, it says what it is waiting for."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._run_task, self._version = _task_runner(), metadata.version("facesweep")
        self._obstacle = ""

    def _lost(self) -> FacesweepError:
        return FacesweepError(f"{self._address}: the connection to the Dask scheduler was lost")

    def count_threads(self) -> int:
        if self._client.status != "running":
            raise self._lost()
        try:
            threads = sum(self._client.nthreads(callback_timeout=_SECONDS_TO_CONNECT).values())
            obstacle = "" if threads else "has no workers. Waiting for one to join"
        except TimeoutError:
            threads, obstacle = 0, "does not answer. Waiting for it"
        except OSError:
            raise self._lost() from None
        if obstacle and obstacle != self._obstacle:
            log.warning(f"The Dask scheduler at {self._address} {obstacle}.")
        self._obstacle = obstacle
        return threads

    def submit(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        if self._client.status != "running":
            raise self._lost()
        try:
            task = self._client.submit(self._run_task, pickle.dumps((function, args)), self._version, pure=False)
        except OSError:
            raise self._lost() from None
        return _Task(self, task)

    def wait_for(self, task: Any) -> Any:
        from distributed import KilledWorker

        while True:
            try:
                return task.result(_SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                self.count_threads()
            except KilledWorker:
                raise BrokenExecutor from None
            except ImportError as error:
                raise FacesweepError(str(error)) from None
            except CancelledError, OSError:
                raise self._lost() from None


class _Task(Future[Any]):
    """Dask cancels a task once its future is dropped."""

    def __init__(self, cluster: _Cluster, task: Any) -> None:
        super().__init__()
        self._cluster, self._task = cluster, task

    def result(self, timeout: float | None = None) -> Any:
        return self._cluster.wait_for(self._task)


@contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor on the scheduler at `address`, and the number of its threads. Dask redoes a lost worker's tasks."""
    require_extra("cluster")
    from distributed import Client

    for name in ("distributed", "distributed.client"):  # they would add tracebacks to each of our messages
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FacesweepError(f"{address}: no Dask scheduler answers there ({error})") from None
    try:
        cluster = _Cluster(client, address)
        while not (threads := cluster.count_threads()):
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        yield cluster, max(threads, 2)
    finally:
        with suppress(OSError):
            client.close(_SECONDS_BETWEEN_CHECKS)
