"""CVAT's own XML, for images and for the frames of a video."""

import math
import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from facesweep.data.readers.entries import (
    NO_POINT,
    Box,
    Corners,
    Point,
    Statements,
    from_size,
    is_true,
    numbers,
    stated_size,
)
from facesweep.data.readers.names import as_split, folded
from facesweep.data.readers.shapes import Drawing, around_ellipse, around_points, around_turned, as_points


def _points(shape: Element) -> list[Point]:
    return as_points(re.split("[,;]", shape.get("points", "")))


def _corners(shape: Element) -> Corners | None:
    def values(*keys: str) -> list[float]:
        return numbers([shape.get(key) for key in keys])

    (degrees,) = numbers([shape.get("rotation") or 0])
    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        return around_turned((left, top, right, bottom), degrees, ((left + right) / 2, (top + bottom) / 2))
    if shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        return around_ellipse(x, y, across, down, math.radians(degrees))
    if shape.tag == "mask":
        return from_size(*values("left", "top", "width", "height"))
    return around_points(_points(shape)) if shape.tag == "polygon" else None


def _draw_skeleton(where: str, shape: Element, label: str, group: object, drawing: Drawing) -> None:
    keypoints = {
        point.get("label", ""): NO_POINT if is_true(point.get("outside")) else _points(point)[0]
        for point in shape.findall("points")
    }
    if drawing.has_group(group):
        for name, point in keypoints.items():
            drawing.add_keypoint(where, name, point, group)
    elif placed := [point for point in keypoints.values() if point is not NO_POINT]:
        drawing.add_box(Box(where, around_points(placed), label, keypoints=tuple(keypoints.items())))


def _draw(where: str, shape: Element, drawing: Drawing) -> None:
    label, group = shape.get("label", "").strip(), shape.get("group_id", "0").lstrip("0") or None
    if shape.tag == "skeleton":
        _draw_skeleton(where, shape, label, group, drawing)
    elif shape.tag == "points":
        points = _points(shape)
        for number, point in enumerate(points):
            drawing.add_keypoint(where, f"{label}_{number}" if len(points) > 1 else label, point, group)
    elif (corners := _corners(shape)) is not None:
        flags = {folded(each.get("name", "")): each.text for each in shape.findall("attribute")}
        is_crowd = is_true(flags.get("iscrowd") or flags.get("is_crowd"))
        is_ignored = is_crowd or is_true(flags.get("difficult")) or is_true(flags.get("ignore"))
        drawing.add_box(Box(where, corners, label, is_ignored, is_crowd=is_crowd), group, shape.tag != "box")
    elif shape.tag != "tag":
        drawing.skip(where, shape.tag)


def _frames(root: Element) -> list[Element]:
    """A video's tracks, as the images that an export for images would have."""
    shapes = defaultdict(list)
    for track in root.findall("track"):
        for shape in (shape for shape in track if shape.get("frame") and not is_true(shape.get("outside"))):
            shape.attrib = track.attrib | shape.attrib
            shapes[int(numbers([shape.get("frame")])[0]), track.get("subset", "")].append(shape)
    frames = []
    for (number, subset), drawn in sorted(shapes.items()):
        frames.append(Element("image", name=f"frame_{number:06}", subset=subset))
        frames[-1].extend(drawn)
    return frames


def read_cvat(path: Path, root: Element, statements: Statements) -> None:
    for label in root.iterfind("meta//labels/label"):
        statements.declared_classes.setdefault(label.findtext("name", "").strip())
    for number, image in enumerate([*root.findall("image"), *_frames(root)], 1):
        with statements.reading(where := f"{path}, image {number}"):
            entry, drawing = statements.add(where, image.attrib["name"], path.parent), Drawing(statements)
            entry.stated_size = stated_size(image.get("width"), image.get("height"))
            entry.split = as_split(image.get("subset", ""))
            entry.hints = (entry.split or path.stem,)
            for shape in sorted(image, key=lambda shape: shape.tag == "skeleton"):  # a skeleton may have a box
                _draw(where, shape, drawing)
            entry.boxes = drawing.finished()
