"""CSV files with a header, as spreadsheets and labelling tools write them."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

from facesweep.data.readers.entries import Box, Statements, from_centre, from_size, is_true, numbers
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
    "label": "class classname label labelname category classid",
    "ignore": "ignore ignored difficult iscrowd",
}
_LAYOUTS: dict[tuple[str, ...], Callable[..., tuple[float, float, float, float]]] = {
    ("left", "top", "right", "bottom"): lambda *corners: corners,
    ("left", "top", "width", "height"): from_size,
    ("centre_x", "centre_y", "width", "height"): from_centre,
}
_DELIMITERS = ",;\t|"
_HEADER_LINES = 30
_GROUPED = r"-?[1-9]\d{0,2}[.,]\d{3}"


def _plain(cell: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower())


def _columns(header: list[str]) -> dict[str, int]:
    cells = [_plain(cell) for cell in header]
    if {"x0", "y0", "x1", "y1"} <= set(cells):
        cells = [{"x1": "xmax", "y1": "ymax"}.get(cell, cell) for cell in cells]
    found = {role: [cells.index(name) for name in names.split() if name in cells] for role, names in _NAMES.items()}
    return {role: places[0] for role, places in found.items() if places}


def _find_header(text: str) -> tuple[int, str, list[str]] | None:
    for number, line in enumerate(text.split("\n", _HEADER_LINES)[:_HEADER_LINES]):
        for delimiter in _DELIMITERS:
            header = next(csv.reader([line[:10_000].replace("\0", "")], delimiter=delimiter, skipinitialspace=True), [])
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
    first = len(statements.entries)
    for line, row in rows:
        where, cells = f"{path}, line {line}", {role: row[column] for role, column in columns.items()}
        try:
            if any(row[len(header) :]):
                raise ValueError(
                    f"the row has more cells than the header's {len(header)}; is a '{delimiter}' unquoted?"
                )
            if not cells["image"]:
                raise ValueError("the image's name is missing")
            entry = statements.add(where, cells["image"], path.parent)
            if any(cells[role] for role in layout):
                corners = _LAYOUTS[layout](*numbers([plain(cells[role]) for role in layout]))
                entry.boxes.append(Box(where, corners, cells.get("label", ""), is_true(cells.get("ignore"))))
                if "right" in layout and cells.get("width") and cells.get("height"):
                    width, height = numbers([plain(cells["width"]), plain(cells["height"])])
                    if abs(corners[2] - corners[0] - width) > 1.5:  # beside corners, they are the image's size
                        entry.stated_size = width, height
        except ValueError as error:
            statements.problems.append(f"{where}: {error}")
    entries = statements.entries[first:]
    if all(max(box.corners) < 1.5 for entry in entries for box in entry.boxes):
        for entry in entries:
            entry.boxes = [box._replace(is_relative=True) for box in entry.boxes]
