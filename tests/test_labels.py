import json
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import texture
from PIL import ExifTags, Image

import facesweep

CLEAN = (
    "image,x,y,width,height,ignore\nimages/a b.jpg,10,20,30.5,40,0\nimages/a b.jpg,100,10,20,20,1\nimages/c.jpg,,,,,\n"
)
BOX, IGNORED = [10, 20, 40.5, 60], [100, 10, 120, 30]


@pytest.fixture
def folder(tmp_path):
    """Two photos that show as 200×100; the first is stored on its side."""
    (tmp_path / "set/images").mkdir(parents=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("L", (100, 200)).save(tmp_path / "set/images/a b.jpg", exif=exif)
    Image.new("L", (200, 100)).save(tmp_path / "set/images/c.jpg")
    return tmp_path / "set"


def read(folder, files, start=None, **options):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return facesweep.read_labels(folder / (next(iter(files)) if start is None else start), **options)


def assert_read(labels, box=BOX, ignored=(IGNORED,)):
    first, second = labels.photos
    assert Path(first.source).name == "a b.jpg" and Path(second.source).name == "c.jpg" and not len(second.boxes)
    assert np.allclose(first.boxes, [box], atol=0.01) and first.ignored.tolist() == list(ignored)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace("30.5", "30,5"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace("30.5", '"30,5"').replace(",1", ", 1"),
        lambda text: text.replace("image,x,y,width,height", "File Name,LEFT,Top,W,Height (px)"),
        lambda text: "My labels, 2026\n\n" + text.replace("\n", "\n,,,,,\n\n"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace("images/", "images\\"),
        lambda text: text.replace("images/", "C:\\Users\\me\\set\\images\\"),
        lambda text: text.replace("images/", "").replace(".jpg", ".JPG"),
        lambda text: text + text,
        lambda text: (
            text.replace("x,y,width,height", "xmin,ymin,xmax,ymax")
            .replace("30.5,40", "40.5,60")
            .replace("20,20,1", "120,30,TRUE")
        ),
    ],
)
def test_csv_as_people_save_it(folder, change):
    assert_read(read(folder, {"labels.csv": change(CLEAN)}))


def test_csv_with_image_sizes_beside_corners(folder):
    text = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
    text += "a b.jpg,200,100,cat,10,20,40.5,60\nc.jpg,200,100,dog,1,1,9,9\n"
    assert_read(read(folder, {"labels.csv": text}, class_name="Cat"), ignored=[])
    with pytest.raises(facesweep.DataError, match=r"--class: cat \(1\), dog \(1\)"):
        facesweep.train(folder / "labels.csv", method="ferns")
    with pytest.raises(facesweep.DataError, match=r"line 2: .*EXIF"):
        read(folder, {"labels.csv": text.replace("200,100,cat", "100,200,cat")}, class_name="cat")


def test_paths_relative_to_the_working_folder(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert_read(read(folder, {"lists/labels.csv": CLEAN.replace("images/", "set/images/")}))


def test_accents_typed_on_another_system(folder):
    (folder / "images/c.jpg").rename(folder / "images/\u00e9.jpg")
    text = "image,x,y,w,h,class\nimages/e\u0301.jpg,1,1,9,9,caf\u00e9\nimages/\u00e9.jpg,20,1,9,9,Cafe\u0301\n"
    assert [len(photo.boxes) for photo in read(folder, {"labels.csv": text}).photos] == [2]


def test_coco(folder):
    images = [{"id": n, "file_name": name, "width": 200, "height": 100} for n, name in enumerate(["a b.jpg", "c.jpg"])]
    annotations = [
        {"image_id": 0, "category_id": 3, "bbox": [10, 20, 30.5, 40]},
        {"image_id": 0, "category_id": 3, "bbox": [100, 10, 20, 20], "iscrowd": 1},
    ]
    document = {"images": images, "annotations": annotations, "categories": [{"id": 3, "name": "cat"}]}
    labels = read(folder, {"annotations/train.json": "\ufeff" + json.dumps(document)})
    assert_read(labels)
    assert labels.label == "cat"


def test_pascal_voc(folder):
    def thing(box, difficult):
        corners = zip(("xmin", "ymin", "xmax", "ymax"), np.add(box, [1, 1, 0, 0]), strict=True)
        inner = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
        return f"<object><name>cat</name><difficult>{difficult}</difficult><bndbox>{inner}</bndbox></object>"

    things = thing(BOX, 0) + thing(IGNORED, 1)
    files = {
        "Annotations/a b.xml": f"<annotation><filename>old.jpg</filename>{things}</annotation>",
        "Annotations/c.xml": "<annotation><filename>c.jpg</filename></annotation>",
    }
    assert_read(read(folder, files, "Annotations"))
    assert_read(read(folder, files, "."))


def test_dlib(folder):
    boxes = (
        "<box top='20' left='10' width='30.5' height='40'/><box top='10' left='100' width='20' height='20' ignore='1'/>"
    )
    text = (
        f"<dataset><images><image file='images\\a b.jpg'>{boxes}</image><image file='images/c.jpg'/></images></dataset>"
    )
    assert_read(read(folder, {"set.xml": text}))


@pytest.mark.parametrize("start", [".", "labels", "images", "data.yaml"])
@pytest.mark.parametrize("row", ["1 0.12625 0.4 0.1525 0.4", "1 0.12625 0.4 0.1525 0.4 0.9", "1 .05 .2 .2025 .3 .1 .6"])
def test_yolo(folder, start, row):
    files = {"labels/a b.txt": f"{row}\r\n\r\n0 .5 .5 .1 .1\r\n", "data.yaml": "names: [dog, cat]"}
    assert_read(read(folder, files, start, class_name="cat"), ignored=[])


def test_wider(folder):
    text = (
        "a b.jpg\n3\n10 20 30.5 40 0 0 0 0 0 0 \n100 10 20 20 0 0 0 1 0 0 \n5 5 0 0 0 0 0 0 0 0\nc.jpg\n0\n" + "0 " * 10
    )
    labels = read(folder, {"wider_face_split/boxes.txt": text})
    assert_read(labels)
    assert len(labels.skipped) == 1 and "boxes.txt, line 5" in labels.skipped[0]


def test_fddb(folder):
    text = "images/a b\n1\n20 15.25 1.5707963 25.25 40  1\nimages/c\n0\n"
    assert_read(read(folder, {"FDDB-folds/fold-01.txt": text}), ignored=[])


def test_opencv_lists(folder):
    assert_read(read(folder, {"info.dat": "images/a b.jpg  1  10 20 30.5 40\r\n\r\nimages/c.jpg 0\r\n"}), ignored=[])
    background = read(folder, {"bg.txt": "# scenes\r\nimages/a b.jpg\r\n\r\nimages\\c.jpg\r\n"}).photos
    assert [len(photo.boxes) for photo in background] == [0, 0]


@pytest.mark.parametrize(("height", "width"), [(24, 24), (12, 48), (40, 20)])
def test_vec(tmp_path, random, height, width):
    samples = [texture(random, height, width) for _ in range(9)]
    data = struct.pack("<iihh", 9, height * width, 0, 0) + b"".join(b"\0" + s.astype("<i2").tobytes() for s in samples)
    (tmp_path / "a.vec").write_bytes(data)
    assert np.array_equal([photo.source for photo in facesweep.read_labels(tmp_path / "a.vec").photos], samples)
    (tmp_path / "a.vec").write_bytes(data[:-5])
    with pytest.raises(facesweep.DataError, match="cut short"):
        facesweep.read_labels(tmp_path / "a.vec")


def test_all_problems_are_named_at_once(folder):
    with pytest.raises(facesweep.DataError) as caught:
        read(
            folder,
            {"labels.csv": CLEAN + "other/c.jpg,1,2,3,4,0\nc.jpg,1,two,3,4,0\nc.jpg,1,2,3,,0\nc.jpg,1,2,3,5,4,0,9\n"},
        )
    for part in (
        "line 5: the image 'other/c.jpg' is missing",
        "line 6: 'two'",
        "line 7: a number",
        "line 8: the row has more",
    ):
        assert f"labels.csv, {part}" in str(caught.value)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "c.jpg,1,2,30,40,cat\n", "needs a header"),
        ("a.csv", "image,x,y,size\nc.jpg,1,2,30\n", "It has: image, x, y, size"),
        ("a.csv", "image;x;y;w;h\nc.jpg;1.234;2;30;40\n", "thousands or decimals"),
        ("a.csv", "image,x1,y1,x2,y2\n" + "c.jpg,50,50,20,20\n" * 5, "wrong way round"),
        ("a.txt", "c.jpg\n2\n1 2 30 40\n", "line 1: the count is 2"),
        ("a.dat", "c.jpg 2 1 2 30 40\n", "line 1: the count is 2"),
        ("a.json", "[1, 2]", "not COCO"),
        ("a.xml", "<dataset>", "cut short"),
        ("a.csv", "", "needs a header"),
    ],
)
def test_unclear_files_name_the_cause(folder, name, text, cause):
    with pytest.raises(facesweep.DataError, match=cause):
        read(folder, {name: text})
