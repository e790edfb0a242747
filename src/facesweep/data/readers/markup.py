"""The XML formats: Pascal VOC, a file for each image, and dlib's imglab and CVAT's, one file for all."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from facesweep.data.readers.cvat import read_cvat
from facesweep.data.readers.entries import (
    Box,
    Entry,
    Statements,
    check_file_size,
    from_size,
    is_true,
    numbers,
    stated_size,
)
from facesweep.data.readers.shapes import around_points, as_points
from facesweep.io.xml import parse_xml

_OTHER_ENCODING = re.compile(rb"""\xff\xfe|\xfe\xff|\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf-?8)""", re.IGNORECASE)


def add_own_image(path: Path, stated: str, statements: Statements) -> Entry:
    """The entry of a file that labels one image. Renaming leaves the stated name stale, so its own comes first."""
    name = Path(stated.strip().replace("\\", "/"))
    own = name.name if name.stem == path.stem else path.stem
    entry = statements.add(str(path), own, path.parent, name.name or path.stem)
    if name.stem == path.stem and name.parent.parts[:1] == ("..",):
        entry.names = (str(name), *entry.names)
    entry.hints = (str(name.parent),)
    return entry


def _voc_box(where: str, thing: Element) -> Box:
    if thing.find("bndbox") is None and thing.find("polygon") is not None:  # as the LabelMe web site writes it
        corners = around_points(as_points([pt.findtext(axis) for pt in thing.iterfind("polygon/pt") for axis in "xy"]))
    else:
        keys = "xmin", "ymin", "xmax", "ymax"
        left, top, right, bottom = numbers([thing.findtext(f"bndbox/{key}") for key in keys])
        corners = max(left - 1, 0), max(top - 1, 0), right, bottom  # VOC counts from 1 and includes both ends
    return Box(where, corners, thing.findtext("name", "").strip(), is_true(thing.findtext("difficult")))


def _read_voc(path: Path, root: Element, statements: Statements) -> None:
    entry = add_own_image(path, root.findtext("filename", ""), statements)
    entry.hints += (root.findtext("folder", ""), "JPEGImages")
    entry.stated_size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    for number, thing in enumerate(root.findall("object"), 1):
        if not is_true(thing.findtext("deleted")):
            entry.boxes.append(_voc_box(f"{path}, object {number}", thing))


def _read_dlib(path: Path, root: Element, statements: Statements) -> None:
    for number, image in enumerate(root.iter("image"), 1):
        entry = statements.add(f"{path}, image {number}", image.get("file", ""), path.parent)
        for box in image.findall("box"):
            with statements.reading(entry.where):
                corners = from_size(*numbers([box.get(key) for key in ("left", "top", "width", "height")]))
                label, is_ignored = box.findtext("label", "").strip(), is_true(box.get("ignore"))
                parts = [(p.get("name", ""), as_points([p.get("x"), p.get("y")])[0]) for p in box.findall("part")]
                entry.boxes.append(Box(entry.where, corners, label, is_ignored, keypoints=tuple(parts)))


READERS = {"annotation": _read_voc, "dataset": _read_dlib, "annotations": read_cvat}
"""By the root's tag."""


def read_markup(path: Path, statements: Statements) -> None:
    check_file_size(path)
    data = path.read_bytes()
    with statements.reading(str(path)):
        # Tools on Windows write the folder's name in the local code page, whatever the file declares.
        root = parse_xml(data if _OTHER_ENCODING.match(data) else data.decode(errors="replace").encode())
        if root.tag not in READERS:
            raise ValueError(f"<{root.tag}> is not Pascal VOC's <annotation>, dlib's <dataset> or CVAT's <annotations>")
        READERS[root.tag](path, root, statements)
