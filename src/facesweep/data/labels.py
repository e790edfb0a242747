"""One reader for every label format, which it recognises by itself."""

import logging
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from facesweep.data.checking import checked_photos
from facesweep.data.classes import ClassChoice, as_choices, choose_classes, with_counts
from facesweep.data.photo import Photo
from facesweep.data.readers.entries import Request, Statements
from facesweep.data.readers.layouts import find_splits
from facesweep.data.readers.locating import ImageFinder
from facesweep.data.readers.names import TEST, TRAIN, VALIDATION, as_split
from facesweep.data.readers.vec import read_vec
from facesweep.errors import DataError, SeveralClassesError
from facesweep.io.text import listed

log = logging.getLogger(__name__)
ALL_SPLITS = "all"
type Folder = str | os.PathLike[str] | None


@dataclass
class Labels:
    """Labelled photos, for `train` and `evaluate`.

    Attributes:
        photos: Each with its boxes.
        label: The class of the boxes, if they have one and the same.
        skipped: Each odd box or other shape that was left out, with its place in the file.
        class_names: The classes that have boxes or were asked for, spelt as labelled. By default, the photos'.
        landmark_names: What each point of `Photo.landmarks` is. A point that is not labelled is NaN.
        mirrored_landmarks: The index of the point that each becomes in a mirror, if the file says so.
        name: The file or folder, and the split.
        renamed: The class that each name in the file was read as, or None if it was not chosen.
        category_ids: Each class's id in a COCO file.
        files: The label files and the images that were read.
    """

    photos: list[Photo]
    label: str = ""
    skipped: list[str] = field(default_factory=list)
    class_names: tuple[str, ...] = ()
    landmark_names: tuple[str, ...] = ()
    mirrored_landmarks: tuple[int, ...] = ()
    name: str = ""
    renamed: dict[str, str | None] = field(default_factory=dict)
    category_ids: dict[str, int | str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        self.class_names = self.class_names or tuple(sorted(self.class_counts())) or (self.label,) * bool(self.label)
        if len(self.class_names) == 1:
            self.label = self.label or self.class_names[0]

    def class_counts(self) -> Counter[str]:
        return Counter(str(name) for photo in self.photos if photo.classes is not None for name in photo.classes)

    def require_one_class(self, reason: str) -> None:
        if len(self.class_names) > 1:
            counts = self.class_counts()
            raise SeveralClassesError(
                f"{self.name or 'the labels'}: {reason}. Merge them with --class 'NAME=*', or choose one of its "
                f"classes with --class: {with_counts({name: counts[name] for name in self.class_names})}"
            )


type LabelSource = str | os.PathLike[str] | Labels


class LabelledSet:
    """A file or folder of labels, whose splits are read only when they are asked for."""

    def __init__(
        self, path: str | os.PathLike[str], class_name: ClassChoice, images: Folder = None, is_background: bool = False
    ) -> None:
        self.path = Path(path)
        if images is not None and not Path(images).is_dir():
            raise DataError(f"{os.fspath(images)}: there is no such folder of images")
        with self._reading():
            finder = ImageFinder(self.path, None if images is None else Path(images))
        self._request = Request(finder, as_choices(class_name), is_background)
        self._is_vec = self.path.suffix.lower() == ".vec"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(f"{error.filename or self.path}: {error.strerror}") from None
        except RecursionError:
            raise DataError(f"{self.path}: it is nested too deeply to be labels") from None

    @cached_property
    def _readers(self) -> dict[str, Callable[[], Statements]]:
        with self._reading():
            return find_splits(self.path, self._request)

    @property
    def splits(self) -> list[str]:
        """Their names. Labels without splits have the one name ""."""
        names = [""] if self._is_vec else self._readers
        return list(dict.fromkeys([*(name for name in (TRAIN, VALIDATION, TEST) if name in names), *names]))

    def choose(self, split: str | None, defaults: Sequence[str] = ()) -> str:
        """The split that was asked for, or else the first of the defaults that there is, or the only one."""
        splits = self.splits
        if split is None:
            if name := next((name for name in defaults if name in splits), None):
                return name
            if len(splits) > 1:
                raise DataError(f"{self.path}: choose one of its splits with --split or split=: {', '.join(splits)}")
            return splits[0]
        name = as_split(split)
        if name == ALL_SPLITS and splits == [""]:
            return ""
        if name not in (*splits, ALL_SPLITS):
            others = f", only {', '.join(splits)}" if any(splits) else ", nor any other"
            raise DataError(f"{self.path}: it has no split '{split}'{others}")
        return name

    def _statements(self, split: str) -> Statements:
        with self._reading():
            first, *others = (self._readers[name]() for name in (self.splits if split == ALL_SPLITS else [split]))
        for other in others:
            first.entries, first.problems = first.entries + other.entries, first.problems + other.problems
            first.declared_classes |= other.declared_classes
            first.files = first.files + other.files
        return first

    def image_paths(self, split: str, only_labelled: bool = False) -> set[Path]:
        """Where a split's images are, as far as that can be told. They are not opened."""
        paths = set()
        with suppress(DataError):
            statements = self._statements(split)
            for entry in (each for each in statements.entries if not (only_labelled and each.is_only_listed)):
                with suppress(ValueError):
                    if isinstance(image := statements.locate(entry), Path):
                        paths.add(image.resolve())
        return paths

    def read(self, *splits: str) -> list[Labels]:
        """The labels of each split, with the same classes and landmarks. Only the first must have images."""
        if self._is_vec:
            with self._reading():
                samples = read_vec(self.path)
            whole = np.array([[0.0, 0, samples.shape[2], samples.shape[1]]])
            crops = Labels([Photo(sample, whole, is_crop=True) for sample in samples], name=str(self.path))
            return [_with_classes(crops, self._request.classes)]
        parts = [self._statements(split) for split in splits]
        names = [f"{self.path} ({split})" if split else str(self.path) for split in splits]
        if not parts[0].entries and not parts[0].problems:
            raise DataError(f"{names[0]}: it names no images")
        described, labels = self._described(parts), []
        for name, statements in zip(names, parts, strict=True):
            photos, skipped = checked_photos(statements, described.renamed, described.landmark_names)
            files = [self.path, *statements.files, *(each.source for each in photos if isinstance(each.source, Path))]
            labels.append(replace(described, photos=photos, skipped=skipped, name=name, files=files))
        return labels

    def _described(self, parts: Sequence[Statements]) -> Labels:
        """Labels with their classes and landmarks, and no photos yet."""
        boxes = [box for part in parts for entry in part.entries for box in entry.boxes]
        counts = Counter(box.label for box in boxes if box.label or not box.is_ignored)
        declared = {name: number for part in parts for name, number in part.declared_classes.items()}
        try:
            classes = choose_classes(self.path, counts, declared, self._request.classes)
        except DataError:
            for part in parts:  # a bad row may be why a class is missing
                if part.problems:
                    checked_photos(replace(part, entries=[]), {}, ())
            raise
        used = {classes[name] for name in counts} | set(classes.values() if self._request.classes else ())
        keypoints = [
            each for box in boxes if box.keypoints and classes.get(box.label) is not None for each in box.keypoints
        ]
        placed = any(not math.isnan(x) for _, (x, _) in keypoints)
        landmark_names = tuple(dict.fromkeys(name for name, _ in keypoints)) if placed else ()
        mirrored = [parts[0].mirrored_keypoints.get(name, "") for name in landmark_names]
        return Labels(
            [],
            class_names=tuple(name for name in dict.fromkeys(classes.values()) if name and name in used),
            landmark_names=landmark_names,
            mirrored_landmarks=tuple(map(landmark_names.index, mirrored)) if {*mirrored} <= {*landmark_names} else (),
            renamed=classes,
            category_ids={name: number for name, number in declared.items() if number is not None},
        )


def read_labels(
    path: str | os.PathLike[str], class_name: ClassChoice = None, *, split: str | None = None, images: Folder = None
) -> Labels:
    """Read CSV, COCO, Pascal VOC, YOLO, CVAT, LabelMe, Label Studio, dlib, WIDER, FDDB or OpenCV's labels.

    Args:
        path: A file or a folder, whose format is recognised. A folder of images alone gives photos with no boxes.
        class_name: The class to keep, or a list of them. `"vehicle=car,bus"` merges two. By default, all are kept.
        split: Such as `"train"`, `"val"` or `"test"`, which is needed if there are several. `"all"` joins them.
        images: The folder of the images, if they are not near the labels.

    Returns:
        The photos and their boxes. The images are checked, but not decoded.

    Raises:
        DataError: It names every missing image and bad row.

    Example:
        >>> labels = facesweep.read_labels(facesweep.sample_photo().parent)
        >>> [len(photo.boxes) for photo in labels.photos]
        [0]
    """
    labelled = LabelledSet(path, class_name, images)
    return labelled.read(labelled.choose(split))[0]


def log_skipped(labels: Labels) -> Labels:
    if labels.skipped:
        log.warning(listed("Skipped these labels:", labels.skipped))
    return labels


def _with_classes(labels: Labels, class_name: ClassChoice) -> Labels:
    """Labels that are read already, with only the chosen classes."""
    if not class_name:
        return labels
    if not labels.class_counts():  # then it only names them
        return replace(labels, label=labels.label or as_choices(class_name)[0].partition("=")[0])
    classes = choose_classes(
        labels.name or "the labels", labels.class_counts(), labels.class_names, as_choices(class_name)
    )
    before = labels.renamed or {name: name for name in classes}
    return replace(
        labels,
        photos=[photo.with_classes(classes) for photo in labels.photos],
        label="",
        class_names=tuple(dict.fromkeys(filter(None, classes.values()))),
        renamed={name: classes.get(old or "") for name, old in before.items()},
    )


def load_labels(
    labels: LabelSource,
    class_name: ClassChoice = None,
    split: str | None = None,
    images: Folder = None,
    default_splits: Sequence[str] = (TEST, VALIDATION),
    is_background: bool = False,
) -> Labels:
    """Read labels, if they are not read yet, and log what was left out."""
    if isinstance(labels, Labels):
        if split is not None:
            raise ValueError("these labels are read already, so give the split to read_labels")
        return _with_classes(labels, class_name)
    labelled = LabelledSet(labels, class_name, images, is_background)
    return log_skipped(labelled.read(labelled.choose(split, default_splits))[0])
