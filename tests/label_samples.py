"""Small data sets in every format. Each image is 200×100 and has `BOX`."""

import json
from pathlib import Path

from PIL import Image

BOX = [80, 30, 120, 70]
YOLO_ROW = "0 0.5 0.5 0.2 0.4"
CSV_HEADER = "image,xmin,ymin,xmax,ymax"


def write(folder, files):
    """Text, bytes, JSON, or for None an image that is like no other in the folder."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("L", (200, 100), len(list(Path(folder).rglob("*"))) % 256).save(path)
        else:
            text = json.dumps(content) if isinstance(content, dict | list) else content
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(folder)


def names_of(labels):
    """The images' stems, once each is known to have the box."""
    assert all(photo.boxes.round(6).tolist() == [BOX] for photo in labels.photos)
    return [Path(photo.source).stem for photo in labels.photos]


def table(*images):
    return "\n".join([CSV_HEADER, *(f"{image},80,30,120,70" for image in images)])


def voc(image, more=""):
    box = "<bndbox><xmin>81</xmin><ymin>31</ymin><xmax>120</xmax><ymax>70</ymax></bndbox>"
    return f"<annotation>{more}<filename>{image}</filename><object><name>tile</name>{box}</object></annotation>"


def coco(*images, category=None, **annotation):
    return {
        "categories": [{"id": 1, "name": "tile", **(category or {})}],
        "images": [{"id": n, "file_name": name, "width": 200, "height": 100} for n, name in enumerate(images)],
        "annotations": [
            {"image_id": n, "category_id": 1, "bbox": [80, 30, 40, 40], **annotation} for n in range(len(images))
        ],
    }


CVAT_BOX = '<box label="tile" xtl="80" ytl="30" xbr="120" ybr="70"/>'


def cvat_image(name, shapes=CVAT_BOX, subset="default"):
    return f'<image name="{name}" subset="{subset}" width="200" height="100">{shapes}</image>'


def cvat(*images):
    return f"<annotations><version>1.1</version><meta/>{''.join(images)}</annotations>"


def shape(kind="rectangle", points=((120, 70), (80, 30)), label="tile", group=None):
    return {"label": label, "points": points, "shape_type": kind, "group_id": group, "flags": {}}


def labelme(image, *shapes, **more):
    return {"shapes": shapes or [shape()], "imagePath": image, "imageWidth": 200, "imageHeight": 100, **more}


RECTANGLE = {"x": 40, "y": 30, "width": 20, "height": 40, "rotation": 0, "rectanglelabels": ["tile"]}


def region(value=RECTANGLE, **more):
    return {"original_width": 200, "original_height": 100, "value": value, **more}


def task(address, *regions):
    return {"data": {"image": address}, "annotations": [{"result": regions or [region()], "was_cancelled": False}]}


def yolo(*images):
    """Images, and their text files in a parallel folder or else beside them."""
    files = {str(Path(name.replace("images/", "labels/")).with_suffix(".txt")): YOLO_ROW for name in images}
    return dict.fromkeys(images) | files


WITH_KEYPOINTS = {
    "csv": {"l.csv": f"{CSV_HEADER},class,eye_x,eye_y,nose_x,nose_y\na.png,80,30,120,70,tile,90,40,,"},
    "coco": {"l.json": coco("a.png", category={"keypoints": ["eye", "nose"]}, keypoints=[90, 40, 1, 0, 0, 0])},
    "yolo xyv": {
        "data.yaml": "train: .\nnames: {0: tile}\nkpt_shape: [2, 3]\nkpt_names: {0: [eye, nose]}\nflip_idx: [0, 1]",
        "a.txt": f"{YOLO_ROW} 0.45 0.4 2 0.5 0.5 0",
    },
    "yolo xy": {
        "a.txt": f"{YOLO_ROW} 0.45 0.4 0 0",
        "data.yaml": "names: [tile]\nkpt_shape: [2, 2]\nkpt_names: [eye, nose]",
    },
    "dlib": {
        "l.xml": "<dataset><images><image file='a.png'><box left='80' top='30' width='40' height='40'>"
        "<label>tile</label><part name='eye' x='90' y='40'/></box></image></images></dataset>"
    },
    "cvat points": {"l.xml": cvat(cvat_image("a.png", f'<points label="eye" points="90,40"/>{CVAT_BOX}'))},
    "cvat skeleton": {
        "l.xml": cvat(
            cvat_image(
                "a.png",
                '<skeleton label="pose" group_id="1"><points label="eye" outside="0" points="90,40"/>'
                '<points label="nose" outside="1" points="5,5"/></skeleton>'
                + CVAT_BOX.replace("/>", ' group_id="1"/>'),
            )
        )
    },
    "labelme": {"a.json": labelme("a.png", shape("point", [[90, 40]], "eye", 3), shape(group=3))},
    "label studio": {
        "l.json": [
            task(
                "/data/upload/1/0123abcd-a.png",
                region(id="r"),
                region({"x": 45, "y": 40, "width": 0.3, "keypointlabels": ["eye"]}, id="k", parentID="r"),
            )
        ]
    },
}
"""Labels for a.png, whose object has an eye at (90, 40), and no place for any nose."""
