"""The plain-text lists: WIDER's, FDDB's, and OpenCV's info.dat and bg.txt."""

import math
import re
from pathlib import Path

from facesweep.data.readers.entries import Box, Statements, from_centre, from_size, numbers
from facesweep.io.folders import IMAGE_SUFFIXES

_WIDER_INVALID = 7
_PATH_THEN_NUMBERS = re.compile(rf"\"?(.*(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))\"?(?:\s+(.*))?", re.IGNORECASE)


def _is_numbers(line: str) -> bool:
    return re.fullmatch(r"[-+\d.,e\s]+", line) is not None


def _counted_box(where: str, values: list[float]) -> Box:
    if len(values) == 6:  # FDDB: an ellipse's radii, its angle in radians, its centre, and a 1
        major, minor, angle, x, y, _ = values
        cosine, sine = math.cos(angle), math.sin(angle)
        size = 2 * math.hypot(major * cosine, minor * sine), 2 * math.hypot(major * sine, minor * cosine)
        return Box(where, from_centre(x, y, *size))
    if len(values) not in (4, 10):
        raise ValueError(f"expected WIDER's 10 numbers or FDDB's 6, and found {len(values)}")
    return Box(where, from_size(*values[:4]), is_ignored=len(values) == 10 and values[_WIDER_INVALID] == 1)


def _read_counted(path: Path, lines: list[tuple[str, str]], statements: Statements) -> None:
    """A path, a count, and a line for each box."""
    starts = [index for index, (_, line) in enumerate(lines) if not _is_numbers(line)]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        where, name = lines[start]
        entry, rows = statements.add(where, name, path.parent), lines[start + 2 : end]
        try:
            count = lines[start + 1][1] if start + 1 < end else "missing"
            if count == "0" and len(rows) == 1 and not any(numbers(rows[0][1].split())):
                continue  # WIDER follows a count of 0 with a line of zeros
            if count != str(len(rows)):
                raise ValueError(f"the count is {count}, and {len(rows)} boxes follow")
            for where, line in rows:
                entry.boxes.append(_counted_box(where, numbers(line.split())))
        except ValueError as error:
            statements.problems.append(f"{where}: {error}")


def _read_one_a_line(path: Path, lines: list[tuple[str, str]], statements: Statements) -> None:
    """A path, and then nothing, or a count and each box's x, y, width and height."""
    for where, line in lines:
        try:
            match = _PATH_THEN_NUMBERS.fullmatch(line)
            if match is None:
                raise ValueError(f"expected an image's path and its boxes, or a CSV header, not '{line[:60]}'")
            entry = statements.add(where, match[1], path.parent)
            count, *values = numbers((match[2] or "0").split())
            if len(values) != 4 * count:
                raise ValueError(f"the count is {count:g}, which needs {4 * count:g} numbers, and {len(values)} follow")
            entry.boxes = [Box(where, from_size(*values[first : first + 4])) for first in range(0, len(values), 4)]
        except ValueError as error:
            statements.problems.append(f"{where}: {error}")


def read_list(path: Path, text: str, statements: Statements) -> None:
    numbered = ((f"{path}, line {number}", line.strip()) for number, line in enumerate(text.split("\n"), 1))
    lines = [(where, line) for where, line in numbered if line and not line.startswith("#")]
    is_counted = len(lines) > 1 and lines[1][1].isdigit() and not _is_numbers(lines[0][1])
    (_read_counted if is_counted else _read_one_a_line)(path, lines, statements)
