"""Splits are never mixed, and a photo that is held out is never trained on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import write_scenes
from label_samples import CSV_HEADER, coco, cvat, cvat_image, labelme, names_of, table, voc, write, yolo

from facesweep import DataError, Labels, Photo, evaluate, read_labels
from facesweep.data.for_training import training_labels

STEMS = {"train": "ab", "val": "c", "test": "d"}
PAIRS = [(split, stem) for split, stems in STEMS.items() for stem in stems]
ULTRALYTICS = yolo(*(f"images/{split}/{stem}.png" for split, stem in PAIRS)) | {"runs/detect/train/plot.png": None}
ROBOFLOW = yolo(*(f"{split.replace('val', 'valid')}/images/{stem}.png" for split, stem in PAIRS))
FLAT = {f"images/{stem}.png": None for _, stem in PAIRS}
IN_FOLDERS = {f"{split}/{stem}.png": None for split, stem in PAIRS}
LISTS = {f"{split}.txt": "\n".join(f"./images/{stem}.png" for stem in stems) for split, stems in STEMS.items()}
LISTED = yolo(*FLAT) | LISTS
KEYS = "train: images/train\nval: images/val\ntest: images/test\nnames: [tile]\n"
VOC = {f"Annotations/{stem}.xml": voc(f"{stem}.png") for _, stem in PAIRS} | FLAT
VOC_LISTS = {f"ImageSets/Main/{split}.txt": "\r\n".join(stems) for split, stems in STEMS.items()}
LAYOUTS = {
    "ultralytics": ("data.yaml", ULTRALYTICS | {"data.yaml": KEYS}),
    "its folder": (".", ULTRALYTICS | {"data.yaml": KEYS}),
    "its folder with no yaml": (".", ULTRALYTICS),
    "its labels folder": ("labels", ULTRALYTICS),
    "a yaml elsewhere": ("settings/d.yaml", ULTRALYTICS | {"settings/d.yaml": f"path: ..\n{KEYS}"}),
    "another machine's root": ("d.yml", ULTRALYTICS | {"d.yml": f"path: ../datasets/tiles\n{KEYS}"}),
    "another machine's paths": ("d.yaml", ULTRALYTICS | {"d.yaml": KEYS.replace("images/", "C:\\set\\images\\")}),
    "a yaml of lists": ("d.yaml", LISTED | {"d.yaml": "train: [train.txt]\nval: val.txt\ntest: test.txt"}),
    "darknet": ("o.data", LISTED | {"o.data": "train = data/train.txt\nvalid = data/val.txt\ntest = data/test.txt"}),
    "darknet's folder": (".", LISTED),
    "roboflow": (
        "data.yaml",
        ROBOFLOW | {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images"},
    ),
    "roboflow's coco": (
        ".",
        IN_FOLDERS | {f"{s}/_annotations.coco.json": coco(*(f"{n}.png" for n in ns)) for s, ns in STEMS.items()},
    ),
    "roboflow's voc": (".", IN_FOLDERS | {f"{split}/{stem}.xml": voc(f"{stem}.png") for split, stem in PAIRS}),
    "coco": (
        ".",
        FLAT
        | {f"annotations/instances_{s}2017.json": coco(*(f"{n}.png" for n in ns)) for s, ns in STEMS.items()}
        | {"annotations/captions_train2017.json": coco()},
    ),
    "voc": (".", VOC | VOC_LISTS | {"ImageSets/Main/trainval.txt": "a\nb\nc", "ImageSets/Main/cat_val.txt": "a -1"}),
    "voc's annotations": ("Annotations", VOC | VOC_LISTS),
    "labelme": (".", IN_FOLDERS | {f"{split}/{stem}.json": labelme(f"{stem}.png") for split, stem in PAIRS}),
    "cvat": ("l.xml", FLAT | {"l.xml": cvat(*(cvat_image(f"{n}.png", subset=s.title()) for s, n in PAIRS))}),
    "tables": (".", FLAT | {f"{s}_labels.csv": table(*(f"{n}.png" for n in ns)) for s, ns in STEMS.items()}),
    "one table": (".", IN_FOLDERS | {"l.csv": table(*IN_FOLDERS)}),
    "a column": (
        "l.csv",
        FLAT | {"l.csv": "\n".join([f"{CSV_HEADER},Split", *(f"{n}.png,80,30,120,70,{s.upper()}" for s, n in PAIRS)])},
    ),
}


def stems_of(parts):
    return [part and "".join(Path(photo.source).stem for photo in part.photos) for part in parts]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout(tmp_path, layout):
    start, files = LAYOUTS[layout]
    path = write(tmp_path / "set", files) / start
    with pytest.raises(DataError, match="--split or split=: train, val, test"):
        read_labels(path)
    for split, stems in (STEMS | {"Validation": "c", "all": "abcd"}).items():
        assert "".join(names_of(read_labels(path, split=split))) == stems
    assert stems_of(training_labels(path)) == ["ab", "c"]


def test_a_split_that_is_not_there(tmp_path):
    write(
        tmp_path, ULTRALYTICS | {"d.yaml": "train: images/train\nval: gone/val/images\ntest:", "l.csv": table("a.png")}
    )
    assert names_of(read_labels(tmp_path / "d.yaml", split="train")) == ["a", "b"]
    for name, split, cause in [
        ("d.yaml", "test", "only train, val"),
        ("d.yaml", "val", "missing"),
        ("l.csv", "val", "no"),
    ]:
        with pytest.raises(DataError, match=cause):
            read_labels(tmp_path / name, split=split)


def test_one_of_vocs_lists(tmp_path):
    write(tmp_path, VOC | VOC_LISTS | {"ImageSets/Main/tile_val.txt": "a  1\nc -1\n", "ImageSets/Main/odd.txt": "z"})
    assert names_of(read_labels(tmp_path / "ImageSets/Main/test.txt")) == ["d"]
    assert names_of(read_labels(tmp_path / "ImageSets/Main/tile_val.txt")) == ["a", "c"]
    with pytest.raises(DataError, match=r"odd\.txt, line 1: there is no z\.xml"):
        read_labels(tmp_path / "ImageSets/Main/odd.txt")


def test_folders_that_only_sound_like_splits(tmp_path):
    write(tmp_path, dict.fromkeys(["bus/a.png", "test_tube/b.png", "train/c.png", "train_station/d.png"]))
    assert stems_of([read_labels(tmp_path)]) == ["abcd"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("train: images\nval: images/val\ntest: images/test", ["ab", "c"]),
        ("train: images/train\nval: images/train", ["ab", None]),
        ("train: images/train\nval: images/test\ntest: images/test", ["ab", None]),
        ("train: images/train\ntest: gone/test", ["ab", None]),
    ],
)
def test_splits_that_overlap(tmp_path, keys, expected):
    assert stems_of(training_labels(write(tmp_path, ULTRALYTICS | {"d.yaml": keys}) / "d.yaml")) == expected


def test_the_test_split_is_not_touched(tmp_path):
    write(tmp_path, ULTRALYTICS | {"images/test/d.png": "damaged", "labels/test/d.txt": "7 damaged"})
    assert stems_of(training_labels(tmp_path)) == ["ab", "c"]
    with pytest.raises(DataError, match="only a test split"):
        training_labels(write(tmp_path, {"d.yaml": "test: images/val"}) / "d.yaml")


def test_a_class_that_the_validation_split_lacks(tmp_path):
    write(tmp_path, ULTRALYTICS | {"labels/train/a.txt": "1 .5 .5 .1 .1"})
    training, validation = training_labels(tmp_path, class_name="1")
    assert [len(photo.boxes) for photo in training.photos + validation.photos] == [1, 0, 0]


def photo_of(*classes):
    """Each has other pixels, so that none is taken for a copy."""
    pixels = np.random.default_rng(list("".join(classes).encode())).integers(0, 256, (9, 9), np.uint8)
    boxes = np.tile([0.0, 0, 8, 8], (len(classes), 1))
    return Photo(pixels, boxes, classes=np.array(classes) if all(classes) else None)


def test_a_class_that_only_the_validation_split_has_is_left_out(tmp_path, caplog):
    write(tmp_path, ULTRALYTICS | {"labels/val/c.txt": "0 .5 .5 .1 .1\n1 .2 .2 .1 .1"})
    training, validation = training_labels(tmp_path)
    assert training.class_names == ("0",) and validation.class_counts() == {"0": 1}
    assert "no objects to learn from" in caplog.text


@pytest.mark.parametrize(
    ("learned", "held_out", "calibrated_on"),
    [
        (("cat", "dog"), ("Cat", "dog", "bird"), ["cat", "dog"]),
        (("cat",), ("cat", "dog"), ["cat"]),
        (("cat",), ("kitten",), ["kitten"]),
        (("cat", "dog"), ("0", "1"), None),
        (("cat", "dog"), ("",), None),
    ],
)
def test_held_out_labels_get_the_classes_that_are_learned(learned, held_out, calibrated_on):
    labels, checked = Labels([photo_of(*learned)]), Labels([photo_of(*held_out)])
    if calibrated_on is None:
        with pytest.raises(DataError, match="none of the classes that are learned: cat, dog"):
            training_labels(labels, held_out=checked)
    else:
        assert training_labels(labels, held_out=checked)[1].photos[0].classes.tolist() == calibrated_on


def test_objects_are_set_aside_if_the_validation_split_has_none(run):
    write_scenes(Path("set/train"), 8)
    write_scenes(Path("set/valid"), 3, seed=1).write_text(f"{CSV_HEADER}\n0.png,,,,\n1.png,,,,")
    result = run("train", "set", "--size", 4, "--threads", 1, "--output", "m.npz")
    assert "14 objects in 7 images; 3 images are held out" in result.stderr and "too few" not in result.stderr


def test_held_out_photos_and_their_copies_are_left_out(tmp_path):
    write(tmp_path, FLAT | {"all.csv": table(*FLAT), "some.csv": table("./images/../images/a.png", "copy.png")})
    shutil.copy(tmp_path / "images/b.png", tmp_path / "copy.png")
    assert stems_of(training_labels(tmp_path / "all.csv", held_out=tmp_path / "some.csv")) == ["cd", "acopy"]
    with pytest.raises(DataError, match="nothing left"):
        training_labels(tmp_path / "all.csv", held_out=tmp_path / "all.csv")
    arrays = [Photo(np.full((9, 9), value, np.uint8)) for value in (1, 2, 2)]
    assert training_labels(Labels(arrays[:2]), held_out=Labels(arrays[2:]))[0].photos == arrays[:1]


def test_a_list_of_negatives_has_no_objects(tmp_path):
    write(tmp_path, LISTED)
    training, _ = training_labels(tmp_path / "train.txt", negatives=tmp_path / "val.txt")
    assert [len(photo.boxes) for photo in training.photos] == [1, 1, 0]


def test_detections_of_another_split_are_refused(tmp_path):
    found = {"found.jsonl": {"image": "train/images/1.png", "detections": []}}
    write(tmp_path, yolo("train/images/1.png", "test/images/1.png") | found)
    assert evaluate(tmp_path, detections=tmp_path / "found.jsonl", split="train").objects == 1
    with pytest.raises(DataError, match="is not in the labels"):
        evaluate(tmp_path, detections=tmp_path / "found.jsonl")


def test_the_commands_each_take_their_own_split(run):
    for seed, (split, count) in enumerate({"train": 8, "valid": 3, "test": 2}.items()):
        write_scenes(Path("set", split), count, seed)
    result = run("train", "set", "--size", 4, "--threads", 1, "--output", "m.npz")
    assert "16 objects in 8 images; 3 images are held out" in result.stderr
    for words, images in [((), 2), (("--split", "val"), 3)]:
        (figures,) = json.loads(run("evaluate", "set", "--model", "m.npz", "--format", "json", *words).stdout)
        assert figures["images"] == images
