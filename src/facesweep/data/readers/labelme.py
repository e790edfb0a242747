"""LabelMe's JSON, a file for each image."""

import base64
import math
from pathlib import Path
from typing import Any

from facesweep.data.readers.entries import Box, Statements, stated_size
from facesweep.data.readers.markup import add_own_image
from facesweep.data.readers.shapes import Drawing, around_ellipse, around_points, as_points

_IGNORED, _BACKGROUND = "__ignore__", "_background_"


def _draw(where: str, shape: dict[str, Any], drawing: Drawing) -> None:
    kind, label, group = shape.get("shape_type") or "polygon", shape["label"].strip(), shape.get("group_id")
    points = as_points([value for point in shape["points"] for value in point])
    if kind == "point":
        drawing.add_keypoint(where, label, points[0], group)
    elif kind in ("line", "linestrip", "points"):
        drawing.skip(where, kind)
    elif label != _BACKGROUND:
        corners = around_points(points)
        if kind == "circle":  # its centre, and a point on it
            radius = math.dist(points[0], points[1])
            corners = around_ellipse(*points[0], radius, radius)
        flags = shape | (shape.get("flags") or {})
        is_ignored = label == _IGNORED or bool(flags.get("difficult") or flags.get("ignore"))
        drawing.add_box(Box(where, corners, "" if label == _IGNORED else label, is_ignored), group, kind == "polygon")


def read_labelme(path: Path, document: dict[str, Any], statements: Statements) -> None:
    with statements.reading(str(path)):
        entry, drawing = add_own_image(path, document.get("imagePath") or "", statements), Drawing(statements)
        entry.stated_size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
        for number, shape in enumerate(document["shapes"], 1):
            with statements.reading(where := f"{path}, shape {number}"):
                _draw(where, shape, drawing)
        entry.boxes = drawing.finished()
        if document.get("imageData"):
            try:
                statements.locate(entry)
            except ValueError:
                entry.image = base64.b64decode(document["imageData"])
