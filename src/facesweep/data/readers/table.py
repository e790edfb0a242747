"""CSV files with a header, as spreadsheets and labelling tools write them."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

from facesweep.data.readers.entries import NO_POINT, Box, Point, Statements, from_centre, from_size, is_true, numbers
from facesweep.data.readers.names import as_split, members_of, parse_choice
from facesweep.errors import DataError

_NAMES = {
    "image": "image filename file path imagepath filepath imagename imagefile img imgpath photo picture imageid",
    "left": "x xmin x1 x0 left minx bboxx bboxleft",
    "top": "y ymin y1 y0 top miny bboxy bboxtop",
    "right": "xmax x2 right maxx",
    "bottom": "ymax y2 bottom maxy",
    "width": "bboxwidth bboxw boxwidth w width",
    "height": "bboxheight bboxh boxheight h height",
    "centre_x": "cx xc xcenter xcentre centerx centrex",
    "centre_y": "cy yc ycenter ycentre centery centrey",
    "label": "class classname label labelname category categoryname classid categoryid",
    "ignore": "ignore ignored difficult",
    "crowd": "iscrowd isgroupof",
    "split": "split subset set partition",
}
_LAYOUTS: dict[tuple[str, ...], Callable[..., tuple[float, float, float, float]]] = {
    ("left", "top", "right", "bottom"): lambda *corners: corners,
    ("left", "top", "width", "height"): from_size,
    ("centre_x", "centre_y", "width", "height"): from_centre,
}
_CLASS_LIKE = re.compile(r"(?!file|im(a?g)|mime|data|shape|b?box|region|annot).*(class|label|category|species|type)")
_KEYPOINT = re.compile(r"(.*[^\W_])[ _.-]([xy])", re.IGNORECASE)
_NOT_KEYPOINT = re.compile(r"b?box|cent(er|re)|min|max|scale|offset|resolution|dpi|size")
_DELIMITERS = ",;\t|"
_NO_VALUE = {"", "-", "na", "n/a", "nan", "none", "null"}
_HEADER_LINES, _LONGEST_NAME = 30, 100
_GROUPED = r"-?[1-9]\d{0,2}[.,]\d{3}"


def _plain(cell: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell[:_LONGEST_NAME].lower())


def _columns(header: list[str]) -> dict[str, int]:
    cells = [_plain(cell) for cell in header]
    if {"x0", "y0", "x1", "y1"} <= set(cells):
        cells = [{"x1": "xmax", "y1": "ymax"}.get(cell, cell) for cell in cells]
    found = {role: [cells.index(name) for name in names.split() if name in cells] for role, names in _NAMES.items()}
    return {role: places[0] for role, places in found.items() if places}


def _keypoint_columns(header: list[str], spare: list[int]) -> dict[str, tuple[int, int]]:
    """The pairs such as nose_x and nose_y."""
    matches = ((_KEYPOINT.fullmatch(header[column].strip()), column) for column in spare)
    axes = {(m[1], m[2].lower()): column for m, column in matches if m and not _NOT_KEYPOINT.fullmatch(_plain(m[1]))}
    return {name: (axes[name, "x"], axes[name, "y"]) for name, axis in axes if axis == "x" and (name, "y") in axes}


def _class_column(path: Path, header: list[str], cells: dict[int, set[str]], wanted: tuple[str, ...]) -> int | None:
    """Of the columns with no known name, the one that holds the wanted classes, or that is named as if it held some."""
    patterns = [pattern for choice in wanted for pattern in parse_choice(choice, ())[1] if pattern != "*"]
    holding = [column for column, values in cells.items() if any(members_of(each, values) for each in patterns)]
    fitting = holding or [column for column in cells if _CLASS_LIKE.fullmatch(_plain(header[column]))]
    if len(fitting) == 1:
        return fitting[0]
    if patterns and cells:
        names = ", ".join(header[column] for column in fitting or cells)
        raise DataError(f"{path}: it is not clear which column holds the classes. Name one of these 'class': {names}")
    return None


def _find_header(text: str) -> tuple[int, str, list[str]] | None:
    for number, line in enumerate(text.split("\n", _HEADER_LINES)[:_HEADER_LINES]):
        for delimiter in _DELIMITERS:
            start = re.sub("[\0\r]", "", line[:10_000])
            header = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), [])
            if len(_columns(header)) >= 3:
                return number, delimiter, header
    return None


def is_table(text: str) -> bool:
    return _find_header(text) is not None


def _number_reader(cells: list[str], delimiter: str) -> Callable[[str], str]:
    """Removes thousands separators, once the file's other numbers have shown which mark is the decimal one."""
    marks = {
        re.findall("[.,]", cell)[-1]
        for cell in cells
        if re.search(r"\d[.,]\d", cell) and not re.fullmatch(_GROUPED, cell)
    }
    marks = marks or ({"."} if delimiter == "," else set())

    def plain(cell: str) -> str:
        cell = re.sub(r"(?<=\d)[\s'](?=\d{3})|\s*px$", "", cell.replace("−", "-"))
        if re.fullmatch(_GROUPED, cell):
            if len(marks) != 1:
                raise ValueError(f"'{cell}' could be thousands or decimals; save the numbers without separators")
            return cell if cell[-4] in marks else cell[:-4] + cell[-3:]
        return re.sub(r"[.,](?=\d{3}[.,])", "", cell)

    return plain


def read_table(path: Path, text: str, statements: Statements) -> None:
    found = _find_header(text)
    if found is None:
        raise DataError(
            f"{path}: a CSV file needs a header such as image,x,y,width,height or image,xmin,ymin,xmax,ymax"
        )
    skipped, delimiter, header = found
    columns = _columns(header)
    layout = next((roles for roles in _LAYOUTS if set(roles) <= columns.keys()), None)
    if layout is None or "image" not in columns:
        raise DataError(
            f"{path}, line {skipped + 1}: the header needs an image column, and x, y, width and height "
            f"or xmin, ymin, xmax and ymax. It has: {', '.join(header)}"
        )
    lines = io.StringIO("".join(text.split("\n", skipped + 1)[skipped + 1 :]))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num + skipped + 1, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num + skipped + 1}: {error}") from None
    rows = [(line, row + [""] * (len(header) - len(row))) for line, row in rows if any(row) and len(_columns(row)) < 3]
    plain = _number_reader([row[columns[role]] for _, row in rows for role in layout], delimiter)
    spare = [column for column in range(len(header)) if column not in columns.values()]
    keypoints = _keypoint_columns(header, spare)
    if "label" not in columns:
        others = set(spare).difference(*keypoints.values())
        values = {column: {row[column] for _, row in rows} - {""} for column in sorted(others)}
        filled = {column: cells for column, cells in values.items() if cells}
        if (column := _class_column(path, header, filled, statements.request.classes)) is not None:
            columns["label"] = column

    def pair(first: str, second: str) -> Point:
        x, y = numbers([plain(first), plain(second)])
        return x, y

    def keypoint(x: str, y: str) -> Point:
        return NO_POINT if {x.lower(), y.lower()} & _NO_VALUE or pair(x, y) == (-1, -1) else pair(x, y)

    first = len(statements.entries)
    for line, row in rows:
        where, cells = f"{path}, line {line}", {role: row[column] for role, column in columns.items()}
        with statements.reading(where):
            if any(row[len(header) :]):
                raise ValueError(
                    f"the row has more cells than the header's {len(header)}; is a '{delimiter}' unquoted?"
                )
            if not cells["image"]:
                raise ValueError("the image's name is missing")
            entry = statements.add(where, cells["image"], path.parent)
            entry.split = as_split(cells["split"]) if "split" in cells else ""
            entry.hints = (entry.split or path.stem,)
            if any(cells[role] for role in layout):
                corners = _LAYOUTS[layout](*numbers([plain(cells[role]) for role in layout]))
                label = re.sub(r"^'(?=[-=+@])", "", cells.get("label", ""))  # the mark that keeps a formula text
                is_crowd = is_true(cells.get("crowd"))
                is_ignored = is_crowd or is_true(cells.get("ignore"))
                points = tuple((name, keypoint(row[x], row[y])) for name, (x, y) in keypoints.items())
                entry.boxes.append(Box(where, corners, label, is_ignored, is_crowd=is_crowd, keypoints=points))
                if "right" in layout and cells.get("width") and cells.get("height"):
                    size = pair(cells["width"], cells["height"])
                    if abs(corners[2] - corners[0] - size[0]) > 1.5:  # beside corners, they are the image's size
                        entry.stated_size = size
    entries = statements.entries[first:]
    if all(max(box.corners) < 1.5 for entry in entries for box in entry.boxes):
        for entry in entries:
            entry.boxes = [box._replace(is_relative=True) for box in entry.boxes]
