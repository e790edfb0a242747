"""Finding the image that a label file means, wherever the file was written."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from facesweep.io.folders import IMAGE_SUFFIXES, walk

_LABEL_FOLDERS = ("label", "annot", "ann", "xml", "split", "fold")


def folded(text: str) -> str:
    """Text without the differences that a person does not see as such."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def comparable(name: str | Path) -> tuple[str, ...]:
    """A path's parts, whatever system typed them."""
    return tuple(part for part in folded(str(name)).replace("\\", "/").split("/") if part not in ("", ".", ".."))


class ImageFinder:
    """Looks beside the label file, then in the working folder, then anywhere in the data set by the path's end."""

    def __init__(self, labels: Path) -> None:
        folder = (labels if labels.is_dir() else labels.parent).resolve()
        holds_only_labels = any(word in folder.name.lower() for word in _LABEL_FOLDERS)
        self._roots = [folder, folder.parent] if holds_only_labels else [folder]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in walk(self._roots[-1], on_error=lambda error: None):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                index[folded(path.stem)].append(path)
        return index

    def _search(self, name: str) -> list[Path]:
        wanted = comparable(name)
        has_suffix = Path(name).suffix.lower() in IMAGE_SUFFIXES
        matches = []
        for path in self._by_stem.get(Path(wanted[-1]).stem if has_suffix else wanted[-1], []) if wanted else []:
            for root in (root for root in self._roots if path.is_relative_to(root)):
                # One path must be the other's end: a/1.jpg is never b/1.jpg.
                parts = comparable((path if has_suffix else path.with_suffix("")).relative_to(root))
                if parts[-len(wanted) :] == wanted or wanted[-len(parts) :] == parts:
                    matches.append((min(len(parts), len(wanted)), path))
        return sorted({path for length, path in matches if length == max(matches)[0]})

    def __call__(self, names: tuple[str, ...], folder: Path) -> Path:
        """The image that the first possible name means, or a ValueError that gives the cause."""
        for name in (name.replace("\\", "/") for name in names):
            spellings = (name, *(unicodedata.normalize(form, name.strip()) for form in ("NFC", "NFD")))
            for path in (base / spelling for base in (folder, Path()) for spelling in spellings):
                if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
                    return path
            matches = self._search(name)
            if len(matches) > 1:
                raise ValueError(f"'{name}' could be {matches[0]} or {matches[1]}")
            if matches:
                return matches[0]
        raise ValueError(f"the image '{names[-1]}' is missing")
