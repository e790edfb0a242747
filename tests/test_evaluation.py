import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import FACE
from PIL import Image
from sklearn.metrics import roc_auc_score

import facesweep
from benchmarks import scorer
from facesweep.evaluation.measures import roc_area


def write_detections(path, rows_by_image):
    keys = "x", "y", "width", "height", "score"
    lines = (
        json.dumps({"image": name, "detections": [dict(zip(keys, row, strict=True)) for row in rows]})
        for name, rows in rows_by_image.items()
    )
    Path(path).write_text("\n".join(lines))
    return path


@pytest.fixture
def nine_faces(run):
    Image.new("L", (500, 100)).save("a.png")
    rows = [f"a.png,{50 * number},0,30,30,0" for number in range(9)]
    Path("labels.csv").write_text("\n".join(["image,x,y,width,height,ignore", *rows, "a.png,200,60,30,30,1"]))
    return "labels.csv"


def test_the_worked_rates(nine_faces):
    boxes = [[50 * number, 0, 30, 30, 0.9] for number in range(6)] + [[0, 60, 30, 30, 0.6], [200, 60, 30, 30, 0.99]]
    figures = facesweep.evaluate(nine_faces, detections=write_detections("d.jsonl", {"a.png": boxes})).figures()
    assert figures["detection_rate"] == 6 / 9 and figures["false_share_of_detections"] == 1 / 7
    assert figures["average_precision"] == pytest.approx(6 / 9) and figures["false_per_window"] is None


def test_a_second_box_on_an_object_is_false_and_fitting_forgives_a_convention(nine_faces):
    path = write_detections("d.jsonl", {"a.png": [[0, 0, 30, 30, 0.7], [1, 1, 30, 30, 0.8]]})
    assert facesweep.evaluate(nine_faces, detections=path).matches.false_positives.scores.tolist() == [0.7]
    write_detections(path, {"a.png": [[50 * number + 5, 12, 18, 18, 1] for number in range(9)]})
    assert [facesweep.evaluate(nine_faces, detections=path, fit=fit).average_precision for fit in (False, True)] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"image": "b.png", "detections": []}', "not in the labels"),
        ("[", "JSON"),
        ('{"image": "a.png"}', "'detections'"),
    ],
)
def test_bad_detections(nine_faces, text, cause):
    Path("d.jsonl").write_text("\n" + text)
    with pytest.raises(facesweep.DataError, match=f"d.jsonl, line 2: .*{cause}"):
        facesweep.evaluate(nine_faces, detections="d.jsonl")


def test_roc_area(random):
    right, wrong = random.integers(3, 12, 70), random.integers(0, 9, 90)
    assert roc_area(right, wrong) == pytest.approx(roc_auc_score(np.arange(160) < 70, np.r_[right, wrong]))


@pytest.mark.parametrize("fit", [False, True])
def test_it_agrees_with_the_reference_scorer(data, tmp_path, random, fit):
    labels, found = data / "wider_dev/labels.csv", {}
    for photo in facesweep.read_labels(labels).photos:
        boxes = np.vstack([photo.boxes, photo.boxes, photo.ignored])
        sizes = boxes[:, 2:] - boxes[:, :2]
        rows = np.hstack([boxes[:, :2] + sizes * random.normal(0.05, 0.12, sizes.shape), 1.1 * sizes])
        found[photo.source.name] = np.c_[rows, random.integers(0, 30, len(rows))].tolist()  # with many ties
    path = write_detections(tmp_path / "found.jsonl", found)
    theirs = scorer.score(scorer.read_labels(labels), {name: np.array(rows) for name, rows in found.items()}, fit=fit)
    ours = facesweep.evaluate(labels, detections=path, fit=fit).figures()
    assert ours["average_precision"] == pytest.approx(theirs["ap"], abs=1e-4)
    assert ours["found_at_false_detections"] == pytest.approx(theirs["recall_at_count"], abs=1e-4)


@pytest.mark.skipif(sys.platform == "win32", reason="a Windows file name cannot hold < or >")
def test_the_command_compares_models_and_reports_names_as_text(run):
    name = "<script>alert(1)&.jpg"
    shutil.copy(facesweep.sample_photo(), name)
    Path("labels.csv").write_text(f"image,xmin,ymin,xmax,ymax\n{name},{','.join(map(str, FACE))}\n{name},0,300,50,360")
    words = "evaluate", "labels.csv", "--model", "face", "--model", "viola-jones"
    first, second = json.loads(run(*words, "--format", "json").stdout)
    assert (first["name"], second["name"], first["detection_rate"], first["false_per_window"]) == (
        "face",
        "viola-jones",
        0.5,
        0,
    )
    for _ in range(2):
        assert "Average precision" in run(*words, "--report", "report.html", "--overwrite").stdout
    page = Path("report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;alert(1)&amp;.jpg" in page and "://" not in page
    assert page.count("<svg") == 5 and page.count("data:image/jpeg") == 2
    assert run(*words, "--report", "report.html").exit_code == 2
    assert run(*words, "--report", "labels.csv", "--overwrite").exit_code == 2
