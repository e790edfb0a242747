"""Checking what label files state against the images, and making photos of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from facesweep.data.photo import Photo
from facesweep.data.readers.entries import NO_POINT, Box, Entry, Statements, check_text
from facesweep.errors import DataError
from facesweep.io.images import displayed_size, name_of
from facesweep.io.text import listed


@dataclass
class _Image:
    source: Path | bytes
    size: tuple[int, int]
    image_id: int | str | None
    boxes: list[Box] = field(default_factory=list)


def _check_stated_size(entry: Entry, image: _Image) -> None:
    stated, size = entry.stated_size, image.size
    if stated and all(stated) and max(abs(stated[0] - size[0]), abs(stated[1] - size[1])) > 1:
        cause = "without its EXIF rotation" if stated == size[::-1] else "before it was resized"
        raise ValueError(
            f"it gives {Path(name_of(image.source)).name} as {stated[0]:g}×{stated[1]:g}, "
            f"and that image shows as {size[0]}×{size[1]}. Was it labelled {cause}?"
        )


def _images(statements: Statements, classes: Mapping[str, str | None]) -> list[_Image]:
    """Each image once, with the boxes of the chosen classes."""
    located: dict[object, _Image | None] = {}
    images: dict[Path | bytes, _Image] = {}
    for entry in statements.entries:
        key = entry.names, entry.folder, entry.hints
        with statements.reading(entry.where):
            if key not in located:
                located[key] = None  # a missing image is reported once
                source = statements.locate(entry)
                identity = source.resolve() if isinstance(source, Path) else source
                located[key] = images.setdefault(identity, _Image(source, displayed_size(source), entry.image_id))
            if (image := located[key]) is not None:
                _check_stated_size(entry, image)
                for box in entry.boxes:
                    # An ignored region with no class is ignored for all.
                    if (label := classes[box.label] if box.label or not box.is_ignored else "") is not None:
                        check_text(label)
                        image.boxes.append(box._replace(label=label))
    return list(images.values())


def _as_photo(image: _Image, has_classes: bool, landmark_names: Sequence[str], skipped: list[str]) -> Photo:
    width, height = image.size
    objects: dict[object, Box] = {}  # a repeated box counts once
    ignored: dict[object, Box] = {}
    for box in image.boxes:
        across, down = image.size if box.is_relative else (1, 1)
        left, top, right, bottom = box.corners
        left, top, right, bottom = corners = left * across, top * down, right * across, bottom * down
        keypoints = tuple((name, (x * across, y * down)) for name, (x, y) in box.keypoints)
        box, key = box._replace(corners=corners, keypoints=keypoints), (corners, box.label)
        if right <= left or bottom <= top:
            fault = "it has no area, or its corners are the wrong way round"
        elif box.is_ignored or (0 <= (left + right) / 2 <= width and 0 <= (top + bottom) / 2 <= height):
            (ignored if box.is_ignored else objects).setdefault(key, box)
            continue
        else:
            fault = f"it lies outside the {width}×{height} image"
            ignored.setdefault(key, box)
        skipped += [] if box.is_ignored else [f"{box.where}: {fault}"]
    points = [
        [own.get(name, NO_POINT) for name in landmark_names]
        for own in (dict(box.keypoints) for box in objects.values())
    ]
    is_crowd = np.array([box.is_crowd for box in ignored.values()], bool)
    return Photo(
        image.source,
        np.reshape([box.corners for box in objects.values()], (-1, 4)),
        np.reshape([box.corners for box in ignored.values()], (-1, 4)),
        landmarks=np.reshape(points, (-1, len(landmark_names), 2)) if landmark_names else None,
        classes=np.array([box.label for box in objects.values()], str) if has_classes else None,
        ignored_classes=np.array([box.label for box in ignored.values()], str) if has_classes else None,
        is_crowd=is_crowd if is_crowd.any() else None,
        image_id=image.image_id,
    )


def checked_photos(
    statements: Statements, classes: Mapping[str, str | None], landmark_names: Sequence[str]
) -> tuple[list[Photo], list[str]]:
    """The photos, and a line about each thing that was left out."""
    images, skipped = _images(statements, classes), list[str]()
    with statements.reading("a keypoint"):
        for name in landmark_names:
            check_text(name)
    if statements.problems:
        raise DataError(listed("the labels cannot be used as they are:", statements.problems))
    photos = [_as_photo(image, any(classes.values()), landmark_names, skipped) for image in images]
    if len(skipped) > max(2, sum(len(photo.boxes) for photo in photos) / 4):
        raise DataError(listed("too many boxes are odd. Are the columns, or the EXIF rotation, misread?", skipped))
    return photos, [*skipped, *statements.skipped]
