"""The files that say where a YOLO data set's splits are: Ultralytics' data.yaml and Darknet's obj.data."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from facesweep.data.readers.entries import Statements, read_text
from facesweep.data.readers.lists import numbered_lines, read_list
from facesweep.data.readers.locating import is_image
from facesweep.data.readers.names import SPLIT_WORDS, split_named
from facesweep.data.readers.yolo import Settings, parallel, read_names, read_yaml, read_yolo
from facesweep.errors import DataError
from facesweep.io.folders import find_images


def _resolved(path: Path, roots: Sequence[Path], stated: object) -> Path:
    """Where a stated path is. It is often another machine's, so its start is dropped until it fits."""
    if not isinstance(stated, str):
        raise DataError(f"{path}: a split should be a path, or a list of paths")
    name = Path(stated.strip().replace("\\", "/"))
    # test/images is never just images.
    last = max((i for i, part in enumerate(name.parts) if split_named(Path(part).stem)), default=len(name.parts) - 1)
    ends = [Path(*name.parts[start:]) for start in range(1, last + 1)]
    # Roboflow writes ../train/images for train/images.
    names = [*ends[:1], name, *ends] if name.parts[:1] == ("..",) else [name, *ends]
    for place in (root / each for each in names for root in roots):
        if os.path.exists(place):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return Path(os.path.abspath(place))  # noqa: PTH100 (a link's target has no `labels` beside it)
    raise DataError(f"{path}: '{stated}' is missing")


def _read_split(path: Path, roots: Sequence[Path], stated: Any, settings: Settings, statements: Statements) -> None:
    for place in (_resolved(path, roots, each) for each in (stated if isinstance(stated, list) else [stated])):
        if place.is_dir():
            images = list(find_images(place)) or list(find_images(parallel(place, ["labels"], "images")))
            read_yolo(path.parent, images, statements, settings)
        elif is_image(place):
            read_yolo(path.parent, [place], statements, settings)
        elif place.is_file():
            read_list(place, read_text(place), statements, settings)


def yolo_splits(path: Path, images: Path | None) -> dict[str, Callable[[Statements], None]]:
    """A reader for each split that the file names."""
    roots = [*([images] if images else []), path.parent]
    if path.suffix.lower() == ".data":
        pairs = (line.partition("=") for _, line in numbered_lines(path, read_text(path)))
        document: dict[str, Any] = {key.strip(): value.strip() for key, _, value in pairs if value.strip()}
        settings = Settings(read_names(_resolved(path, roots, document["names"])) if "names" in document else {})
    else:
        document = read_yaml(path)
        settings = Settings.of(path, document)
        if isinstance(document.get("path"), str):
            root = Path(document["path"].replace("\\", "/"))
            beside = [path.parent / root.name, path.parent / "datasets" / root]
            roots = [*roots[:-1], path.parent / root, path.parent, *beside, root]
    return {
        SPLIT_WORDS[key.lower()]: partial(_read_split, path, roots, stated, settings)
        for key, stated in document.items()
        if key.lower() in SPLIT_WORDS and stated
    }
