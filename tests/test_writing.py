"""Every file is written whole or not at all, over another only on request, and never over an input."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, files_in, records
from PIL import Image

import facesweep
from facesweep.io.writing import Output
from facesweep.models.catalogue import bundled_models, locate_model

SAMPLE = facesweep.sample_photo()
QUICK = "--no-rotations", "--min-size", "60"
posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX limits, modes, links or signals")
WRITERS = {
    "out.jsonl": ["detect", SAMPLE, "-o", "out.jsonl"],
    "out.json": ["detect", SAMPLE, "-o", "out.json"],
    "out/astronaut.jpg": ["detect", SAMPLE, "--draw", "out"],
    "out/astronaut.jpg_1.jpg": ["detect", SAMPLE, "--crop", "out"],
    "out.jpg": ["redact", SAMPLE, "-o", "out.jpg", *QUICK],
    "out.tiff": ["redact", SAMPLE, "-o", "out.tiff", *QUICK],
    "out.xml": ["export", "haarcascade_smile", "-o", "out.xml"],
    "out.png": ["inspect", "hog", "-o", "out.png"],
}


def on_a_full_disk(words, limit):
    import resource

    return subprocess.run(
        [*COMMAND, *words],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )


def copy_sample(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE, name)


@posix
@pytest.mark.parametrize("name", WRITERS)
def test_our_own_file_is_replaced_only_on_request_and_keeps_its_mode(run, name):
    assert run(*WRITERS[name]).exit_code == 0
    path = Path(name)
    path.chmod(0o640)
    first = path.stat().st_ino
    refused = run(*WRITERS[name])
    assert refused.exit_code and "--overwrite" in refused.stderr and path.stat().st_ino == first
    assert run(*WRITERS[name], "--overwrite").exit_code == 0
    assert path.stat().st_ino != first and path.stat().st_mode & 0o777 == 0o640
    assert not list(Path().rglob("*.partial"))


@posix
@pytest.mark.parametrize("name", ["out.jpg", "out.json"])
def test_a_full_disk_gives_an_error_and_no_file(run, name):
    result = on_a_full_disk(WRITERS[name], 40_000 if name == "out.jpg" else 200)
    assert result.returncode == 1 and f"{name}: it cannot be written (File too large)" in result.stderr
    assert not list(Path().iterdir())


@posix
def test_streamed_results_end_with_a_whole_record_on_a_full_disk(run):
    copy_sample(*(f"in/{number}.jpg" for number in range(12)))
    result = on_a_full_disk(["detect", "in", "-o", "out.jsonl"], 900)
    text = Path("out.jsonl").read_text()
    assert result.returncode == 1 and "File too large" in result.stderr and "Traceback" not in result.stderr
    assert text.endswith("\n") and 0 < len(records(text)) < 12
    assert run("detect", "in", "-o", "out.jsonl", "--resume").exit_code == 0
    assert len(records(Path("out.jsonl").read_text())) == 12


def test_a_redacted_photo_survives_other_jobs(run, portrait):
    copy_sample("one/a.jpg", "two/b.jpg")
    portrait.rotate(5).save("two/a.jpg")
    run("redact", "one", "-o", "out", *QUICK)
    redacted = Path("out/a.jpg").read_bytes()
    for words in (["detect", "one", "--draw", "out"], ["redact", "two", "-o", "out", *QUICK]):
        result = run(*words)
        assert result.exit_code == 1 and "a.jpg exists" in result.stderr and Path("out/a.jpg").read_bytes() == redacted
    assert files_in("out") == ["a.jpg", "b.jpg"]


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("given", ["in", "in/a.jpg", "-"])
def test_results_never_replace_an_input_by_a_link(run, link, given):
    copy_sample("in/a.jpg")
    link("in/a.jpg", "out.csv")
    result = run("detect", given, "-o", "out.csv", "--overwrite", input="in/a.jpg\n")
    assert result.exit_code == 2 and "an input" in result.stderr
    assert Path("in/a.jpg").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    "words",
    [
        ["detect", "photo", "-o", "photo"],
        ["detect", "photo", "--model", "a.npz", "-o", "a.npz"],
        ["export", "a.xml", "-o", "a.xml"],
        ["inspect", "a.npz", "-o", "a.npz"],
        ["redact", "in", "-o", "in/day2", *QUICK],
        ["detect", "in", "--draw", "in/day2"],
        ["detect", "-", "--draw", "in"],
    ],
)
def test_an_input_is_never_replaced(run, words):
    copy_sample("photo", "a.jpg", "in/a.jpg", "in/day2/a.jpg")
    shutil.copy(locate_model("haarcascade_smile"), "a.xml")
    shutil.copy(bundled_models()["hog"], "a.npz")
    before = {name: Path(name).read_bytes() for name in files_in(".")}
    result = run(*words, "--overwrite", input="a.jpg\nin/a.jpg\n")
    assert result.exit_code and "would overwrite an input" in result.stderr
    assert all(Path(name).read_bytes() == data for name, data in before.items())


@posix
@pytest.mark.parametrize(("link", "original"), [("in/z.jpg", "out/a.jpg"), ("out/a.jpg", "in/z.jpg")])
def test_a_copy_never_replaces_a_later_input_by_a_link(run, link, original):
    copy_sample("in/a.jpg", original)
    Path("out").mkdir(exist_ok=True)
    Path(link).symlink_to(Path(original).absolute())
    assert run("redact", "in", "-o", "out", "--overwrite", *QUICK).exit_code == 1
    assert Path(original).read_bytes() == SAMPLE.read_bytes() and Path("out/z.jpg").exists()


def test_python_writers_follow_the_rule(tmp_path):
    for name, write in [
        ("a.npz", facesweep.load("hog").save),
        ("a.png", lambda path, **options: facesweep.redact(SAMPLE, path, rotations=False, min_size=60, **options)),
    ]:
        write(tmp_path / name)
        with pytest.raises(facesweep.OutputError, match="exists"):
            write(tmp_path / name)
        write(tmp_path / name, overwrite=True)
    with pytest.raises(facesweep.OutputError, match="an input"):
        facesweep.redact(tmp_path / "a.png", tmp_path / "a.png", overwrite=True)


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(facesweep.OutputError, match="exists"), Output(tmp_path / "a").draft():
        (tmp_path / "a").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


@posix
def test_links_are_written_through_and_devices_stay(run):
    Path("real.json").touch()
    Path("link.json").symlink_to("real.json")
    assert run("detect", SAMPLE, "-o", "link.json", "--overwrite").exit_code == 0
    assert Path("link.json").is_symlink() and json.loads(Path("real.json").read_text())["images"]
    os.mkfifo("pipe.png")
    assert run("redact", SAMPLE, "-o", "pipe.png", "--overwrite").exit_code == 1 and Path("pipe.png").is_fifo()
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert run("detect", SAMPLE, "-o", "pipe").exit_code == 0 and len(records(reader.read())) == 1


@posix
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_no_draft_outlives_sigterm_or_the_run_after_a_kill(run, ending):
    words = [*COMMAND, "detect", "-", "-o", "out.json"]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not list(Path().glob(".*.partial/*")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.Signals[ending])
        process.wait()
    assert len(list(Path().iterdir())) == (ending == "SIGKILL")
    assert run("detect", SAMPLE, "-o", "out.json").exit_code == 0
    assert [path.name for path in Path().iterdir()] == ["out.json"]


@pytest.mark.parametrize("command", ["detect", "classify"])
def test_csv_is_utf8_whatever_stdout_is(run, command, monkeypatch):
    Image.new("L", (30, 30)).save("été 写真.png")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    facesweep.cli.main([command, "été 写真.png", "--format", "csv"], standalone_mode=False)
    sys.stdout.flush()
    assert "été 写真.png," in sys.stdout.buffer.getvalue().decode()
