"""Resuming does what is unfinished or has changed, and nothing else."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import files_in, records
from PIL import Image

import facesweep
from facesweep.batch.job import DetectionJob

DETECT = "detect", "in", "-o", "out.jsonl"
REDACT = "redact", "in", "-o", "out", "--no-rotations", "--min-size", 60


@pytest.fixture(autouse=True)
def photos(run, portrait):
    Path("in").mkdir()
    for name in "abc":
        portrait.crop((100, 0, 356, 256)).save(f"in/{name}.tif")


def results():
    return [(record["image"], len(record["detections"])) for record in records(Path("out.jsonl").read_text())]


def blank(name):
    """Change a photo, but neither its size nor its time."""
    before = Path(name).stat()
    Image.new("RGB", (256, 256)).save(name)
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Path(name).stat().st_size == before.st_size


def test_only_new_changed_and_failed_photos_are_done(run):
    Path("in/d.tif").write_text("not yet")
    assert run(*DETECT).exit_code == 1
    assert Path("out.jsonl").read_text() == run("detect", "in", "--format", "jsonl").stdout
    shutil.copy("in/a.tif", "in/d.tif"), shutil.copy("in/a.tif", "in/e.tif")
    blank("in/b.tif")
    Path("in/c.tif").unlink()
    resumed = run(*DETECT, "--resume")
    assert resumed.exit_code == 0 and "in 3 images. An earlier run finished 1 file." in resumed.stderr
    assert results() == [("in/a.tif", 1), ("in/c.tif", 1), ("in/b.tif", 0), ("in/d.tif", 1), ("in/e.tif", 1)]
    assert "in 0 images" in run(*DETECT, "--resume").stderr and len(results()) == 5


@pytest.mark.parametrize("other", [["--threshold", 0.9], ["--model", "hog"], ["--scale-step", 1.3], ["--crop", "c"]])
def test_other_options_are_refused_or_start_again(run, other):
    run(*DETECT)
    before, refused = Path("out.jsonl").read_bytes(), run(*DETECT, *other, "--resume")
    assert refused.exit_code == 1 and "other options" in refused.stderr and Path("out.jsonl").read_bytes() == before
    assert "in 3 images" in run(*DETECT, *other, "--resume", "--overwrite").stderr and len(results()) == 3


def test_a_model_is_known_by_its_contents(run):
    facesweep.load("hog").save("m.npz")
    run(*DETECT, "--model", "m.npz")
    shutil.copy("m.npz", "same.npz")
    assert run(*DETECT, "--model", "same.npz", "--threads", 1, "--resume").exit_code == 0
    facesweep.load("viola-jones").save("m.npz", overwrite=True)
    assert run(*DETECT, "--model", "m.npz", "--resume").exit_code == 1


def test_photos_are_known_by_any_spelling_of_their_path(run, monkeypatch):
    run(*DETECT)
    assert "in 0 images" in run("detect", Path("in").absolute(), "-o", "out.jsonl", "--resume").stderr
    monkeypatch.chdir("in")
    assert "in 0 images" in run("detect", "../in", "-o", "../out.jsonl", "--resume").stderr
    assert len(Path("../out.jsonl").read_text().splitlines()) == 3


@pytest.mark.parametrize("name", ["out.jsonl", ".out.jsonl.resume"])
def test_either_file_may_be_cut_anywhere(run, name):
    run(*DETECT)
    expected, size = results(), Path(name).stat().st_size
    for length in range(0, size, size // 11):
        os.truncate(name, length)
        assert run(*DETECT, "--resume").exit_code == 0 and results() == expected


def test_a_video_that_failed_part_way_is_done_again(run, monkeypatch):
    def video(job, source, threads):
        for frame in range(3):
            if frame == int(source.path.read_text()):
                raise facesweep.ImageError("it is damaged")
            yield {"image": source.name, "frame": frame, "detections": []}

    monkeypatch.setattr(DetectionJob, "video", video)
    words = "detect", "a.mkv", "in/a.tif", "-o", "out.jsonl", "--resume"
    Path("a.mkv").write_text("2")
    for _ in range(2):
        failed = run(*words)
        assert failed.exit_code == 1 and "a.mkv: it is damaged" in failed.stderr and len(results()) == 3
    Path("a.mkv").write_text("9")
    assert run(*words).exit_code == 0 and results() == [("in/a.tif", 1), *[("a.mkv", 0)] * 3]
    assert "in 0 images" in run(*words).stderr


def test_results_that_an_editor_saved_again_are_still_finished(run):
    run(*DETECT)
    Path("out.jsonl").write_bytes(b"\xef\xbb\xbf" + Path("out.jsonl").read_bytes().replace(b"\n", b"\r\n\r\n").strip())
    assert "in 0 images" in run(*DETECT, "--resume").stderr and len(results()) == 3


def test_pictures_that_were_written_ahead_of_their_records_are_not_in_the_way(run):
    words = *DETECT, "--draw", "drawn", "--crop", "crops"
    run(*words)
    Path("out.jsonl").write_text("")
    Path("drawn/c.tif").unlink()
    assert run(*words, "--resume").exit_code == 0 and len(results()) == len(files_in("drawn")) == 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "tif", "gif"])
def test_a_finished_copy_is_known_in_every_format(run, suffix):
    words = "redact", "in/a.tif", "-o", f"a.{suffix}", *REDACT[4:], "--resume"
    assert "in 1 file" in run(*words).stderr and "An earlier run finished 1 file" in run(*words).stderr


def test_redacting_goes_on_and_keeps_an_edited_copy(run):
    run(*REDACT)
    Path("out/c.tif").unlink()
    with Image.open("out/a.tif") as copy:
        copy.paste("red", (0, 0, 50, 50))
        copy.save("edited.tif", software=copy.tag_v2[305])
    Path("edited.tif").replace("out/a.tif")
    edited = Path("out/a.tif").read_bytes()
    resumed = run(*REDACT, "--resume")
    assert resumed.exit_code == 0 and resumed.stdout.split()[1:] == [str(Path("in/c.tif"))]
    assert run(*REDACT).exit_code == 1 and run(*REDACT, "--resume", "--overwrite").stdout == ""
    assert Path("out/a.tif").read_bytes() == edited and files_in("out") == ["a.tif", "b.tif", "c.tif"]


def test_an_outdated_copy_is_named_and_replaced_on_request(run):
    run(*REDACT)
    assert "3 files failed" in run(*REDACT, "--resume", "--style", "blur").stderr
    blank("in/b.tif")
    refused = run(*REDACT, "--resume")
    assert refused.exit_code == 1 and "b.tif exists, but" in refused.stderr and "1 file failed" in refused.stderr
    assert "in 1 file" in run(*REDACT, "--resume", "--overwrite").stderr and not np.any(Image.open("out/b.tif"))
