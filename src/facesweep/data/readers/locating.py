"""Finding the image that a label file means, wherever the file was written."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from facesweep.data.readers.names import as_split, comparable, folded, shared_length
from facesweep.io.folders import IMAGE_SUFFIXES, walk

_LABEL_FOLDERS = ("label", "annot", "ann", "xml", "split", "fold")
_IMAGE_FOLDER = re.compile("image|img|photo|pic|frame|jpe?g|png", re.IGNORECASE)


def is_image(name: str | Path) -> bool:
    return Path(name).suffix.lower() in IMAGE_SUFFIXES


def _images_below(folder: Path) -> list[Path]:
    return list(filter(is_image, walk(folder, on_error=lambda error: None)))


def _file_in(folders: Iterable[Path], name: str) -> Path | None:
    spellings = (name, *(unicodedata.normalize(form, name.strip()) for form in ("NFC", "NFD")))
    # Path.is_file would raise on a name that is too long.
    return next(filter(os.path.isfile, (folder / spelling for folder in folders for spelling in spellings)), None)


class ImageFinder:
    """Looks beside the label file, then in the working folder, then anywhere in the data set by the path's end.

    Given a folder of `images`, it looks only there.
    """

    def __init__(self, labels: Path, images: Path | None = None) -> None:
        self.images = images
        self._folder = folder = (labels if labels.is_dir() else labels.parent).resolve()
        if images is not None:
            self._roots = [images.resolve()]
        elif folder.parent.name.lower() in ("labels", "annotations", "imagesets"):
            self._roots = [folder, folder.parents[1]]
        elif any(word in folder.name.lower() for word in _LABEL_FOLDERS):
            self._roots = [folder, folder.parent]
        else:
            self._roots = [folder]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        paths, index = _images_below(self._roots[-1]), defaultdict(list)
        if not paths and self.images is None:
            # Not all of the parent, which may hold other sets with the same file names.
            siblings = [path for path in sorted(self._folder.parent.glob("*/")) if _IMAGE_FOLDER.search(path.name)]
            paths = [path for sibling in siblings for path in _images_below(sibling)]
            self._roots = [*siblings, self._folder.parent]
        for path in paths:
            index[folded(path.stem)].append(path)
        return index

    def _search(self, name: str) -> list[Path]:
        wanted, has_suffix, matches = comparable(name), is_image(name), []
        for path in self._by_stem.get(Path(wanted[-1]).stem if has_suffix else wanted[-1], []) if wanted else []:
            for root in (root for root in self._roots if path.is_relative_to(root)):
                # One path must be the other's end: a/1.jpg is never b/1.jpg.
                parts = comparable((path if has_suffix else path.with_suffix("")).relative_to(root))
                if parts[-len(wanted) :] == wanted or wanted[-len(parts) :] == parts:
                    matches.append((min(len(parts), len(wanted)), path))
        longest = max((length for length, _ in matches), default=0)
        return sorted({path for length, path in matches if length == longest})

    def _likeliest(self, matches: list[Path], folder: Path, hints: Iterable[str]) -> list[Path]:
        """Those whose folders are named most like the label file's: annotations/a/1.xml is for images/a/1.jpg."""
        own, root = folder.resolve(), self._roots[-1]
        shared = shared_length(own.parts, root.parts)
        words = {as_split(part) for hint in (*own.parts[shared:], *hints) for part in comparable(hint)}
        likeness = [len(words.intersection(map(as_split, path.relative_to(root).parts[:-1]))) for path in matches]
        return [path for path, count in zip(matches, likeness, strict=True) if count == max(likeness)]

    def __call__(self, names: tuple[str, ...], folder: Path, hints: tuple[str, ...] = ()) -> Path:
        """The image that the first possible name means, or a ValueError that gives the cause."""
        for name in (name.replace("\\", "/") for name in names):
            bases = (folder, Path()) if self.images is None else () if name.startswith(("/", "..")) else (self.images,)
            # A bare name in the working folder may be any other picture's, so the data set comes before that.
            first = 2 if "/" in name else 1
            if path := _file_in(bases[:first], name):
                return path
            matches = self._search(name)
            matches = self._likeliest(matches, folder, hints) if len(matches) > 1 else matches
            if len(matches) > 1:
                raise ValueError(f"'{name}' could be {matches[0]} or {matches[1]}")
            if path := matches[0] if matches else _file_in(bases[first:], name):
                return path
        advice = f" from {self.images}" if self.images else "" if self._by_stem else ". Name its folder with --images"
        raise ValueError(f"the image '{names[-1]}' is missing{advice}")
