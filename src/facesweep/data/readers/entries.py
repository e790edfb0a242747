"""What every label reader produces: the file's statements, each with its place, not yet checked against the images."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from facesweep.data.readers.locating import ImageFinder
from facesweep.errors import DataError

Corners = tuple[float, float, float, float]
Point = tuple[float, float]
Keypoints = tuple[tuple[str, Point], ...]
NO_POINT = math.nan, math.nan
LARGEST_FILE = 1 << 30
_NOT_UTF8 = 'is not UTF-8 text. Save the file as UTF-8 (in Excel, "CSV UTF-8")'
_UNDECODED = re.compile("[\\ud800-\\udfff\\ufffd]")


class Box(NamedTuple):
    where: str
    corners: Corners
    label: str = ""
    is_ignored: bool = False
    is_relative: bool = False
    """Whether the corners and keypoints are shares of the image's size."""
    is_crowd: bool = False
    """A crowd is ignored too."""
    keypoints: Keypoints = ()


@dataclass
class Entry:
    """An image as a label file names it."""

    where: str
    names: tuple[str, ...]
    """The names that it may have, the likeliest first."""
    folder: Path
    boxes: list[Box] = field(default_factory=list)
    stated_size: Point | None = None
    hints: tuple[str, ...] = ()
    """Names of folders that it may be in, to choose between images of one name."""
    split: str = ""
    image_id: int | str | None = None
    image: Path | bytes | None = None
    """The image itself, once that is known."""
    is_only_listed: bool = False
    """Nothing says that it has no boxes, as when YOLO's text file is missing."""


@dataclass(frozen=True)
class Request:
    """What the caller says about the labels."""

    find: ImageFinder
    classes: tuple[str, ...] = ()
    is_background: bool = False


@dataclass
class Statements:
    request: Request
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    declared_classes: dict[str, int | str | None] = field(default_factory=dict)
    """The file's own list of classes, with COCO's ids."""
    mirrored_keypoints: dict[str, str] = field(default_factory=dict)

    def add(self, where: str, name: str, folder: Path, *other_names: str) -> Entry:
        self.entries.append(Entry(where, (name, *other_names), folder))
        return self.entries[-1]

    def locate(self, entry: Entry) -> Path | bytes:
        """The entry's image, or a ValueError that gives the cause."""
        if entry.image is None:
            try:
                entry.image = self.request.find(entry.names, entry.folder, entry.hints)
            except ValueError:
                check_text(entry.names[0])
                raise
        return entry.image

    @contextmanager
    def reading(self, where: str) -> Iterator[None]:
        """Notes what is wrong with one part of a file, and goes on."""
        try:
            yield
        except KeyError as error:
            self.problems.append(f"{where}: {error} is missing")
        except ValueError as error:
            self.problems.append(f"{where}: {error}")
        except (TypeError, AttributeError, IndexError) as error:
            self.problems.append(f"{where}: it is not laid out as its format says ({error})")


def check_file_size(path: Path) -> None:
    if path.stat().st_size > LARGEST_FILE:
        raise DataError(f"{path}: it is larger than the limit of {LARGEST_FILE >> 30} GB for labels")


def read_text(path: Path, errors: str = "surrogateescape") -> str:
    """Bytes that are not UTF-8 matter only in a name that is used, where `check_text` finds them."""
    check_file_size(path)
    text = path.read_text("utf-8-sig", errors)
    if "\0" in text[:100]:
        raise DataError(f"{path}: it {_NOT_UTF8}")
    return text


def check_text(name: str) -> None:
    if _UNDECODED.search(name):
        raise ValueError(f"'{_UNDECODED.sub('?', name)}' {_NOT_UTF8}")


def parse_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: it is not JSON, or it is cut short ({error})") from None


def numbers(words: Sequence[object]) -> list[float]:
    """Finite numbers, with a point or a comma before their decimals; otherwise a ValueError that shows the word."""
    values = []
    for word in words:
        try:
            values.append(float(str(word).replace(",", ".")))
        except ValueError:
            values.append(math.nan)
        if not abs(values[-1]) < 1e12:
            raise ValueError("a number is missing" if word in (None, "") else f"'{word}' is not a number")
    return values


def from_size(x: float, y: float, width: float, height: float) -> Corners:
    return x, y, x + width, y + height


def from_centre(x: float, y: float, width: float, height: float) -> Corners:
    return from_size(x - width / 2, y - height / 2, width, height)


def stated_size(width: object, height: object) -> Point:
    """With 0 for a side that is not given."""
    across, down = numbers([str(side or "").strip() or 0 for side in (width, height)])
    return across, down


def is_true(word: object) -> bool:
    text = str(word or "").strip().lower()
    if text in ("1", "1.0", "1,0", "true", "yes", "y", "x"):
        return True
    if text in ("", "0", "0.0", "0,0", "false", "no", "n"):
        return False
    raise ValueError(f"'{word}' should be 1 or 0")
