"""COCO's JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from facesweep.data.readers.entries import (
    NO_POINT,
    Box,
    Corners,
    Keypoints,
    Statements,
    from_size,
    is_true,
    numbers,
    stated_size,
)
from facesweep.errors import DataError


def named_keypoints(values: Sequence[float], names: Sequence[str], step: int = 3) -> Keypoints:
    """From x, y and perhaps a visibility for each. One that is not labelled has a visibility of 0, or no place."""
    rows = [values[first : first + step] for first in range(0, len(values), step)]
    if len(values) % step or (names and rows and len(rows) != len(names)):
        raise ValueError(f"expected {step} numbers for each of {len(names) or 'the'} keypoints, not {len(values)}")
    points = [(x, y) if (rest[0] if rest else max(x, y)) > 0 else NO_POINT for x, y, *rest in rows]
    return tuple(zip(names or numbered_names(len(rows)), points, strict=False))


def numbered_names(count: int) -> list[str]:
    return [f"point_{number}" for number in range(count)]


def corners_of(annotation: dict[str, Any]) -> Corners:
    box = annotation.get("bbox")
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError("bbox should be x, y, width and height")
    return from_size(*numbers(box))


def _id_of(thing: dict[str, Any]) -> int | str:
    return thing["id"] if isinstance(thing["id"], int) else str(thing["id"])


def read_coco(path: Path, document: Any, statements: Statements) -> None:
    try:
        categories = {
            str(each["id"]): (str(each["name"]).strip(), list(map(str, each.get("keypoints") or [])))
            for each in document.get("categories", [])
        }
        statements.declared_classes |= {str(c["name"]).strip(): _id_of(c) for c in document.get("categories", [])}
        entries = {}
        for number, image in enumerate(document["images"], 1):
            if str(image["id"]) in entries:
                raise ValueError(f"two images have the id {image['id']}")
            entries[str(image["id"])] = entry = statements.add(
                f"{path}, image {number}", str(image["file_name"] or ""), path.parent
            )
            entry.stated_size = stated_size(image.get("width"), image.get("height"))
            entry.image_id, entry.hints = _id_of(image), (path.stem,)
        annotations = [dict(annotation) for annotation in document["annotations"]]
    except KeyError as error:
        raise DataError(f"{path}: it is not COCO JSON, as {error} is missing") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise DataError(f"{path}: it is not COCO, LabelMe or Label Studio JSON ({error})") from None
    for number, annotation in enumerate(annotations, 1):
        where, image = f"{path}, annotation {number}", str(annotation.get("image_id"))
        with statements.reading(where):
            if image not in entries:
                raise ValueError(f"no image has the id {image}")
            category = str(annotation.get("category_id", ""))
            label, names = categories.get(category, (category, []))
            is_crowd = is_true(annotation.get("iscrowd"))
            is_ignored = is_crowd or is_true(annotation.get("ignore"))
            keypoints = named_keypoints(numbers(annotation.get("keypoints") or []), names)
            entries[image].boxes.append(
                Box(where, corners_of(annotation), label, is_ignored, is_crowd=is_crowd, keypoints=keypoints)
            )
