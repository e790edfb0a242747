"""The benchmarks' own arithmetic, and that they still run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from benchmarks import ROOT, convert, measures, scorer
from benchmarks.datasets import write_labels

POINTS = np.array([[20, 20], [40, 20], [30, 30], [22, 40], [38, 40]], float)


@pytest.fixture
def folder(tmp_path):
    """Two faces and an ignored box in one photo, and a photo with none."""
    (tmp_path / "images").mkdir()
    for name in ("a.png", "b.png"):
        Image.new("RGB", (300, 100)).save(tmp_path / "images" / name)
    boxes = np.array([[10.0, 10, 40, 40, 0], [100, 10, 40, 40, 0], [200, 10, 40, 40, 1]])
    write_labels(tmp_path, {"a.png": boxes, "b.png": boxes[:0]})
    (tmp_path / "landmarks.csv").write_text(f"header\nimages/a.png,{','.join(map(str, POINTS.flat))}")
    return tmp_path


def test_the_scorer_on_a_worked_example(folder):
    on_ignored, on_first, again, on_second = [200, 10, 40, 40], [10, 10, 40, 40], [11, 10, 40, 40], [100, 10, 40, 40]
    rows = np.column_stack([[on_ignored, on_first, again, on_second], [4, 3, 2, 1]])
    figures = scorer.score(scorer.read_labels(folder / "labels.csv"), {"a.png": rows, "b.png": rows[:0]})
    assert figures["ap"] == pytest.approx((1 + 2 / 3) / 2)
    assert figures["recall_at"] == {"0.01": 0.5, "0.1": 0.5, "0.5": 1}


def test_measures_on_a_worked_example(folder):
    def detect(bgr):
        points = POINTS + np.array([[0, 0], [0, 20], [0, 0], [0, 0], [0, 0]])
        return np.array([[10, 10, 40, 40, 1, *points.flat], [200, 10, 40, 40, 1, *points.flat]])

    assert measures.recall(detect, folder) == 0.5 and measures.false_positives_per_image(detect, folder) == 1
    assert measures.landmark_errors(detect, measures.marked_faces(folder)) == pytest.approx((1, 0.2, 45))
    assert measures.landmark_errors(lambda bgr: detect(bgr)[:, :5], measures.marked_faces(folder)).recall == 0


def test_converting_downloads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("fddb/2002/07/img_1.jpg", "fddb/2003/01/img_1.jpg", "wider/WIDER_val/images/0--Parade/a.jpg"):
        Path(name).parent.mkdir(parents=True)
        Image.new("RGB", (200, 100)).save(name)
    ellipses = "2002/07/img_1\n1\n30 20 1.5708 50 50 1\n2003/01/img_1\n1\n30 20 1.5708 10 50 1\n"
    boxes = "0--Parade/a.jpg\n2\n5 5 30 40 0 0 0 0 0 0\n90 5 9 9 0 0 0 0 0 0\n"
    downloads = {
        "fddb/FDDB-folds/FDDB-fold-01-ellipseList.txt": ellipses,
        "wider/wider_face_split/wider_face_val_bbx_gt.txt": boxes,
    }
    for name, text in downloads.items():
        Path(name).parent.mkdir()
        Path(name).write_text(text)
    result = CliRunner().invoke(
        convert.main, [*downloads, "--min-height", "24", "--output", "set"], catch_exceptions=False
    )
    labels = scorer.read_labels(Path("set/labels.csv"))
    assert result.exit_code == 0 and list(labels) == sorted(path.name for path in Path("set/images").iterdir())
    expected = [[30, 20, 40, 60, 0], [0, 20, 30, 60, 0], [5, 5, 30, 40, 0], [90, 5, 9, 9, 1]]
    assert np.vstack(list(labels.values())).tolist() == expected


def copy_first_photos(source, target, count):
    (table,) = source.glob("*.csv")
    header, *rows = table.read_text().splitlines()
    images = list(dict.fromkeys(row.split(",")[0] for row in rows))[:count]
    (target / "images").mkdir(parents=True)
    (target / table.name).write_text("\n".join([header, *(row for row in rows if row.split(",")[0] in images)]))
    for image in images:
        shutil.copy(source / image, target / image)


@pytest.mark.slow
def test_the_face_benchmarks_run_on_a_few_photos(data, tmp_path):
    for module in ("onnxruntime", "dlib", "matplotlib"):
        pytest.importorskip(module, reason="the benchmark extra is not installed")
    shutil.copytree(data / "peers", tmp_path / "peers")
    for name in ("fddb_dev", "wider_dev", "cmu_mit", "masked_dev", "no_faces_dev", "aflw_dev"):
        copy_first_photos(data / name, tmp_path / name, 3)
    (tmp_path / "wider_train").symlink_to(data / "wider_train")
    shutil.copy(data / "store_aisle.mp4", tmp_path)
    command = [sys.executable, "-m", "benchmarks", "faces", "speed", "detectors.default", "detectors.classic"]
    command += ["redaction.photos", "redaction.hardships", "redaction.video"]
    settings = {"FACESWEEP_DATA": str(tmp_path), "FACESWEEP_PATHS": "This processor"}
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | settings, text=True)
    rows = {line.split("|")[1].strip(): line.split("|")[2:-1] for line in output.splitlines() if line.startswith("|")}
    assert min(map(float, rows["Recall, fddb_dev"])) > 0.7 and {"Recall, faded", "wider_dev", "dlib"} < rows.keys()
    assert 0 < float(rows["store_aisle.mp4"][0]) < 1 and len(rows["faded"]) == 3
    assert "×" in rows["`face` on FDDB dev, to stock YuNet"][1]
