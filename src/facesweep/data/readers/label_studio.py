"""Label Studio's exports JSON and JSON-MIN: a list of tasks, with coordinates in per cent."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from facesweep.data.readers.entries import Box, Corners, Entry, Point, Statements, from_size, numbers, stated_size
from facesweep.data.readers.locating import is_image
from facesweep.data.readers.shapes import Drawing, around_ellipse, around_points, around_turned, as_points

NOT_LABELLED = "it has not been labelled"
Region = dict[str, Any]


def is_label_studio(document: object) -> bool:
    tasks = document if isinstance(document, list) else [document]
    if not tasks or not isinstance(tasks[0], dict) or "images" in tasks[0]:
        return False
    return (
        "data" in tasks[0]
        or "annotation_id" in tasks[0]
        or "annotator" in tasks[0]
        or "original_width" in str(tasks[0])
    )


def _image_names(task: dict[str, Any]) -> tuple[str, ...]:
    """The path in the task's address, its file name, and that without the prefix that an upload is given."""
    data = task.get("data", task)
    for address in (urlsplit(value) for value in (data.get("image"), *data.values()) if isinstance(value, str)):
        name = parse_qs(address.query).get("d", [unquote(address.path)])[0].replace("\\", "/")
        if is_image(name):
            return tuple(dict.fromkeys([name, Path(name).name, re.sub("^[0-9a-f]{8}-", "", Path(name).name)]))
    raise ValueError("it names no image")


def _regions(task: dict[str, Any]) -> list[Region] | None:
    """None for a task that nobody has labelled, which is not known to be background."""
    if "data" not in task:  # JSON-MIN
        regions = [each for value in task.values() if isinstance(value, list) for each in value]
        regions = [each for each in regions if isinstance(each, dict) and "original_width" in each]
        return regions if regions or task.get("annotation_id") or task.get("annotator") else None
    done = [each for each in task.get("annotations") or task.get("completions") or [] if not each.get("was_cancelled")]
    if not done:
        return None
    best = max(reversed(done), key=lambda each: (bool(each.get("ground_truth")), str(each.get("updated_at") or "")))
    by_id: dict[object, Region] = {}  # a region's shape and its label may be results of their own
    for number, result in enumerate(best["result"]):
        by_id.setdefault(result.get("id") or number, {}).update(result | result.get("value", {}))
    return list(by_id.values())


def _corners(region: Region, size: Point) -> Corners:
    """As shares of the image."""
    if "points" in region:
        return around_points([(x / 100, y / 100) for x, y in as_points([v for p in region["points"] for v in p])])
    keys = ("radiusX", "radiusY") if "radiusX" in region else ("width", "height")
    *values, degrees = numbers([*(region[key] for key in ("x", "y", *keys)), region.get("rotation") or 0])
    if degrees and not all(size):
        raise ValueError("a turned region needs original_width and original_height")
    scale = (size if degrees else (1, 1)) * 2  # it is turned in pixels
    x, y, across, down = (value * side / 100 for value, side in zip(values, scale, strict=True))
    if "radiusX" in region:
        left, top, right, bottom = around_ellipse(x, y, across, down, math.radians(degrees))
    else:
        left, top, right, bottom = around_turned(from_size(x, y, across, down), degrees, (x, y))
    return left / scale[0], top / scale[1], right / scale[0], bottom / scale[1]


def _labels(region: Region) -> Iterator[str]:
    return (str(name).strip() for key, names in region.items() if key.endswith("labels") for name in names)


def _draw(where: str, region: Region, entry: Entry, drawing: Drawing) -> None:
    if "rle" in region:
        raise ValueError("a brush mask cannot be read. Label with rectangles or polygons")
    if "x" not in region and "points" not in region:  # a choice, a text or a relation
        return
    entry.stated_size = stated_size(region.get("original_width"), region.get("original_height"))
    if "x" in region and "height" not in region and "radiusX" not in region:
        x, y = numbers([region["x"], region["y"]])
        drawing.add_keypoint(where, next(_labels(region), "point"), (x / 100, y / 100), region.get("parentID"))
        return
    for label in list(_labels(region)) or [""]:
        drawing.add_box(Box(where, _corners(region, entry.stated_size), label, is_relative=True), region.get("id"))


def read_label_studio(path: Path, document: Any, statements: Statements) -> None:
    first, addresses = len(statements.entries), set()
    for number, task in enumerate(document if isinstance(document, list) else [document], 1):
        with statements.reading(where := f"{path}, task {number}"):
            names, regions = _image_names(task), _regions(task)
            addresses.add(names)
            if regions is None:
                statements.skipped.append(f"{where}: {NOT_LABELLED}")
                continue
            entry, drawing = statements.add(where, names[0], path.parent, *names[1:]), Drawing(statements)
            for region in regions:
                _draw(where, region, entry, drawing)
            entry.boxes = drawing.finished()
    uses = Counter(name for names in addresses for name in names)
    for entry in statements.entries[first:]:  # a shortened name must not stand for two images
        entry.names = (entry.names[0], *(name for name in entry.names[1:] if uses[name] == 1))
