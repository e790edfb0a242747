"""YOLO's layout: a text file for each image, beside it or in a parallel `labels` folder."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from facesweep.data.readers.coco import named_keypoints, numbered_names
from facesweep.data.readers.entries import Box, Entry, Keypoints, Statements, from_centre, numbers, read_text
from facesweep.data.readers.names import split_named
from facesweep.data.readers.shapes import around_points, as_points
from facesweep.errors import DataError
from facesweep.extras import require_extra

_IMAGE_FOLDERS = ("images", "jpegimages")
_MOST_KEYPOINTS = 1000
_ROW = re.compile(r"\s*\d+(\.0*)?[ \t]+[-+\d.,]")


def read_yaml(path: Path) -> dict[str, Any]:
    """Every value is text, so that the classes "no" and "01" keep their names."""
    require_extra("train")
    import yaml

    try:
        document = yaml.load(read_text(path, "replace"), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise DataError(f"{path}: it is not a YAML file ({' '.join(str(error).split())})") from None
    if not isinstance(document, dict):
        raise DataError(f"{path}: it is not a YAML file that lists class names")
    return {key: value for key, value in document.items() if value not in ("", "~", "null")}


def read_names(path: Path) -> dict[str, str]:
    return {str(number): name.strip() for number, name in enumerate(read_text(path).strip().splitlines())}


def _numbered(values: Any) -> dict[str, Any]:
    return values if isinstance(values, dict) else {str(number): value for number, value in enumerate(values)}


@dataclass
class Settings:
    """What a data set says about its rows."""

    names: dict[str, str] = field(default_factory=dict)
    keypoint_count: int = 0
    keypoint_step: int = 3
    keypoint_names: dict[str, list[str]] = field(default_factory=dict)
    """By the class's number or name."""
    mirrored: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, path: Path, document: dict[str, Any]) -> Self:
        try:
            if isinstance(document.get("names"), str):
                raise ValueError
            count, step = map(int, document.get("kpt_shape", (0, 3)))
            mirrored = list(map(int, document.get("flip_idx", [])))
            if step not in (2, 3) or not 0 <= count <= _MOST_KEYPOINTS:
                raise ValueError
            names = {key: name.strip() for key, name in _numbered(document.get("names", [])).items()}
            keypoints = document.get("kpt_names", {})
            keypoints = keypoints if isinstance(keypoints, dict) else dict.fromkeys(names, keypoints)
            keypoints = {key: [name.strip() for name in each] for key, each in keypoints.items()}
        except ValueError, TypeError, AttributeError:
            raise DataError(f"{path}: expected a list of class names, and any kpt_shape like [17, 3]") from None
        return cls(names, count, step, keypoints, mirrored if sorted(mirrored) == list(range(count)) else [])


def _up_to_the_set(folder: Path) -> Iterator[Path]:
    """A folder, and its parents for as long as they are parts of a data set."""
    yield folder
    names = {part.lower() for part in folder.parts[-2:]}
    if not names.isdisjoint([*_IMAGE_FOLDERS, "labels", "obj"]) or split_named(folder.name):
        yield from _up_to_the_set(folder.parent)


def _nearby_settings(folders: Iterable[Path]) -> Settings:
    folders, settings = list(dict.fromkeys(folders)), Settings()
    for path in (path for folder in folders for path in sorted(folder.glob("*.y*ml"))):
        if path.is_file() and re.search(r"\b(names|kpt_shape)\W*:", read_text(path)):
            settings = Settings.of(path, read_yaml(path))
            break
    for folder in folders:
        for path in (*sorted(folder.glob("*.names")), *folder.glob("classes.txt"), *folder.glob("labels/classes.txt")):
            settings.names = read_names(path)
            return settings
        if settings.names and any(folder.glob("*.y*ml")):
            break
    return settings


def _box(where: str, words: list[str], settings: Settings) -> Box:
    number, *values = numbers(words)
    key, count, step = f"{number:g}", settings.keypoint_count, settings.keypoint_step
    label = settings.names.get(key, key)
    keypoints: Keypoints = ()
    if count and len(values) > 5:
        if len(values) - 4 - count * step not in (0, 1):  # a score may follow
            raise ValueError(f"kpt_shape asks for {5 + count * step} numbers, and there are {len(words)}")
        names = settings.keypoint_names.get(key) or settings.keypoint_names.get(label, [])
        values, keypoints = values[:4], named_keypoints(values[4 : 4 + count * step], names, step)
    if len(values) < 4 or not all(-0.5 <= value <= 1.5 for value in values):
        raise ValueError(
            "expected a class, then the centre and size as shares of the image, from 0 to 1"
            + ". Keypoints need kpt_shape in data.yaml" * (len(values) > 6)
        )
    corners = from_centre(*values[:4]) if len(values) < 6 else around_points(as_points(values[: len(values) // 2 * 2]))
    return Box(where, corners, label, is_relative=True, keypoints=keypoints)


def parallel(path: Path, old: Sequence[str], new: str) -> Path:
    """The path with its last folder that has one of the `old` names renamed."""
    places = [place for place, part in enumerate(path.parts) if part.lower() in old]
    if not places:
        return path
    parent, rest = Path(*path.parts[: places[-1]]), path.parts[places[-1] + 1 :]
    return parent.joinpath(new.title() if not os.path.isdir(parent / new) else new, *rest)  # noqa: PTH112


def label_file(image: Path, folder: Path, images: Path | None) -> Path | None:
    """The text file of an image. `folder` holds the labels that were asked for, and `images` any images apart."""
    places = [image, parallel(image, _IMAGE_FOLDERS, "labels")]
    if images is not None and (inside := Path(os.path.relpath(image, images))).parts[0] != "..":
        places = [folder / inside, folder / "labels" / inside, folder / image.name, *places]
    return next(filter(os.path.isfile, (place.with_suffix(".txt") for place in places)), None)


def has_rows(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _ROW.match(file.read(200)) is not None


def _add_boxes(
    files: Sequence[tuple[Entry, Path]], folder: Path, statements: Statements, given: Settings | None
) -> None:
    @cache
    def settings_in(labels: Path) -> Settings:
        settings = given or Settings()
        if not settings.names:
            nearby = _nearby_settings([*_up_to_the_set(labels.resolve()), *_up_to_the_set(folder.resolve())])
            settings = replace(settings if settings.keypoint_count else nearby, names=nearby.names)
        statements.declared_classes |= dict.fromkeys(settings.names.values())
        for names in settings.keypoint_names.values() or [numbered_names(settings.keypoint_count)]:
            if len(names) == len(settings.mirrored):
                statements.mirrored_keypoints |= {name: names[settings.mirrored[i]] for i, name in enumerate(names)}
        return settings

    for entry, path in files:
        settings, entry.is_only_listed = settings_in(path.parent), False
        statements.files.append(path)
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if line.strip():
                with statements.reading(where := f"{path}, line {number}"):
                    entry.boxes.append(_box(where, line.split(), settings))


def add_listed_boxes(path: Path, entries: Sequence[Entry], statements: Statements, settings: Settings | None) -> None:
    """Give the images of a list the boxes of their text files, unless those are other text, such as captions."""
    files = []
    for entry in entries:
        entry.hints = (path.stem,)
        with suppress(ValueError):  # a missing image is reported later
            image = statements.locate(entry)
            if isinstance(image, Path) and (file := label_file(image, path.parent, statements.request.find.images)):
                files.append((entry, file))
    if settings is not None or any(has_rows(file) for _, file in files):
        _add_boxes([(entry, file) for entry, file in files if file != path], path.parent, statements, settings)


def read_yolo(folder: Path, images: Sequence[Path], statements: Statements, settings: Settings | None = None) -> None:
    files = []
    for image in images:
        entry = statements.add(str(image), str(image), folder)
        entry.image, entry.is_only_listed = image, True
        if file := label_file(image, folder, statements.request.find.images):
            files.append((entry, file))
    _add_boxes(files, folder, statements, settings)
    used = {file for _, file in files}
    for parent in sorted({file.parent for file in used}):
        for path in sorted(set(parent.glob("[!.]*.txt")) - used):
            if path.stem != "classes" and path.is_file() and has_rows(path):
                statements.problems.append(f"{path}: there is no image of this name")
