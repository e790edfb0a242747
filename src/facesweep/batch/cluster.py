"""Running a batch on a Dask cluster. It needs the `cluster` extra."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from facesweep.errors import FacesweepError
from facesweep.extras import require_extra


@contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor on the scheduler at `address`, and the number of its threads. Dask redoes a lost worker's tasks."""
    require_extra("cluster")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FacesweepError(f"{address}: no Dask scheduler answers there ({error})") from None
    with client:
        try:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 2)
        except KilledWorker:
            raise FacesweepError(
                "one batch of photos stopped every worker that tried it; are they short of memory?"
            ) from None
