"""Writing detections as a table, JSON lines, CSV or COCO, one record at a time."""

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from facesweep.io.text import as_csv_path, as_csv_text, printable

type Record = dict[str, Any]
"""A JSON line: "image", a video's "frame" and "time", and what `Detections.to_dict` gives, with any "crop"."""
_BOX = ("x", "y", "width", "height")
_CELL_WIDTH, _POINT_WIDTH = 7, 11
_COCO_HIDDEN, _COCO_VISIBLE = 1, 2


@dataclass(frozen=True)
class Schema:
    """What a job's records will hold, which a format may have to say before the first of them."""

    label: str = "object"
    landmark_names: tuple[str, ...] = ()
    has_angles: bool = False
    has_video: bool = False
    class_names: tuple[str, ...] = ()
    """Empty for a model of one class, whose detections have no "class"."""
    has_crops: bool = False

    @property
    def columns(self) -> list[str]:
        """Those of one number each."""
        return [*_BOX, "score", *["angle"] * self.has_angles, *["frame", "time", "track"] * self.has_video]


def _rows(record: Record) -> list[Record]:
    """A row for each detection, or an empty one, with its video frame."""
    frame = {key: record[key] for key in ("frame", "time") if key in record}
    return [frame | detection for detection in record["detections"] or [{}]]


def write_table(records: Iterable[Record], schema: Schema, file: TextIO) -> None:
    columns, names = schema.columns, schema.landmark_names
    classes = ["class"] * bool(schema.class_names)
    widths = [_CELL_WIDTH] * len(columns) + [max(_POINT_WIDTH, len(name)) for name in names]
    widths += [max(len(printable(name)) for name in (key, *schema.class_names)) for key in classes]

    crop_width = 0  # it grows with the names, as they are not known ahead

    def write_line(cells: list[str], crop: str, image: str) -> None:
        nonlocal crop_width
        crop_width = max(crop_width, len(crop := printable(crop)))
        crops = ["", crop.ljust(crop_width)] * schema.has_crops
        print(*map(str.rjust, cells, widths, strict=True), *crops, "", printable(image), file=file)

    for number, record in enumerate(records):
        if not number:
            crop_width = max(len(row.get("crop", "")) for row in _rows(record))
            write_line([*columns, *map(printable, names), *classes], "crop", "image")
        for row in _rows(record):
            cells = [f"{row[key]:.{2 if key in ('score', 'time') else 0}f}" if key in row else "-" for key in columns]
            points = [f"{x:.0f},{y:.0f}" for x, y in row.get("landmarks", [])] or ["-"] * len(names)
            cells += [*points, *(printable(row.get(key, "-")) for key in classes)]
            write_line(cells, row.get("crop", "-"), record["image"])
        file.flush()


def write_jsonl(records: Iterable[Record], schema: Schema, file: TextIO) -> None:
    for record in records:
        file.write(json.dumps(record) + "\n")
        file.flush()


def write_csv(records: Iterable[Record], schema: Schema, file: TextIO) -> None:
    coordinates = [f"{name}_{axis}" for name in schema.landmark_names for axis in "xy"]
    table = csv.writer(file, lineterminator="\n")
    classes = ["class"] * bool(schema.class_names)
    table.writerow(["image", *schema.columns, *map(as_csv_text, coordinates), *classes, *["crop"] * schema.has_crops])
    for record in records:
        for row in _rows(record):
            points = [value for point in row.get("landmarks", []) for value in point] or [None] * len(coordinates)
            names = [as_csv_text(row.get(key, "")) for key in classes]
            names += [as_csv_path(row.get("crop", ""))] * schema.has_crops
            table.writerow([as_csv_path(record["image"]), *map(row.get, schema.columns), *points, *names])
        file.flush()


def _coco_annotation(detection: Record, category_id: int, width: int, height: int) -> Record:
    box = [detection[key] for key in _BOX]
    annotation = {"category_id": category_id, "bbox": box, "iscrowd": 0, "area": round(box[2] * box[3], 2)}
    annotation |= {key: value for key, value in detection.items() if key not in (*_BOX, "landmarks", "class")}
    if "landmarks" in detection:
        keypoints = []
        for x, y in detection["landmarks"]:
            keypoints += [x, y, _COCO_VISIBLE if 0 <= x <= width and 0 <= y <= height else _COCO_HIDDEN]
        annotation |= {"keypoints": keypoints, "num_keypoints": len(detection["landmarks"])}
    return annotation


def write_coco(records: Iterable[Record], schema: Schema, file: TextIO) -> None:
    ids = {name: number for number, name in enumerate(schema.class_names or [schema.label], 1)}
    keypoints = {"keypoints": schema.landmark_names, "skeleton": []} if schema.landmark_names else {}
    categories = [{"id": number, "name": name, **keypoints} for name, number in ids.items()]
    # The two lists grow together, so one waits on disk.
    with tempfile.TemporaryFile("w+") as images:
        file.write(f'{{"categories": {json.dumps(categories)},\n"annotations": [')
        count = 0
        for number, record in enumerate(records, 1):
            facts = {key: value for key, value in record.items() if key not in ("image", "detections")}
            images.write("," * (number > 1) + "\n" + json.dumps({"id": number, "file_name": record["image"], **facts}))
            for detection in record["detections"]:
                count += 1
                category_id = ids[detection.get("class", schema.label)]
                annotation = _coco_annotation(detection, category_id, record["width"], record["height"])
                file.write("," * (count > 1) + "\n" + json.dumps({"id": count, "image_id": number, **annotation}))
        file.write('],\n"images": [')
        images.seek(0)
        shutil.copyfileobj(images, file)
        file.write("]}\n")


class ResultFormat(NamedTuple):
    write: Callable[[Iterable[Record], Schema, TextIO], None]
    suffix: str
    """An output with this suffix is in this format, unless another is asked for."""
    streams: bool = True
    """Whether what is written so far can be read, as long as it ends with a whole record."""


RESULT_FORMATS = {
    "table": ResultFormat(write_table, ".txt"),
    "jsonl": ResultFormat(write_jsonl, ".jsonl"),
    "csv": ResultFormat(write_csv, ".csv"),
    "coco": ResultFormat(write_coco, ".json", streams=False),
}
"""Where an output format is registered. The command's help reads this, so this module must not import NumPy."""


def default_format(output: Path | None) -> str:
    if output is None:
        return "table"
    return next((name for name, each in RESULT_FORMATS.items() if each.suffix == output.suffix.lower()), "jsonl")
