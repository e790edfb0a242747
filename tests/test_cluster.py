"""A job on Dask says what it waits for, or what is missing."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import COMMAND, records

import facesweep

pytestmark = pytest.mark.slow
SAMPLE = facesweep.sample_photo()


class Cluster:
    """A scheduler and workers on this machine, each in a process that can be killed."""

    def __init__(self, stack):
        self._stack, file = stack, Path("scheduler.json")
        self.scheduler = self._dask(
            "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"
        )
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def _start(self, words, **options):
        process = self._stack.enter_context(subprocess.Popen(words, text=True, **options))
        self._stack.callback(process.kill)
        return process

    def _dask(self, program, *words, has_facesweep=False):
        hide = "" if has_facesweep else "import sys; sys.modules['facesweep'] = None; "
        code = f"{hide}from distributed.cli.dask_{program} import main; main()"
        words = [sys.executable, "-c", code, "--host=127.0.0.1", "--no-dashboard", *words]
        return self._start(words, stderr=subprocess.DEVNULL)

    def add_worker(self, has_facesweep=True):
        return self._dask("worker", self.address, "--no-nanny", "--nthreads=1", has_facesweep=has_facesweep)

    def detect(self, *paths):
        words = [*COMMAND, "detect", *paths, "--format", "jsonl", "--scheduler", self.address]
        return self._start(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.fixture
def cluster(run):
    with ExitStack() as stack:
        yield Cluster(stack)


def test_it_says_that_there_are_no_workers_and_goes_on_when_one_joins(cluster):
    job = cluster.detect(SAMPLE)
    assert "has no workers" in job.stderr.readline()
    cluster.add_worker()
    assert len(records(job.communicate(timeout=120)[0])[0]["detections"]) == 1 and job.returncode == 0


def test_a_worker_that_lacks_facesweep_is_named(cluster):
    cluster.add_worker(has_facesweep=False)
    job = cluster.detect(SAMPLE)
    message = job.communicate(timeout=120)[1].splitlines()[-1]
    assert job.returncode == 1 and "worker at tcp://127.0.0.1" in message and "lacks facesweep" in message


@pytest.mark.skipif(os.name != "posix", reason="a pipe that nobody writes to holds the job up")
def test_lost_workers_and_a_lost_scheduler_are_named(cluster):
    os.mkfifo("never.jpg")
    job = cluster.detect("never.jpg")
    assert "has no workers" in job.stderr.readline()
    worker = cluster.add_worker()
    with Path("never.jpg").open("wb"):  # it opens once the worker reads it
        worker.kill()
        assert "has no workers" in job.stderr.readline()
    cluster.scheduler.kill()
    message = job.communicate(timeout=120)[1]
    assert job.returncode == 1 and "scheduler was lost" in message and message.count("\n") == 1, message
