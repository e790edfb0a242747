"""Writing detections as a table, JSON lines, CSV or COCO, one record at a time."""

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TextIO

from facesweep.detections import Detections
from facesweep.errors import OutputError
from facesweep.io.text import as_csv_path, printable

Record = dict[str, Any]
_DECIMALS = {"score": 6, "track": None}
_BOX = ("x", "y", "width", "height")


def as_record(image: str, detections: Detections, **place: float) -> Record:
    """`place` is a video frame's number and time."""
    rows = [
        {key: round(value, _DECIMALS.get(key, 1)) for key, value in found._asdict().items() if value is not None}
        for found in detections
    ]
    width, height = detections.image_size
    return {"image": image, **place, "width": width, "height": height, "detections": rows}


def write_table(records: Iterable[Record], columns: list[str], file: TextIO) -> None:
    for number, record in enumerate(records):
        if not number:
            print(*(f"{column:>7}" for column in columns), " image", file=file)
        for row in record["detections"] or [{}]:
            values = (row.get(key, record.get(key) if key in ("frame", "time") else None) for key in columns)
            cells = (
                f"{'-':>7}" if value is None else f"{value:7.{2 if key in ('score', 'time') else 0}f}"
                for key, value in zip(columns, values, strict=True)
            )
            print(*cells, "", printable(record["image"]), file=file, flush=True)


def write_jsonl(records: Iterable[Record], columns: list[str], file: TextIO) -> None:
    for record in records:
        file.write(json.dumps(record) + "\n")
        file.flush()


def write_csv(records: Iterable[Record], columns: list[str], file: TextIO) -> None:
    table = csv.DictWriter(file, ["image", *columns], extrasaction="ignore", lineterminator="\n")
    table.writeheader()
    for record in records:
        place: Record = {key: record[key] for key in ("frame", "time") if key in record}
        table.writerows({"image": as_csv_path(record["image"]), **place, **row} for row in record["detections"] or [{}])
        file.flush()


def write_coco(records: Iterable[Record], columns: list[str], file: TextIO, category: str = "object") -> None:
    # The two lists grow together, so one waits on disk.
    with tempfile.TemporaryFile("w+") as images:
        file.write(f'{{"categories": {json.dumps([{"id": 1, "name": category}])},\n"annotations": [')
        count = 0
        for number, record in enumerate(records, 1):
            facts = {key: value for key, value in record.items() if key not in ("image", "detections")}
            images.write("," * (number > 1) + "\n" + json.dumps({"id": number, "file_name": record["image"], **facts}))
            for row in record["detections"]:
                count += 1
                box = [row[key] for key in _BOX]
                entry = {"id": count, "image_id": number, "category_id": 1, "bbox": box, "iscrowd": 0}
                entry |= {"area": round(box[2] * box[3], 2)} | {k: v for k, v in row.items() if k not in _BOX}
                file.write("," * (count > 1) + "\n" + json.dumps(entry))
        file.write('],\n"images": [')
        images.seek(0)
        shutil.copyfileobj(images, file)
        file.write("]}\n")


WRITERS: dict[str, Callable[..., None]] = {
    "table": write_table,
    "jsonl": write_jsonl,
    "csv": write_csv,
    "coco": write_coco,
}


def prepare_to_resume(path: Path) -> set[str]:
    """The names that a JSON lines file has finished. What it had only begun, a line or a video, is cut off."""
    done: set[str] = set()
    whole = last_start = 0
    last_record: Record = {}
    with path.open("rb+") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n") and b'{"image"'.startswith(line[:8]):
                break
            try:
                record = json.loads(line)
                if record["image"] != last_record.get("image"):
                    last_start = whole
                done.add(record["image"])
                whole, last_record = whole + len(line), record
            except (ValueError, LookupError, TypeError):
                raise OutputError(f"{path}, line {number}: this is not a result, so the file is left alone") from None
        if "frame" in last_record:
            done.remove(last_record["image"])
            whole = last_start
        file.truncate(whole)
        if whole and file.seek(whole - 1) and file.read(1) != b"\n":
            file.write(b"\n")
    return done
