"""Several classes, crowds, COCO's figures and files, and what the report shows."""

import base64
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from label_samples import coco, write
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import facesweep
from facesweep.io.results import RESULT_FORMATS, Schema

CAT, DOG, OTHER_DOG, NOWHERE = [0, 0, 40, 40], [50, 0, 40, 40], [100, 0, 40, 40], [150, 50, 40, 40]


def write_found(*rows):
    keys = "x", "y", "width", "height", "score", "class"
    write(".", {"found.jsonl": {"image": "a.png", "detections": [dict(zip(keys, row, strict=False)) for row in rows]}})
    return "found.jsonl"


@pytest.fixture
def pets(run):
    """The cat is found. One dog is found, and the other is taken for a cat."""
    rows = [f"a.png,{x},0,40,40,{name}" for x, name in [(0, "<b>Cat"), (50, "dog"), (100, "dog")]]
    write(".", {"a.png": None, "pets.csv": "\n".join(["image,x,y,w,h,class", *rows])})
    write_found([*OTHER_DOG, 0.9, "<b>cat"], [*CAT, 0.8, "<b>cat"], [*DOG, 0.7, "dog"], [*NOWHERE, 0.6, "dog"])
    return "pets.csv"


def test_each_class_and_their_mean(pets, run):
    (figures,) = json.loads(run("evaluate", pets, "--detections", "found.jsonl", "--format", "json").stdout)
    precisions = {name: each["average_precision"] for name, each in figures["classes"].items()}
    assert precisions == {"<b>Cat": 0.5, "dog": 0.5} and figures["average_precision"] == 0.5
    assert figures["confusions"] == {"<b>Cat": {"<b>Cat": 1}, "dog": {"dog": 1, "<b>Cat": 1}, "": {"dog": 1}}
    assert re.search(r"of dog +0\.500", run("evaluate", pets, "--detections", "found.jsonl").stdout)


@pytest.mark.parametrize("is_read", [False, True])
def test_detections_are_chosen_and_merged_as_the_labels_are(pets, is_read):
    labels = facesweep.read_labels(pets) if is_read else pets
    dogs, merged = (facesweep.evaluate(labels, detections="found.jsonl", class_name=c) for c in ("dog", "pet=*"))
    assert (dogs.objects, dogs.average_precision, dogs.figures()["false_detections"], dogs.classes) == (2, 0.5, 1, {})
    assert (merged.objects, merged.average_precision) == (3, 1)


def test_classes_that_cannot_be_compared(pets, run):
    words = "evaluate", pets, "--detections", write_found([*DOG, 1])
    assert run(*words, "--class", "dog", "--class", "<b>cat").exit_code == 2
    assert "does not tell classes apart" in run(*words).stderr and run(*words, "--class", "dog").exit_code == 0
    assert (
        run("train", pets, "--class", "dog", "--class", "<b>cat", "--method", "hog", "--output", "m.npz").exit_code == 2
    )
    write_found([*DOG, 1, "0"], [*CAT, 1, "1"])
    assert "has the classes 0, 1, and the labels have none" in run(*words).stderr


def test_a_model_of_several_classes(pets, monkeypatch):
    boxes = np.array([[0.0, 0, 40, 40], [50, 0, 90, 40]])
    found = facesweep.Detections(boxes, np.array([0.9, 0.8]), (200, 100), classes=np.array(["<b>Cat", "dog"]))
    monkeypatch.setattr(facesweep.Detector, "run", lambda self, image, options: found)
    assert facesweep.evaluate(pets, "hog").average_precision == 0.75


def test_detections_keep_their_classes():
    plain = facesweep.Detections(np.array([[9.0, 20, 40, 40], [50, 20, 90, 40]]), np.array([0.9, 0.8]), (200, 100))
    found = replace(plain, classes=np.array(["cat", "dog"]))
    assert [each.class_name for each in found] == ["cat", "dog"] and found[1:].classes.tolist() == ["dog"]
    assert json.loads(json.dumps(found.to_dict()))["detections"][1]["class"] == "dog" and "dog" in repr(found)
    assert plain[0].class_name is None and "class" not in plain.to_dict()["detections"][0] and plain != found
    blank = np.zeros((100, 200), np.uint8)
    assert facesweep.draw(blank, found).tobytes() != facesweep.draw(blank, plain).tobytes()


def test_every_result_format_has_the_classes(run):
    boxes, names = np.array([[9.0, 20, 40, 40], [50, 20, 90, 40]]), ("=1+1", "Dog, brown")
    found = facesweep.Detections(boxes, np.array([0.9, 0.8]), (200, 100), classes=np.array(names[::-1]))
    records = [{"image": "a.png", **found.to_dict()}, {"image": "b.png", **found[:0].to_dict()}]
    write(".", {"a.png": None, "b.png": None})
    for layout in RESULT_FORMATS.values():
        with Path(f"r{layout.suffix}").open("w") as file:
            layout.write(records, Schema(class_names=names), file)
    assert [line.split()[-2] for line in Path("r.txt").read_text().splitlines()] == ["class", "brown", "=1+1", "-"]
    assert ",'=1+1\n" in Path("r.csv").read_text()
    for name in ("r.csv", "r.json"):
        assert [photo.classes.tolist() for photo in facesweep.read_labels(name).photos] == [["Dog, brown", "=1+1"], []]
        assert facesweep.evaluate(name, detections="r.jsonl").average_precision == 1


def test_a_crowd_forgives_the_detections_inside_it(run):
    labels = coco("a.png")
    labels["annotations"].append({"image_id": 0, "category_id": 1, "bbox": [0, 70, 100, 30], "iscrowd": 1})
    write(".", {"a.png": None, "l.json": labels})
    found = write_found([0, 75, 20, 20, 0.9], [30, 75, 20, 20, 0.8], [80, 30, 40, 40, 0.7], [0, 30, 100, 70, 0.6])
    evaluation = facesweep.evaluate("l.json", detections=found)
    assert evaluation.average_precision == 1 and evaluation.matches.false_positives.scores.tolist() == [0.6]


@pytest.mark.parametrize("seed", range(4))
def test_cocos_figures_and_results_are_those_of_pycocotools(run, seed):
    random, annotations, results = np.random.default_rng(seed), [], []
    ids, categories = random.permutation(40)[:6].tolist(), [7] if seed == 0 else [7, 2, 30]
    for image in ids:
        for _ in range(random.integers(0, 12)):
            is_crowd, place = random.random() < 0.15, random.integers(0, [150, 60]).tolist()
            box = [*place, *(random.integers(10, 30, 2) * (1 + 2 * is_crowd)).tolist()]
            thing = {"image_id": image, "category_id": int(random.choice(categories)), "bbox": box}
            annotations.append(thing | {"id": len(annotations) + 1, "area": box[2] * box[3], "iscrowd": int(is_crowd)})
            for _ in range(random.choice([0, 1, 3, 120], p=[0.1, 0.5, 0.35, 0.05])):
                guess = {"bbox": (box + random.integers(-3, 4, 4)).tolist(), "score": round(random.random(), 1)}
                results.append(thing | guess | ({"category_id": categories[0]} if random.random() < 0.2 else {}))
    labels = {
        "info": {},
        "images": [{"id": image, "file_name": f"{image}.png"} for image in ids],
        "categories": [{"id": number, "name": f"kind {number}"} for number in [*categories, 99]],
        "annotations": annotations,
    }
    write(".", {"l.json": labels, "theirs.json": results} | {f"{image}.png": None for image in ids})
    words = "--detections", "theirs.json", "--format", "json", "--coco-results", "ours.json"
    (figures,) = json.loads(run("evaluate", "l.json", *words).stdout)
    ours = [figures[f"coco_average_precision{suffix}"] for suffix in ("", "_50", "_75")]
    for name in ("theirs.json", "ours.json"):
        truth = COCO("l.json")
        scorer = COCOeval(truth, truth.loadRes(name), "bbox")
        scorer.evaluate(), scorer.accumulate(), scorer.summarize()
        assert ours == pytest.approx(scorer.stats[:3], abs=1e-12) and 0 < ours[0] < 1


def test_cocos_results_need_its_ids_and_replace_no_input(pets, run):
    assert "COCO's format" in run("evaluate", pets, "--detections", "found.jsonl", "--coco-results", "r.json").stderr
    write("set", {"a.png": None, "l.json": coco("a.png")})
    result = run("evaluate", "set", "--detections", write_found(), "--coco-results", "set/l.json", "--overwrite")
    assert "would overwrite an input" in result.stderr and not Path("r.json").exists()


def test_the_report(pets, run):
    write_found([*CAT, 0.9, "dog"], [70, 0, 40, 40, 0.8, "dog"], [*NOWHERE, 0.7, "dog"], [*OTHER_DOG, 0.6, "dog"])
    run("evaluate", pets, "--detections", "found.jsonl", "--iou", 0.6, "--report", "r.html")
    page = Path("r.html").read_text("utf-8")
    assert "<b>" not in page and "Labels: pets.csv" in page and "an IoU of 0.6 " in page
    assert "<td>32-48<td>3<td>0.333 (1 found)" in page
    assert "<tr><td>&lt;b&gt;Cat<td>·<td>1<td>·<tr><td>dog<td>·<td>1<td>1<tr><td>(background)<td>·<td>2<td>·" in page
    figures = re.findall(r'base64,([^"]*)"><figcaption>dog 0\.\d+, 40 px<br>([^<]*)', page)
    assert [caption for _, caption in figures] == ["IoU 1.00 with &lt;b&gt;Cat", "IoU 0.33 with dog", "on no object"]
    pictures = (np.asarray(Image.open(io.BytesIO(base64.b64decode(data))), int) for data, _ in figures[1:])
    assert [(picture[..., 2] - picture[..., 0] > 100).any() for picture in pictures] == [True, False]  # the true box
