"""YOLO's layout: a text file for each image, beside it or in a parallel `labels` folder."""

from pathlib import Path

from facesweep.data.readers.entries import Box, Statements, from_centre, numbers, read_text
from facesweep.errors import DataError
from facesweep.extras import require_extra
from facesweep.io.folders import find_images, walk


def _class_names(root: Path) -> dict[str, str]:
    for path in (*root.glob("*.names"), *root.glob("classes.txt"), *root.glob("*/classes.txt")):
        return {str(number): name.strip() for number, name in enumerate(read_text(path).strip().splitlines())}
    for path in sorted(root.glob("*.y*ml")):
        require_extra("train")
        import yaml

        try:
            names = yaml.safe_load(read_text(path)).get("names", [])
            return {
                str(key): str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))
            }
        except (yaml.YAMLError, AttributeError, TypeError):
            raise DataError(f"{path}: it is not a YAML file that lists class names") from None
    return {}


def _box(where: str, words: list[str], names: dict[str, str]) -> Box:
    label, *values = numbers(words)
    if len(values) < 4 or not all(-0.5 <= value <= 1.5 for value in values):
        raise ValueError("expected a class, then the centre and size as shares of the image, from 0 to 1")
    xs, ys = values[: len(values) // 2 * 2 : 2], values[1::2]
    corners = from_centre(*values[:4]) if len(values) < 6 else (min(xs), min(ys), max(xs), max(ys))
    return Box(where, corners, names.get(f"{label:g}", f"{label:g}"), is_relative=True)


def _parallel(path: Path, old: str, new: str) -> Path:
    """The path with its last folder named `old` renamed."""
    places = [place for place, part in enumerate(path.parts) if part.lower() == old]
    return Path(*path.parts[: places[-1]], new, *path.parts[places[-1] + 1 :]) if places else path


def read_yolo(folder: Path, statements: Statements) -> None:
    folder = folder.resolve()
    if next(find_images(folder), None) is None:
        folder = _parallel(folder, "labels", "images")
    nearby = [folder, *folder.parents[:2]] if "images" in folder.parts[-2:] else [folder]
    names, used = next(filter(None, map(_class_names, nearby)), {}), set()
    for image in find_images(folder):
        entry = statements.add(str(image), str(image), folder)
        candidates = image.with_suffix(".txt"), _parallel(image, "images", "labels").with_suffix(".txt")
        path = next(filter(Path.exists, candidates), None)
        used.add(path)
        for number, line in enumerate(read_text(path).splitlines() if path else [], 1):
            try:
                if line.strip():
                    entry.boxes.append(_box(f"{path}, line {number}", line.split(), names))
            except ValueError as error:
                statements.problems.append(f"{path}, line {number}: {error}")
    for path in (path for parent in sorted({path.parent for path in used if path}) for path in walk(parent)):
        if (
            path.suffix == ".txt"
            and path not in used
            and read_text(path).lstrip()[:1].isdigit()
            and path.stem != "classes"
        ):
            statements.problems.append(f"{path}: there is no image of this name")
