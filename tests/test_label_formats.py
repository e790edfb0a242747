"""The labelling tools' own formats, keypoints, classes, and where the images are."""

import base64
import io

import numpy as np
import pytest
from label_samples import (
    BOX,
    CSV_HEADER,
    CVAT_BOX,
    RECTANGLE,
    WITH_KEYPOINTS,
    YOLO_ROW,
    coco,
    cvat,
    cvat_image,
    labelme,
    names_of,
    region,
    shape,
    table,
    task,
    voc,
    write,
    yolo,
)
from PIL import Image

from facesweep import DataError, read_labels


@pytest.mark.parametrize("start", ["annotations.xml", "."])
@pytest.mark.parametrize(
    "shapes",
    [
        CVAT_BOX + '<tag label="day"/>',
        '<polygon label="tile" points="80,50;100,30;120,70"/>',
        '<ellipse label="tile" cx="100" cy="50" rx="20" ry="20" rotation="30"/>',
        '<mask label="tile" rle="1, 2" left="80" top="30" width="40" height="40"/>',
        '<box label="tile" xtl="85.857864" ytl="35.857864" xbr="114.142136" ybr="64.142136" rotation="45"/>',
        '<polygon label="tile" points="80,30;90,30;90,70" group_id="2"/>'
        '<polygon label="tile" points="110,30;120,30;120,70" group_id="2"/>',
    ],
)
def test_cvat(tmp_path, start, shapes):
    write(tmp_path, {"images/a.png": None, "annotations.xml": cvat(cvat_image("a.png", shapes))})
    labels = read_labels(tmp_path / start)
    assert labels.photos[0].boxes.round(4).tolist() == [BOX] and labels.label == "tile" and not labels.skipped


def test_cvat_tracks(tmp_path):
    boxes = (CVAT_BOX.replace('label="tile"', f'frame="{n}" outside="{int(n == 2)}"') for n in range(3))
    frames = dict.fromkeys(f"images/frame_00000{n}.PNG" for n in range(3))
    write(tmp_path, frames | {"annotations.xml": cvat(f'<track id="0" label="tile">{"".join(boxes)}</track>')})
    assert names_of(read_labels(tmp_path, "tile")) == ["frame_000000", "frame_000001"]


def test_labelme(tmp_path):
    files = {
        "a.json": labelme("a.png"),
        "b.json": labelme("old name.png", shape("circle", [[100, 50], [112, 66]]), shape("line")),
        "c.json": labelme("..\\x\\c.png", shape("polygon", [[80, 30], [120, 50], [90, 70]]), shape(label="__ignore__")),
        "notes.json": {"year": 2024},
    }
    labels = read_labels(write(tmp_path, files | dict.fromkeys(["a.png", "b.png", "c.png", "unlabelled.png"])))
    assert names_of(labels) == ["a", "b", "c"] and labels.label == "tile" and len(labels.photos[2].ignored) == 1
    assert len(labels.skipped) == 1 and "b.json, shape 2: a line" in labels.skipped[0]
    with pytest.raises(DataError, match=r"a\.json: it is not JSON"):
        read_labels(write(tmp_path, {"a.json": ""}))


def test_labelme_with_the_image_inside(tmp_path):
    Image.new("L", (200, 100)).save(file := io.BytesIO(), "PNG")
    write(tmp_path, {"a.json": labelme("a.png", imageData=base64.b64encode(file.getvalue()).decode())})
    (photo,) = read_labels(tmp_path).photos
    assert photo.source == file.getvalue() and photo.boxes.tolist() == [BOX]


@pytest.mark.parametrize(
    "first",
    [
        task("/data/upload/3/0123abcd-a%20b.png"),
        task("/data/local-files/?d=set/images/a%20b.png"),
        task("s3://bucket/photos/a b.png?signature=1"),
        task("a b.png", region(RECTANGLE | {"x": 60, "rotation": 90})),
        task("a b.png", region({"points": [[40, 30], [60, 50], [50, 70]], "polygonlabels": ["tile"]})),
        task("a b.png", region({"x": 50, "y": 50, "radiusX": 10, "radiusY": 20, "ellipselabels": ["tile"]})),
        task("a b.png", region(), {"value": {"choices": ["day"]}}, {"type": "relation"}),
        task("a b.png", region(RECTANGLE | {"rectanglelabels": []}, id="r"), region({"labels": ["tile"]}, id="r")),
        {"image": "a b.png", "label": [RECTANGLE | {"original_width": 200, "original_height": 100}]},
    ],
)
def test_label_studio(tmp_path, first):
    unlabelled = {"data": {"image": "c.png"}, "annotations": [{"result": [], "was_cancelled": True}]}
    labels = read_labels(write(tmp_path, {"images/a b.png": None, "export.json": [first, unlabelled]}))
    assert names_of(labels) == ["a b"] and labels.label == "tile" and "task 2" in labels.skipped[0]


def test_two_uploads_of_one_name_are_not_one_image(tmp_path):
    write(tmp_path, {"a.png": None, "l.json": [task(f"/data/upload/1/{digit * 8}-a.png") for digit in "01"]})
    with pytest.raises(DataError, match=r"00000000-a\.png' is missing"):
        read_labels(tmp_path)


def test_other_files_in_a_download_are_passed_over(tmp_path):
    others = {
        "notes.json": {"categories": [{"id": 0, "name": "tile"}]},
        "runs/results.csv": "epoch,loss\n1,2",
        "runs/plot.png": None,
        "project.xml": "<project/>",
    }
    labels = read_labels(write(tmp_path, yolo("images/a.png") | others | {"classes.txt": "tile\n"}))
    assert names_of(labels) == ["a"] and labels.label == "tile"


@pytest.mark.parametrize("prefix", ["", "./", "data/", "/content/darknet/data/"])
def test_a_darknet_list_has_its_images_boxes(tmp_path, prefix):
    files = yolo("obj/a.png", "obj/b.png", "obj/c.png") | {"obj.names": "tile"}
    labels = read_labels(write(tmp_path, files | {"l.txt": f"{prefix}obj/a.png\r\n{prefix}obj/b.png\r\n"}) / "l.txt")
    assert names_of(labels) == ["a", "b"] and labels.label == "tile"


def test_captions_are_not_boxes(tmp_path):
    write(tmp_path, {"a.png": None, "a.txt": "2 cats on a wall", "bg.txt": "a.png"})
    assert [len(photo.boxes) for photo in read_labels(tmp_path / "bg.txt").photos] == [0]


@pytest.mark.parametrize(
    "files",
    [
        {f"Annotations/{f}/1.xml": voc(f"{f}/1.png") for f in "ab"},
        {f"Annotations/{f}/1.xml": voc("1.png") for f in "ab"},
        {f"Annotations/{n}/1.xml": voc("1.png", f"<folder>{f}</folder>") for n, f in enumerate("ab")},
    ],
)
def test_images_of_one_name_in_two_folders(tmp_path, files):
    labels = read_labels(write(tmp_path, files | {"JPEGImages/a/1.png": None, "JPEGImages/b/1.png": None}))
    assert names_of(labels) == ["1", "1"] and [photo.source.parent.name for photo in labels.photos] == ["a", "b"]
    with pytest.raises(DataError, match="could be"):
        read_labels(write(tmp_path, {"l.csv": table("1.png")}) / "l.csv")


def test_a_picture_of_the_same_name_in_the_working_folder_is_not_taken(tmp_path, monkeypatch):
    monkeypatch.chdir(
        write(tmp_path, {"set/Annotations/1.xml": voc("1.png"), "set/JPEGImages/1.png": None, "1.png": None})
    )
    assert read_labels("set").photos[0].source == tmp_path / "set/JPEGImages/1.png"


def test_images_in_a_sibling_folder(tmp_path):
    write(tmp_path, {"csv/l.csv": table("a.png"), "photos/a.png": None, "other set/a.png": None})
    assert read_labels(tmp_path / "csv/l.csv").photos[0].source == tmp_path / "photos/a.png"
    (tmp_path / "photos/a.png").unlink()
    with pytest.raises(DataError, match=r"missing.*--images"):
        read_labels(tmp_path / "csv/l.csv")


@pytest.mark.parametrize(
    "files",
    [
        {"l.csv": table("a.png"), "a.png": None},
        {"l.json": coco("C:\\old\\a.png")},
        {"a.xml": voc("a.png")},
        {"a.json": labelme("a.png")},
        {"a.txt": YOLO_ROW},
        {"labels/a.txt": YOLO_ROW},
    ],
)
def test_a_folder_of_images_can_be_named(tmp_path, files):
    images = write(tmp_path / "far/away", {"a.png": None})
    labels = read_labels(write(tmp_path / "set", files), images=images)
    assert names_of(labels) == ["a"] and labels.photos[0].source == images / "a.png"
    with pytest.raises(DataError, match="no such folder"):
        read_labels(tmp_path / "set", images=tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", f"{CSV_HEADER},class,r\xe9sum\xe9\na.png,80,30,120,70,tile,caf\xe9"),
        ("l.json", str(coco("a.png", note="caf\xe9")).replace("'", '"')),
        ("a.xml", voc("a.png", "<path>C:\\caf\xe9\\a.png</path>")),
        ("data.yaml", "# caf\xe9\nnames: [tile]"),
    ],
)
def test_bytes_that_are_not_utf8_matter_only_where_they_are_used(tmp_path, name, text):
    write(tmp_path, {"a.png": None, "a.txt": YOLO_ROW, name: text.encode("latin-1")})
    assert names_of(read_labels(tmp_path / name)) == ["a"]
    for changed in (text.replace("tile", "til\xe9").encode("latin-1"), text.encode("utf-16"))[
        : 1 + ("xml" not in name)
    ]:
        with pytest.raises(DataError, match="not UTF-8"):
            read_labels(write(tmp_path, {name: changed}) / name)


def test_xml_in_the_encoding_that_it_declares(tmp_path):
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>' + voc("a.png").replace("tile", "caf\xe9")
    assert read_labels(write(tmp_path, {"a.png": None, "a.xml": text.encode("latin-1")})).label == "caf\xe9"


@pytest.mark.parametrize("name", WITH_KEYPOINTS)
def test_keypoints(tmp_path, name):
    labels = read_labels(write(tmp_path, WITH_KEYPOINTS[name] | {"a.png": None}))
    (points,) = labels.photos[0].landmarks
    assert names_of(labels) == ["a"] and labels.label == "tile" and labels.landmark_names in (("eye",), ("eye", "nose"))
    assert np.allclose(points[0], [90, 40]) and np.isnan(points[1:]).all() and len(points) == len(labels.landmark_names)


def test_yolo_keypoints_with_no_names(tmp_path):
    files = {"a.png": None, "a.txt": f"{YOLO_ROW} .45 .4 2 .55 .4 2", "d.yaml": "kpt_shape: [2, 3]\nflip_idx: [1, 0]"}
    labels = read_labels(write(tmp_path, files))
    assert labels.landmark_names == ("point_0", "point_1") and labels.mirrored_landmarks == (1, 0)
    for settings in ("names: [tile]", "kpt_shape: [5, 3]"):
        with pytest.raises(DataError, match="kpt_shape"):
            read_labels(write(tmp_path, {"d.yaml": settings}))


@pytest.fixture
def vehicles(tmp_path):
    rows = [f"a.png,{n},0,50,50,{name},0" for n, name in enumerate(["Car", "Car", "car", "bus", "a=b,c"])]
    text = "\n".join([f"{CSV_HEADER},class,ignore", *rows, "a.png,9,9,20,20,bus,1", "a.png,9,9,30,30,,1"])
    return write(tmp_path, {"a.png": None, "l.csv": text.replace("a=b,c", '"a=b,c"')}) / "l.csv"


@pytest.mark.parametrize(
    ("choice", "classes", "ignored"),
    [
        (None, ["Car", "Car", "Car", "bus", "a=b,c"], ["bus", ""]),
        ("CAR", ["Car"] * 3, [""]),
        (["bus", "a=b,c"], ["bus", "a=b,c"], ["bus", ""]),
        ("vehicle=car, bus", ["vehicle"] * 4, ["vehicle", ""]),
        (["small=c*", "bus"], ["small"] * 3 + ["bus"], ["bus", ""]),
        ("thing=*", ["thing"] * 5, ["thing", ""]),
    ],
)
def test_choosing_and_merging_classes(vehicles, choice, classes, ignored):
    labels = read_labels(vehicles, choice)
    (photo,) = labels.photos
    assert photo.classes.tolist() == classes and len(photo.boxes) == len(classes)
    assert photo.ignored_classes.tolist() == ignored and sorted(labels.class_names) == sorted(set(classes))
    assert labels.label == (classes[0] if len(set(classes)) == 1 else "")


def test_classes_follow_their_boxes(vehicles):
    (photo,) = read_labels(vehicles).photos
    bus = photo.keeping(photo.classes != "Car").of_class("bus")
    assert bus.boxes.tolist() == [[3, 0, 50, 50]] and bus.ignored_classes.tolist() == ["bus", "", "", "", ""]
    assert len(photo.of_class("Car").ignored) == 1


@pytest.mark.parametrize(("choice", "cause"), [("van", "no class 'van', only Car"), (["a=car", "b=*"], "both")])
def test_a_wrong_choice_of_classes(vehicles, choice, cause):
    with pytest.raises(DataError, match=cause):
        read_labels(vehicles, choice)


def test_listed_classes_keep_their_spelling(tmp_path):
    rows = "\n".join(f"{number} .5 .5 .2 .4" for number in range(4))
    labels = read_labels(write(tmp_path, {"a.png": None, "a.txt": rows, "data.yaml": "names: [a, A, no, 01, unused]"}))
    assert labels.class_names == ("a", "A", "no", "01") == tuple(labels.photos[0].classes)
    assert read_labels(tmp_path, "A").photos[0].classes.tolist() == ["A"]


@pytest.mark.parametrize(("column", "classes"), [("cell_type", ("rbc", "wbc")), ("what", ())])
def test_a_class_column_of_another_name(tmp_path, column, classes):
    text = f"{CSV_HEADER},{column},by\na.png,80,30,120,70,wbc,me\na.png,1,1,9,9,rbc,me"
    write(tmp_path, {"a.png": None, "l.csv": text})
    assert names_of(read_labels(tmp_path, "wbc")) == ["a"] and read_labels(tmp_path).class_names == classes
    with pytest.raises(DataError, match=r"no class 'wcb'|which column"):
        read_labels(tmp_path, "wcb")
