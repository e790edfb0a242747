"""One reader for every label format, which it recognises by itself."""

import logging
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from facesweep.data.photo import Photo
from facesweep.data.readers.coco import read_coco
from facesweep.data.readers.entries import Box, Entry, Statements, read_text
from facesweep.data.readers.lists import read_list
from facesweep.data.readers.locating import ImageFinder, folded
from facesweep.data.readers.markup import read_markup
from facesweep.data.readers.table import is_table, read_table
from facesweep.data.readers.vec import read_vec
from facesweep.data.readers.yolo import read_yolo
from facesweep.errors import DataError
from facesweep.io.folders import IMAGE_SUFFIXES, walk
from facesweep.io.images import displayed_size
from facesweep.io.text import listed

log = logging.getLogger(__name__)
LARGEST_FILE = 1 << 30


@dataclass
class Labels:
    """Labelled photos of one class, for `train` and `evaluate`.

    Attributes:
        photos: Each with its boxes.
        label: The class of the boxes, if the file names one.
        skipped: Each odd box that was left out, with its place in the file.
    """

    photos: list[Photo]
    label: str = ""
    skipped: list[str] = field(default_factory=list)


def _read_file(path: Path, statements: Statements) -> None:
    if path.stat().st_size > LARGEST_FILE:
        raise DataError(f"{path}: it is larger than the limit of {LARGEST_FILE >> 30} GB for labels")
    suffix = path.suffix.lower()
    if suffix == ".xml":
        return read_markup(path, statements)
    if suffix in (".yaml", ".yml"):
        return read_yolo(path.parent, statements)
    if suffix in (".xlsx", ".xls", ".ods") or suffix in IMAGE_SUFFIXES:
        raise DataError(f"{path}: this is not a label file. Give a folder of images, or save a spreadsheet as CSV")
    text = read_text(path)
    if suffix == ".json" or text.lstrip().startswith("{"):
        return read_coco(path, text, statements)
    return (read_table if suffix in (".csv", ".tsv") or is_table(text) else read_list)(path, text, statements)


def _read_folder(folder: Path, statements: Statements) -> None:
    files = [path for path in walk(folder) if path.suffix.lower() not in IMAGE_SUFFIXES]
    markup = [path for path in files if path.suffix.lower() == ".xml"]
    whole = [path for path in files if path.suffix.lower() in (".csv", ".tsv", ".json", ".dat")]
    if markup:
        for path in markup:
            read_markup(path, statements)
    elif len(whole) > 1:
        raise DataError(f"{folder}: name one of its label files: {', '.join(map(str, whole[:5]))}")
    elif whole:
        _read_file(whole[0], statements)
    else:
        read_yolo(folder, statements)


def _choose_class(path: Path, entries: list[Entry], wanted: str | None) -> str:
    counts = Counter(box.label for entry in entries for box in entry.boxes if box.label or not box.is_ignored)
    choices = ", ".join(f"{name or '(unnamed)'} ({count})" for name, count in counts.most_common(30))
    if wanted is None:
        if len({folded(name) for name in counts}) > 1:
            raise DataError(f"{path}: choose one of its classes with --class: {choices}")
        return next(iter(counts), "")
    if folded(wanted) not in {folded(name) for name in counts} and any(counts):
        raise DataError(f"{path}: it has no class '{wanted}', only {choices}")
    return wanted if any(counts) else ""


def _check_stated_size(entry: Entry, image: Path, size: tuple[int, int]) -> None:
    stated = entry.stated_size
    if stated and all(stated) and max(abs(stated[0] - size[0]), abs(stated[1] - size[1])) > 1:
        cause = "without its EXIF rotation" if stated == size[::-1] else "before it was resized"
        raise ValueError(
            f"it gives {image.name} as {stated[0]:g}×{stated[1]:g}, and that image shows as {size[0]}×{size[1]}. "
            f"Was it labelled {cause}?"
        )


def _as_photo(image: Path, size: tuple[int, int], boxes: list[Box], skipped: list[str]) -> Photo:
    kept: dict[bool, dict[tuple[float, ...], None]] = {False: {}, True: {}}
    for box in boxes:
        left, top, right, bottom = corners = np.multiply(box.corners, size * 2 if box.is_relative else 1).tolist()
        if right <= left or bottom <= top:
            fault = "it has no area, or its corners are the wrong way round"
        elif box.is_ignored or (0 <= (left + right) / 2 <= size[0] and 0 <= (top + bottom) / 2 <= size[1]):
            kept[box.is_ignored][tuple(corners)] = None
            continue
        else:
            fault = f"it lies outside the {size[0]}×{size[1]} image"
            kept[True][tuple(corners)] = None
        skipped += [] if box.is_ignored else [f"{box.where}: {fault}"]
    return Photo(image, np.reshape(list(kept[False]), (-1, 4)), np.reshape(list(kept[True]), (-1, 4)))


def _check_against_images(path: Path, statements: Statements, class_name: str | None) -> Labels:
    labels, find = Labels([], _choose_class(path, statements.entries, class_name)), ImageFinder(path)
    located: dict[tuple[tuple[str, ...], Path], tuple[Path, tuple[int, int], list[Box]] | None] = {}
    images: dict[Path, tuple[Path, tuple[int, int], list[Box]]] = {}
    for entry in statements.entries:
        key = entry.names, entry.folder
        try:
            if key not in located:
                located[key] = None  # a missing image is reported once
                image = find(*key)
                located[key] = images.setdefault(image.resolve(), (image, displayed_size(image), []))
            if (known := located[key]) is not None:
                _check_stated_size(entry, *known[:2])
                known[2].extend(box for box in entry.boxes if folded(box.label) in ("", folded(labels.label)))
        except ValueError as error:
            statements.problems.append(f"{entry.where}: {error}")
    if statements.problems:
        raise DataError(listed("the labels cannot be used as they are:", statements.problems))
    labels.photos = [_as_photo(*image, labels.skipped) for image in images.values()]
    if len(labels.skipped) > max(2, sum(len(photo.boxes) for photo in labels.photos) / 4):
        raise DataError(
            listed("too many boxes are odd. Are the columns, or the EXIF rotation, misread?", labels.skipped)
        )
    return labels


def read_labels(path: str | os.PathLike[str], class_name: str | None = None) -> Labels:
    """Read CSV, COCO, Pascal VOC, YOLO, dlib, WIDER, FDDB, info.dat, bg.txt or .vec labels.

    Args:
        path: A file or a folder, whose format is recognised. A folder of images alone gives photos with no boxes.
        class_name: The class to keep, if there are several.

    Returns:
        The photos and their boxes. The images are checked, but not decoded.

    Raises:
        DataError: It names every missing image and bad row.

    Example:
        >>> labels = facesweep.read_labels(facesweep.sample_photo().parent)
        >>> [len(photo.boxes) for photo in labels.photos]
        [0]
    """
    path, statements = Path(path), Statements()
    try:
        if path.suffix.lower() == ".vec":
            samples = read_vec(path)
            whole = np.array([[0.0, 0, samples.shape[2], samples.shape[1]]])
            return Labels([Photo(sample, whole, is_crop=True) for sample in samples])
        (_read_folder if path.is_dir() else _read_file)(path, statements)
    except OSError as error:
        raise DataError(f"{error.filename or path}: {error.strerror}") from None
    if not statements.entries and not statements.problems:
        raise DataError(f"{path}: it names no images")
    return _check_against_images(path, statements, class_name)


def load_labels(labels: str | os.PathLike[str] | Labels, class_name: str | None = None) -> Labels:
    """Read labels, if they are not read yet, and log the boxes that were left out."""
    if not isinstance(labels, Labels):
        labels = read_labels(labels, class_name)
        if labels.skipped:
            log.warning(listed("Skipped these boxes:", labels.skipped))
    return labels
