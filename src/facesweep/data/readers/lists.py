"""The plain-text lists: WIDER's, FDDB's, OpenCV's info.dat and bg.txt, and YOLO's lists of images."""

import re
from pathlib import Path

from facesweep.data.readers.entries import Box, Statements, from_size, numbers
from facesweep.data.readers.locating import is_image
from facesweep.data.readers.shapes import around_ellipse
from facesweep.data.readers.yolo import Settings, add_listed_boxes
from facesweep.io.folders import IMAGE_SUFFIXES

_WIDER_INVALID = 7
_PATH_THEN_NUMBERS = re.compile(rf"\"?(.*(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))\"?(?:\s+(.*))?", re.IGNORECASE)


def _is_numbers(line: str) -> bool:
    return re.fullmatch(r"[-+\d.,e\s]+", line) is not None


def _counted_box(where: str, values: list[float]) -> Box:
    if len(values) == 6:  # FDDB: an ellipse's radii, its angle in radians, its centre, and a 1
        major, minor, angle, x, y, _ = values
        return Box(where, around_ellipse(x, y, major, minor, angle))
    if len(values) not in (4, 10):
        raise ValueError(f"expected WIDER's 10 numbers or FDDB's 6, and found {len(values)}")
    return Box(where, from_size(*values[:4]), is_ignored=len(values) == 10 and values[_WIDER_INVALID] == 1)


def _read_counted(path: Path, lines: list[tuple[str, str]], statements: Statements) -> None:
    """A path, a count, and a line for each box."""
    starts = [index for index, (_, line) in enumerate(lines) if not _is_numbers(line)]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        where, name = lines[start]
        entry, rows = statements.add(where, name, path.parent), lines[start + 2 : end]
        with statements.reading(where):
            count = lines[start + 1][1] if start + 1 < end else "missing"
            if count == "0" and len(rows) == 1 and not any(numbers(rows[0][1].split())):
                continue  # WIDER follows a count of 0 with a line of zeros
            if count != str(len(rows)):
                raise ValueError(f"the count is {count}, and {len(rows)} boxes follow")
            for where, line in rows:
                with statements.reading(where):
                    entry.boxes.append(_counted_box(where, numbers(line.split())))


def _read_one_a_line(path: Path, lines: list[tuple[str, str]], statements: Statements) -> None:
    """A path, and then nothing, or a count and each box's x, y, width and height."""
    for where, line in lines:
        with statements.reading(where):
            match = _PATH_THEN_NUMBERS.fullmatch(line)
            if match is None:
                raise ValueError(f"expected an image's path and its boxes, or a CSV header, not '{line[:60]}'")
            entry = statements.add(where, match[1], path.parent)
            entry.is_only_listed = not match[2]
            count, *values = numbers((match[2] or "0").split())
            if len(values) != 4 * count:
                raise ValueError(f"the count is {count:g}, which needs {4 * count:g} numbers, and {len(values)} follow")
            entry.boxes = [Box(where, from_size(*values[first : first + 4])) for first in range(0, len(values), 4)]


def numbered_lines(path: Path, text: str) -> list[tuple[str, str]]:
    """Each line's place and text, without blank lines and comments."""
    numbered = ((f"{path}, line {number}", line.strip()) for number, line in enumerate(text.split("\n"), 1))
    return [(where, line) for where, line in numbered if line and not line.startswith("#")]


def read_list(path: Path, text: str, statements: Statements, settings: Settings | None = None) -> None:
    lines, first = numbered_lines(path, text), len(statements.entries)
    if len(lines) > 1 and lines[1][1].isdigit() and not _is_numbers(lines[0][1]):
        return _read_counted(path, lines, statements)
    _read_one_a_line(path, lines, statements)
    if not statements.request.is_background and all(is_image(line.strip('"')) for _, line in lines):
        add_listed_boxes(path, statements.entries[first:], statements, settings)
