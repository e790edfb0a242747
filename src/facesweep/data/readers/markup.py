"""The XML formats: Pascal VOC, a file for each image, and dlib's imglab, one file for all."""

from pathlib import Path
from xml.etree.ElementTree import Element

from facesweep.data.readers.entries import Box, Statements, from_size, is_true, numbers
from facesweep.io.xml import parse_xml


def _read_voc(path: Path, root: Element, statements: Statements) -> None:
    # A renamed image leaves <filename> stale, so the XML file's own name comes first.
    name = Path((root.findtext("filename") or "").strip().replace("\\", "/")).name
    entry = statements.add(
        str(path), name if Path(name).stem == path.stem else path.stem, path.parent, name or path.stem
    )
    width, height = numbers([(root.findtext(f"size/{side}") or "").strip() or 0 for side in ("width", "height")])
    entry.stated_size = width, height
    for number, thing in enumerate(root.findall("object"), 1):
        left, top, right, bottom = numbers(
            [thing.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
        )
        corners = max(left - 1, 0), max(top - 1, 0), right, bottom  # VOC counts from 1 and includes both ends
        label, is_ignored = thing.findtext("name", "").strip(), is_true(thing.findtext("difficult"))
        entry.boxes.append(Box(f"{path}, object {number}", corners, label, is_ignored))


def _read_dlib(path: Path, root: Element, statements: Statements) -> None:
    for number, image in enumerate(root.iter("image"), 1):
        entry = statements.add(f"{path}, image {number}", image.get("file", ""), path.parent)
        for box in image.findall("box"):
            try:
                corners = from_size(*numbers([box.get(key) for key in ("left", "top", "width", "height")]))
                entry.boxes.append(
                    Box(entry.where, corners, box.findtext("label", "").strip(), is_true(box.get("ignore")))
                )
            except ValueError as error:
                statements.problems.append(f"{entry.where}: {error}")


def read_markup(path: Path, statements: Statements) -> None:
    try:
        root = parse_xml(path)
        if root.tag not in ("annotation", "dataset"):
            raise ValueError(f"<{root.tag}> is neither Pascal VOC's <annotation> nor dlib's <dataset>")
        (_read_voc if root.tag == "annotation" else _read_dlib)(path, root, statements)
    except ValueError as error:
        statements.problems.append(f"{path}: {error}")
