"""Detections in files: JSON lines as `facesweep detect` writes them, and COCO's results."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facesweep.boxes import to_xywh
from facesweep.data.labels import Labels
from facesweep.data.photo import Photo
from facesweep.data.readers.coco import corners_of
from facesweep.data.readers.entries import Corners, from_size, numbers, parse_json, read_text
from facesweep.data.readers.names import comparable, shared_length, split_named
from facesweep.errors import DataError
from facesweep.evaluation.matching import Scored
from facesweep.io.images import name_of

_Row = tuple[Corners, float, str]
_CLASS_KEYS = "class", "class_name", "label"


def _row(detection: dict[str, Any]) -> _Row:
    *box, score = numbers([detection[key] for key in ("x", "y", "width", "height", "score")])
    name = next((detection[key] for key in _CLASS_KEYS if detection.get(key) is not None), "")
    return from_size(*box), score, str(name)


def _cause(error: Exception) -> object:
    return f"{error} is missing" if isinstance(error, KeyError) else error


def _are_in_two_splits(*paths: Sequence[str]) -> bool:
    """By their parts from the end: train/images/1.jpg is never test/images/1.jpg."""
    return len({split_named(*parts[2:0:-1]) for parts in paths} - {""}) > 1


def _read_lines(path: Path, text: str, photos: Sequence[Photo]) -> dict[int, list[_Row]]:
    """An image is the labelled one whose path ends most like its own."""
    by_name = defaultdict(list)
    for number, photo in enumerate(photos):
        parts = comparable(Path(name_of(photo.source)).absolute())
        by_name[parts[-1]].append((number, parts[::-1]))
    rows: dict[int, list[_Row]] = {}
    for line_number, line in enumerate(text.split("\n"), 1):
        try:
            if not line.strip():
                continue
            record = json.loads(line)
            wanted = comparable(record["image"] or "")[::-1] or ("",)
            likeness = {
                number: shared_length(parts, wanted)
                for number, parts in by_name[wanted[0]]
                if not _are_in_two_splits(parts, wanted)
            }
            longest = max(likeness.values(), default=0)
            best = [number for number, length in likeness.items() if length == longest]
            if len(best) != 1:
                raise ValueError(f"'{record['image']}' {'could be several of' if best else 'is not in'} the labels")
            if best[0] in rows:
                raise ValueError(f"'{record['image']}' has an earlier line too")
            rows[best[0]] = list(map(_row, record["detections"]))
        except json.JSONDecodeError, RecursionError:
            raise DataError(f"{path}, line {line_number}: expected a JSON object on each line") from None
        except (ValueError, TypeError, LookupError) as error:
            raise DataError(f"{path}, line {line_number}: {_cause(error)}") from None
    return rows


def require_coco_ids(labels: Labels) -> None:
    if any(photo.image_id is None for photo in labels.photos):
        raise DataError(f"{labels.name}: COCO's results name images by their ids, so they need labels in COCO's format")


def _read_coco_results(path: Path, text: str, labels: Labels) -> dict[int, list[_Row]]:
    results = parse_json(path, text)
    require_coco_ids(labels)
    places = {str(photo.image_id): number for number, photo in enumerate(labels.photos)}
    names, rows = {str(number): name for name, number in labels.category_ids.items()}, defaultdict(list)
    for number, result in enumerate(results, 1):
        try:
            image, category = str(result["image_id"]), str(result["category_id"])
            if image not in places:
                raise ValueError(f"no image in the labels has the id {image}")
            rows[places[image]].append(
                (corners_of(result), numbers([result["score"]])[0], names.get(category, category))
            )
        except (ValueError, TypeError, KeyError) as error:
            raise DataError(f"{path}, result {number}: {_cause(error)}") from None
    return rows


def read_detections(path: Path, labels: Labels) -> list[Scored]:
    """The detections of each of the labelled photos."""
    try:
        text = read_text(path)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None
    is_coco = re.match(r"\s*\[\s*[]{]", text) and '"detections"' not in text
    rows = _read_coco_results(path, text, labels) if is_coco else _read_lines(path, text, labels.photos)
    names = {name for found in rows.values() for _, _, name in found}
    if "" in names and len(names) > 1:
        raise DataError(f"{path}: some of its detections have a class, and some have none")

    def scored(found: list[_Row]) -> Scored:
        boxes, scores, classes = ([row[column] for row in found] for column in range(3))
        return Scored(np.reshape(boxes, (-1, 4)), np.array(scores), None if "" in names else np.array(classes, str))

    return [scored(rows.get(number, [])) for number in range(len(labels.photos))]


def coco_category_ids(labels: Labels) -> dict[str, int | str]:
    require_coco_ids(labels)
    for name in set(labels.class_names) - labels.category_ids.keys():
        raise DataError(f"{labels.name}: COCO's results name classes by their ids, and '{name}' has none")
    if labels.class_names:
        return labels.category_ids
    if len(labels.category_ids) > 1:
        raise DataError(f"{labels.name}: it has no boxes to tell the class by. Choose one with --class")
    return {"": next(iter(labels.category_ids.values()), 1)} | labels.category_ids


def as_coco_results(labels: Labels, detections: Sequence[Scored]) -> str:
    """What pycocotools' `loadRes` reads, with the ids of the labels' file."""
    ids, results = coco_category_ids(labels), []
    for photo, (boxes, scores, classes) in zip(labels.photos, detections, strict=True):
        names = [labels.label] * len(scores) if classes is None else classes.tolist()
        for box, score, name in zip(to_xywh(boxes).tolist(), scores.tolist(), names, strict=True):
            result = {"image_id": photo.image_id, "category_id": ids[name], "bbox": box, "score": score}
            results.append(json.dumps(result))
    return "[" + ",\n".join(results) + "]\n"
