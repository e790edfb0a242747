"""What every label reader produces: the file's statements, each with its place, not yet checked against the images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from facesweep.errors import DataError

Corners = tuple[float, float, float, float]


class Box(NamedTuple):
    where: str
    corners: Corners
    label: str = ""
    is_ignored: bool = False
    is_relative: bool = False
    """Whether the corners are shares of the image's size."""


@dataclass
class Entry:
    """An image as a label file names it."""

    where: str
    names: tuple[str, ...]
    """The names that it may have, the likeliest first."""
    folder: Path
    boxes: list[Box] = field(default_factory=list)
    stated_size: tuple[float, float] | None = None


@dataclass
class Statements:
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def add(self, where: str, name: str, folder: Path, *other_names: str) -> Entry:
        self.entries.append(Entry(where, (name, *other_names), folder))
        return self.entries[-1]


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f'{path}: it is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8")') from None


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


def is_true(word: object) -> bool:
    text = str(word or "").strip().lower()
    if text in ("1", "1.0", "1,0", "true", "yes", "y", "x"):
        return True
    if text in ("", "0", "0.0", "0,0", "false", "no", "n"):
        return False
    raise ValueError(f"'{word}' should be 1 or 0")
