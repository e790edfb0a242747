"""Boxes that the user gives in place of detection: `detect`'s JSON lines, or labels in any format."""

import filecmp
import hashlib
import json
import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from facesweep.boxes import sizes_of
from facesweep.data.labels import ALL_SPLITS, LabelledSet
from facesweep.data.readers.entries import from_size, numbers, read_text
from facesweep.data.readers.label_studio import NOT_LABELLED
from facesweep.data.readers.locating import ImageFinder
from facesweep.errors import DataError
from facesweep.io.text import listed
from facesweep.redaction.numbering import with_numbers
from facesweep.redaction.plan import ROW, Plan, as_rows

log = logging.getLogger(__name__)
_NO_FRAME = -1
_BETWEEN_RECORDS = re.compile(r"[\s\ufeff,\[\]]*")
_MENTION = np.dtype([("frame", int), ("size", float, 2)])


@dataclass
class FileBoxes:
    """What is said of one photo or video. It is packed, as a video has a line for every frame."""

    _mentions: bytearray = field(default_factory=bytearray)
    _rows: bytearray = field(default_factory=bytearray)

    def add(
        self, boxes: np.ndarray, frame: int = _NO_FRAME, size: Any = (0, 0), tracks: Any = 0, is_kept: Any = False
    ) -> FileBoxes:
        rows = as_rows(max(frame, 0), boxes, tracks)
        rows["is_kept"] = is_kept
        self._mentions += np.array([(frame, tuple(size))], _MENTION).tobytes()
        self._rows += rows.tobytes()
        return self

    def digest(self) -> str:
        return hashlib.sha256(self._mentions + self._rows).hexdigest()

    def _check_frames(self, frames: np.ndarray) -> None:
        mentions = np.frombuffer(self._mentions, _MENTION)
        if len(frames) > 1 and _NO_FRAME in mentions["frame"]:
            raise DataError(
                f'it has {len(frames):,} frames or pages, so its boxes need JSON lines that each give a "frame", '
                "as --save-boxes writes them"
            )
        named = mentions["frame"].clip(0)
        if named.max() >= len(frames):
            raise DataError(f"the boxes name its frame {named.max()}, and its last is {len(frames) - 1}")
        for missing in np.setdiff1d(np.arange(len(frames)), named)[:1]:
            raise DataError(f'the boxes have no line for its frame {missing}. Use "detections": [] to cover nothing')
        stated, shown = mentions["size"], frames["size"][named]
        for wrong in np.flatnonzero(((stated != 0) & (np.abs(stated - shown) > 1)).any(1))[:1]:
            sizes = (f"{width:g}×{height:g}" for width, height in (stated[wrong], shown[wrong]))
            raise DataError("the boxes are for a picture of {}, and it shows as {}".format(*sizes))

    def plan(self, frames: np.ndarray) -> Plan:
        self._check_frames(frames)
        rows = np.frombuffer(self._rows, ROW)
        rows = rows[np.argsort(rows["frame"], kind="stable")]
        # A box that was added as a copy of another has its number, and must not be kept along with it.
        _, pairs, counts = np.unique(rows[["frame", "number"]], return_inverse=True, return_counts=True)
        unused = rows["number"].max(initial=0) + 1
        rows["number"][counts[pairs] > 1] = 0
        plan = Plan(frames, with_numbers(rows, frames["time"], first=unused))
        boxes, sizes = plan.rows["box"], frames["size"][plan.rows["frame"]]
        # A followed face may leave the picture, and a panorama's may lie just beyond its edge.
        is_far = (np.maximum(boxes[:, :2] - sizes, -boxes[:, 2:]) > sizes_of(boxes)).any(1)
        for x, y, _, _ in () if plan.is_timed else boxes[is_far]:
            raise DataError(f"the box at {x:g}, {y:g} lies outside the picture")
        return plan


def _whole_number(value: object, key: str, absent: int) -> int:
    if value is None:
        return absent
    (number,) = numbers([value])
    if number < 0 or number != int(number):
        raise ValueError(f"'{key}' must be a whole number from 0, not {value}")
    return int(number)


def _box(detection: dict[str, Any]) -> tuple[float, ...]:
    x, y, width, height = numbers([detection[key] for key in ("x", "y", "width", "height")])
    if min(width, height) <= 0:
        raise ValueError(f"the box at {x:g}, {y:g} has no area")
    if min(x, y) >= 0 and max(x + width, y + height) < 1.5:
        raise ValueError("a box must be in pixels, not in shares of the picture")
    return from_size(x, y, width, height)


def _add_record(record: Any, named: dict[str, FileBoxes]) -> None:
    if not (isinstance(record["image"], str) and isinstance(detections := record["detections"], list)):
        raise TypeError
    faces = detections + record.get("kept", [])
    named[record["image"]].add(
        np.reshape(list(map(_box, faces)), (-1, 4)),
        _whole_number(record.get("frame"), "frame", _NO_FRAME),
        numbers([record.get("width") or 0, record.get("height") or 0]),
        [_whole_number(face.get("track"), "track", 0) for face in faces],
        np.arange(len(faces)) >= len(detections),
    )


def _read_records(path: Path, text: str) -> dict[str, FileBoxes]:
    """An editor may have spread them over several lines, or put them in a list."""
    named: dict[str, FileBoxes] = defaultdict(FileBoxes)
    decoder, end = json.JSONDecoder(), 0
    while (between := _BETWEEN_RECORDS.match(text, end)) and (start := between.end()) < len(text):
        try:
            record, end = decoder.raw_decode(text, start)
            _add_record(record, named)
            continue
        except json.JSONDecodeError as error:
            start, cause = error.pos, f"it is not JSON, or it is cut short ({error.msg})"
        except KeyError as error:
            cause = f"{error} is missing"
        except TypeError, RecursionError:
            cause = 'expected an "image" and a list of "detections", each with its "x", "y", "width" and "height"'
        except ValueError as error:
            cause = str(error)
        line = text.count("\n", 0, start) + 1
        raise DataError(f"{path}, line {line}: {cause}")
    return named


def _labelled(labelled: LabelledSet) -> Iterator[tuple[Path, FileBoxes]]:
    """Every split and class, and ignored regions too: those are faces that are hard to find."""
    (labels,) = labelled.read(ALL_SPLITS)
    if odd := [line for line in labels.skipped if not line.endswith(NOT_LABELLED)]:
        raise DataError(listed("these labels would not be covered. Mend or remove them:", odd))
    named = labelled.image_paths(ALL_SPLITS, only_labelled=True)
    for photo in labels.photos:
        if isinstance(photo.source, Path) and photo.source.resolve() in named:
            yield photo.source, FileBoxes().add(np.vstack([photo.boxes, photo.ignored]))


class BoxesFile:
    """The boxes of each photo or video that a file or a folder of labels names."""

    def __init__(self, path: Path, images: Path | None = None) -> None:
        self.path, self._unfound = path, dict[str, str]()
        self._by_name: dict[str, dict[Path, list[FileBoxes]]] = defaultdict(lambda: defaultdict(list))
        labelled = LabelledSet(path, "face=*", images)
        try:
            text = "" if path.is_dir() else read_text(path)
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}") from None
        is_ours = path.suffix.lower() == ".jsonl" or re.search(r'"detections"\s*:', text)
        for file, boxes in self._located(_read_records(path, text), images) if is_ours else _labelled(labelled):
            self._by_name[file.resolve().name][file.resolve()].append(boxes)
        if self._unfound:  # a slip in a line that was added by hand would leave its face uncovered
            log.warning(listed(f"{path}: these lines cover nothing:", list(self._unfound.values())))

    def _located(self, named: dict[str, FileBoxes], images: Path | None) -> Iterator[tuple[Path, FileBoxes]]:
        """Names are from the working folder, as they were written. Failing that, they are looked for as labels' are."""
        find = ImageFinder(self.path, images)
        for name, boxes in named.items():
            try:
                is_here = images is None and os.path.isfile(name)  # noqa: PTH113
                yield Path(name) if is_here else find((name,), self.path.parent), boxes
            except ValueError as error:
                self._unfound[Path(name.replace("\\", "/")).name] = str(error)

    def of(self, source: Path) -> FileBoxes:
        source, joined = source.resolve(), FileBoxes()
        namesakes = self._by_name.get(source.name, {})
        parts = namesakes.get(source, [])
        with suppress(OSError):  # a labelling tool's export holds copies of the photos
            parts = parts or [p for file, each in namesakes.items() if filecmp.cmp(file, source, False) for p in each]
        if not parts:
            hint = f"it names {next(iter(namesakes))}" if namesakes else self._unfound.get(source.name)
            raise DataError(f"{self.path} does not say what to cover in it" + f": {hint}" * bool(hint))
        for part in parts:
            joined._mentions += part._mentions
            joined._rows += part._rows
        return joined


def boxes_in_memory(boxes: Any) -> FileBoxes:
    """From `Detections`, or rows of left, top, right and bottom."""
    corners = np.asarray(getattr(boxes, "xyxy", boxes), float)
    corners = corners if corners.size else np.empty((0, 4))
    if corners.shape[1:] != (4,) or not math.isfinite(corners.sum()) or (sizes_of(corners) <= 0).any():
        raise ValueError("boxes must be Detections, or rows of left, top, right and bottom that each have an area")
    return FileBoxes().add(corners, size=getattr(boxes, "image_size", (0, 0)))
