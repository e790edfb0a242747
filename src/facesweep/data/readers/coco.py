"""COCO's JSON."""

import json
from pathlib import Path

from facesweep.data.readers.entries import Box, Statements, from_size, is_true, numbers
from facesweep.errors import DataError


def read_coco(path: Path, text: str, statements: Statements) -> None:
    try:
        document = json.loads(text)
        names = {str(category["id"]): str(category["name"]) for category in document.get("categories", [])}
        entries = {}
        for number, image in enumerate(document["images"], 1):
            if str(image["id"]) in entries:
                raise ValueError(f"two images have the id {image['id']}")
            entries[str(image["id"])] = entry = statements.add(
                f"{path}, image {number}", str(image["file_name"]), path.parent
            )
            width, height = numbers([image.get("width") or 0, image.get("height") or 0])
            entry.stated_size = width, height
        annotations = [dict(annotation) for annotation in document["annotations"]]
    except KeyError as error:
        raise DataError(f"{path}: it is not COCO JSON, as {error} is missing") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(f"{path}: it is not COCO JSON ({error})") from None
    for number, annotation in enumerate(annotations, 1):
        where, image, box = f"{path}, annotation {number}", str(annotation.get("image_id")), annotation.get("bbox")
        try:
            if image not in entries:
                raise ValueError(f"no image has the id {image}")
            if not isinstance(box, list) or len(box) != 4:
                raise ValueError("bbox should be x, y, width and height")
            category = str(annotation.get("category_id", ""))
            is_ignored = is_true(annotation.get("iscrowd")) or is_true(annotation.get("ignore"))
            entries[image].boxes.append(Box(where, from_size(*numbers(box)), names.get(category, category), is_ignored))
        except ValueError as error:
            statements.problems.append(f"{where}: {error}")
