import csv
import io
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import COMMAND, files_in, records
from PIL import Image

import facesweep
from facesweep import extras
from facesweep.models.catalogue import bundled_models

SAMPLE = facesweep.sample_photo()


@pytest.fixture
def library(run, portrait):
    for name in ("b/same.jpg", "a/same.jpg", "a/same.png", "top.pgm", ".hidden/x.jpg"):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        portrait.convert("L" if name.endswith("pgm") else "RGB").save(Path("photos", name))
    Image.new("RGB", (50, 40)).save("photos/blank.png")
    Path("photos/notes.txt").write_text("not a photo")
    return ["photos/blank.png", "photos/top.pgm", "photos/a/same.jpg", "photos/a/same.png", "photos/b/same.jpg"]


def test_json_lines_and_streams(run):
    result = run("detect", SAMPLE, "--format", "jsonl")
    (record,) = records(result.stdout)
    assert result.exit_code == 0 and "Found 1 face in 1 image" in result.stderr
    assert list(record) == ["image", "width", "height", "detections"] and record["width"] == 512
    assert list(record["detections"][0]) == ["x", "y", "width", "height", "score", "landmarks"]
    (*numbers, landmarks), face = record["detections"][0].values(), facesweep.detect(SAMPLE)[0]
    assert numbers == pytest.approx(face[:5], abs=0.06) and landmarks == pytest.approx(face.landmarks, abs=0.06)
    assert "angle" in records(run("detect", SAMPLE, "--format", "jsonl", "--rotations").stdout)[0]["detections"][0]


def test_a_folder_is_walked_in_order_past_a_bad_file(run, library):
    Path("photos/a/broken.jpg").write_bytes(SAMPLE.read_bytes()[:3000])
    result = run("detect", "photos", "missing.jpg", "--format", "jsonl")
    assert result.exit_code == 1 and [record["image"] for record in records(result.stdout)] == library
    assert "photos/a/broken.jpg: " in result.stderr and "missing.jpg: No such file" in result.stderr


def test_paths_from_stdin(run, library):
    result = run("detect", "-", "--format", "jsonl", "--draw", "out", input="\ufeff" + "\r\n\r\n".join(library[::-1]))
    assert [record["image"] for record in records(result.stdout)] == library[::-1] and len(files_in("out")) == 5


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--threshold", "2"],
        ["--min-size", "5pc"],
        ["--min-size", "0"],
        ["--max-size", "9"],
        ["--format", "xml"],
        ["--resume"],
    ],
)
def test_wrong_usage_exits_2(run, words):
    assert run("detect", *([SAMPLE] if words else []), *words).exit_code == 2


def test_min_size_as_a_percentage(run):
    share, pixels, default = (
        run("detect", SAMPLE, "--format", "jsonl", "--min-size", size) for size in ("12.5%", 64, 24)
    )
    assert share.stdout == pixels.stdout != default.stdout and share.exit_code == 0


def test_no_face_exits_0_and_a_broken_model_1(run, library):
    assert run("detect", "photos/blank.png").exit_code == 0
    result = run("detect", SAMPLE, "--model", "photos/notes.txt")
    assert result.exit_code == 1 and "notes.txt: it is not a model file" in result.stderr


def test_names_stay_text(run):
    for name in ("=1+1.jpg", 'a,"b".jpg', "\x1b[31m.jpg"):
        shutil.copy(SAMPLE, name)
    rows = csv.DictReader(io.StringIO(run("detect", "=1+1.jpg", 'a,"b".jpg', "--format", "csv").stdout))
    assert [row["image"] for row in rows] == ["./=1+1.jpg", 'a,"b".jpg']
    assert "\\x1b[31m.jpg" in run("detect", "\x1b[31m.jpg").stdout


@pytest.mark.parametrize("name", ["found.json", "found.csv"])
def test_results_can_be_read_as_labels(run, library, name):
    assert run("detect", "photos", "--output", name).exit_code == 0
    assert [len(photo.boxes) for photo in facesweep.read_labels(name).photos] == [0, 1, 1, 1, 1]
    assert run("detect", "photos", "--output", name).exit_code == 2


def test_pictures_keep_the_folder_structure(run, library):
    for again in ([], ["--overwrite"]):  # our own outputs are not taken as inputs
        words = "--draw", "photos/drawn", "--crop", "crops", "--crop-size", 64, "--crop-margin", 0.3
        assert run("detect", "photos", *words, *again).exit_code == 0
        assert files_in("photos/drawn") == ["a/same.jpg", "a/same.png", "b/same.jpg", "blank.png", "top.pgm.jpg"]
    assert files_in("crops") == ["a/same.jpg_1.jpg", "a/same.png_1.png", "b/same.jpg_1.jpg", "top.pgm_1.jpg"]
    assert Image.open("crops/a/same.jpg_1.jpg").size == (64, 64) and facesweep.detect("crops/a/same.jpg_1.jpg")
    assert (np.asarray(Image.open("photos/drawn/a/same.png")) == (40, 220, 90)).all(2).sum() > 500


def test_nothing_of_the_users_is_overwritten(run, library):
    shutil.copy(SAMPLE, "same.jpg")
    shutil.copytree("photos/b", "photos/photos/b")
    before = {path: path.read_bytes() for path in Path().rglob("*.jpg")}
    assert run("detect", "photos", "--draw", "photos").exit_code == 2
    assert run("detect", "same.jpg", "--draw", ".", "--overwrite").exit_code == 1
    assert run("detect", "photos/a/same.jpg", "--draw", ".").exit_code == 1
    assert run("detect", "photos", "--draw", ".", "--overwrite").exit_code == 1
    assert run("detect", "same.jpg", "--output", "same.jpg", "--overwrite").exit_code == 2
    assert all(path.read_bytes() == data for path, data in before.items())


def test_resuming_from_any_cut(run, library):
    run("detect", "photos", "--output", "all.jsonl")
    whole = Path("all.jsonl").read_bytes()
    for length in (0, 4, 30, whole.index(b"\n"), whole.index(b"\n") + 1, len(whole) - 9, len(whole)):
        Path("part.jsonl").write_bytes(whole[:length])
        assert run("detect", "photos", "--output", "part.jsonl", "--resume").exit_code == 0
        assert Path("part.jsonl").read_bytes() == whole
    assert run("detect", "photos", "--output", "photos/notes.txt", "--format", "jsonl", "--resume").exit_code == 1
    assert Path("photos/notes.txt").read_text() == "not a photo"


@pytest.mark.slow
def test_resuming_after_a_kill(run):
    Path("many").mkdir()
    for number in range(900):
        Path(f"many/{number:03}.jpg").symlink_to(SAMPLE)
    with subprocess.Popen([*COMMAND, "detect", "many", "-o", "out.jsonl"]) as process:
        while process.poll() is None and not (
            Path("out.jsonl").exists() and Path("out.jsonl").read_text().count("\n") > 110
        ):
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.kill()
    lingering = psutil.wait_procs(workers, timeout=3)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in lingering)
    assert len(Path("out.jsonl").read_text().splitlines()) < 900
    run("detect", "many", "-o", "out.jsonl", "--resume")
    assert [r["image"] for r in records(Path("out.jsonl").read_text())] == [f"many/{n:03}.jpg" for n in range(900)]


def test_models_are_listed(run):
    listing = run("models").stdout
    assert all(name in listing for name in bundled_models()) and "haarcascade_smile" in listing


@pytest.mark.parametrize("name", [*bundled_models(), "haarcascade_smile"])
def test_inspect(run, name):
    result = run("inspect", name, "--output", "model.png")
    assert "Window:" in result.stdout and np.asarray(Image.open("model.png")).std() > 10


def test_classify(run, portrait):
    portrait.crop((167, 62, 283, 178)).save("face.png")
    portrait.crop((350, 100, 466, 216)).save("wall.png")
    result = run("classify", ".", "gone.png", "--format", "jsonl")
    assert result.exit_code == 1 and [record["score"] > 0.5 for record in records(result.stdout)] == [True, False]


def imported_by(*words):
    lines = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], *words], capture_output=True, text=True)
    assert lines.returncode == 0
    return {line.rpartition("|")[2].strip() for line in lines.stderr.splitlines()}


def test_the_list_of_commands_cuts_no_sentence_short(run):
    commands = run("--help").stdout.partition("Commands:")[2]
    assert "train" in commands and "..." not in commands


def test_help_and_detection_import_only_what_they_need():
    assert not {"numba", "numpy"} & (imported_by("--help") | imported_by("train", "--help"))
    imported_by("detect", str(SAMPLE))  # the first run may have to compile
    assert not {"cv2", "sklearn", "av", "scipy.linalg", "facesweep.training"} & imported_by("detect", str(SAMPLE))


@pytest.mark.slow
def test_an_installation_that_cannot_be_written_to_says_once_that_it_compiles(tmp_path):
    shutil.copytree(
        Path(facesweep.__file__).parent, tmp_path / "facesweep", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [path for path in tmp_path.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()  # unlike permissions, a file in the way stops root too
    settings = {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"} | settings
    first, second = (
        subprocess.run([*COMMAND, "detect", SAMPLE], env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stderr.count("Compiling") == 1 and "Compiling" not in second.stderr and first.stdout == second.stdout


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(facesweep.MissingExtraError, match=r'pip install "\.\[video\]"'):
        extras.require_extra("video")
