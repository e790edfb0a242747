"""One bad entry never stops a job, and an error gives its true cause."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from pathlib import Path, PureWindowsPath

import pytest
from helpers import files_in, records
from PIL import Image, ImageFile

import facesweep
from facesweep import memory, pipeline
from facesweep.batch import workers
from facesweep.batch.inputs import common_parent, place_below
from facesweep.executors import in_order

posix = pytest.mark.skipif(os.name != "posix", reason="it needs pipes, links or long names")


def write_blanks(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (40, 30)).save(name)


@posix
@pytest.mark.parametrize("words", [["redact", "in", "-o", "out"], ["detect", "in", "--draw", "out"]])
def test_a_name_that_cannot_be_made_longer(run, words):
    write_blanks("in/a.png", f"in/{'b' * 251}.bmp", f"in/{'c' * 251}.png")
    result = run(*words)
    assert result.exit_code == 1 and "File name too long" in result.stderr
    assert files_in("out") == ["a.png", f"{'c' * 251}.png"]


@posix
def test_pipes_and_system_folders_are_passed_over_and_broken_links_named(run):
    write_blanks("in/a.png", "in/@eaDir/a.png/thumb.jpg", "in/#recycle/old.png", "in/$RECYCLE.BIN/old.png", "in/z.png")
    os.mkfifo("in/b.jpg")
    for link, target in (("c.jpg", "b.jpg"), ("d.jpg", "gone"), ("e.jpg", "e.jpg"), ("f.jpg", ".")):
        Path("in", link).symlink_to(target)
    result = run("detect", "in", "--format", "jsonl")
    assert [record["image"] for record in records(result.stdout)] == ["in/a.png", "in/z.png"]
    assert "d.jpg: No such file" in result.stderr and "e.jpg: Too many levels" in result.stderr
    assert "2 files failed" in run("redact", "in", "-o", "out").stderr and files_in("out") == ["a.png", "z.png"]
    listed = run("detect", "-", "--format", "jsonl", input="in/b.jpg\nnul\0.png\nin/a.png")
    assert [record["image"] for record in records(listed.stdout)] == ["in/a.png"]


@pytest.mark.parametrize("place", [(ImageFile.ImageFile, "load"), (pipeline, "Pyramid")])
@pytest.mark.parametrize(("error", "cause"), [(MemoryError, "not enough memory"), (KeyError, "KeyError")])
def test_any_failure_names_its_file_and_its_cause(run, monkeypatch, place, error, cause):
    def fail(*_):
        raise error

    write_blanks("in/a.png", "in/b.png")
    monkeypatch.setattr(*place, fail)
    for words in (["detect", "in"], ["redact", "in", "-o", "out"]):
        lines = run(*words).stderr.splitlines()
        assert all(name in line and cause in line for name, line in zip(["a.png", "b.png"], lines[:2], strict=True))
    assert all(cause in str(result.error) for result in facesweep.detect_many(["in/a.png", "in/b.png"]))


def die_on_some(number):
    return os._exit(9) if number in (45, 70) else number


@pytest.mark.slow
def test_an_item_that_kills_its_worker_fails_alone():
    outcomes = dict(workers.each_file(die_on_some, range(200), 2, pickles=True))
    failed = [number for number, outcome in outcomes.items() if outcome != number]
    assert list(outcomes) == list(range(200)) and failed == [45, 70] and "worker process ended" in str(outcomes[45])


def hold(megapixels):
    memory.reserve(megapixels * 10**6)
    start = time.monotonic()
    time.sleep(0.05)
    return start, time.monotonic()


@pytest.mark.parametrize("on_processes", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_huge_photos_take_turns(on_processes):
    sizes = [240, *[1] * 11] * 3
    with workers._Processes(3, hold) as pool:
        outcomes = list(in_order(hold, sizes, 3 if on_processes else 36, pool if on_processes else None))
    spans = sorted(span for size, span in outcomes if size > 1)
    assert spans[0][1] <= spans[1][0] and spans[1][1] <= spans[2][0]


def test_photos_that_fit_in_the_budget_run_together():
    together = threading.Barrier(6, timeout=60)

    def meet(megapixels):
        memory.reserve(megapixels * 10**6)
        return together.wait()

    assert sorted(place for _, place in in_order(meet, [120, 120, 30, 30, 30, 30], 6)) == list(range(6))


def test_decoding_draws_on_the_budget_and_a_failure_gives_it_back(run, monkeypatch):
    write_blanks("a.png")
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:45])
    taken, take = [], memory.Budget.take
    monkeypatch.setattr(memory, "_UNCOUNTED_PIXELS", 0)
    monkeypatch.setattr(memory, "_PIXELS_PER_SHARE", 10)
    monkeypatch.setattr(memory.Budget, "take", lambda budget, shares: (take(budget, shares), taken.append(shares)))
    failed = [bool(result.error) for result in facesweep.detect_many(["cut.png", "a.png", "a.png"], threads=3)]
    assert failed == [True, False, False] and taken == [16] * 3


def test_windows_gets_at_most_61_processes(monkeypatch):
    counts, context = [], multiprocessing.get_context("spawn")
    monkeypatch.setattr(workers, "ProcessPoolExecutor", lambda count, *_: counts.append(count))
    monkeypatch.setattr(workers, "Budget", lambda context: None)
    monkeypatch.setattr(multiprocessing, "get_context", lambda method: context)
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        workers._Processes(128, hold)
    assert counts == [61]


def test_inputs_on_several_drives_get_a_folder_each():
    paths = [PureWindowsPath(name) for name in ("C:/p/a.jpg", "D:/p/a.jpg", "//nas/share/p/a.jpg")]
    parent = common_parent([path.parent for path in paths])
    assert [place_below(parent, path).as_posix() for path in paths] == ["C/p/a.jpg", "D/p/a.jpg", "nas/share/p/a.jpg"]
    parent = common_parent([PureWindowsPath("C:/p/one"), PureWindowsPath("c:/P/two")])
    assert [place_below(parent, path).as_posix() for path in paths[:2]] == ["a.jpg", "_elsewhere/D/p/a.jpg"]


@pytest.mark.slow
def test_a_damaged_kernel_cache_mends_itself(tmp_path):
    (tmp_path / "double.py").write_text(
        "import logging\nfrom facesweep.simd import kernel\nlogging.basicConfig(level='INFO')\n"
        "@kernel\ndef double(x):\n    return 2 * x\nprint(double(21))"
    )

    def compiles():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        result = subprocess.run([sys.executable, tmp_path / "double.py"], env=environment, capture_output=True)
        assert result.stdout.strip() == b"42"
        return b"Compiling" in result.stderr

    assert compiles()
    for suffix, damage in [
        ("nbi", lambda data: b""),
        ("nbi", lambda data: data[:-9]),
        ("nbc", lambda data: data[: len(data) // 2]),
        ("nbc", lambda data: data[:1200] + b"\1" * 200 + data[1400:]),
    ]:
        (file,) = tmp_path.rglob(f"*.{suffix}")
        file.write_bytes(damage(file.read_bytes()))
        assert compiles()
    assert not compiles()
