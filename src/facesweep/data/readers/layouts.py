"""Recognising a file's format or a folder's layout, and the splits in it."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from facesweep.data.readers.coco import read_coco
from facesweep.data.readers.entries import Entry, Request, Statements, parse_json, read_text
from facesweep.data.readers.label_studio import is_label_studio, read_label_studio
from facesweep.data.readers.labelme import read_labelme
from facesweep.data.readers.lists import numbered_lines, read_list
from facesweep.data.readers.locating import is_image
from facesweep.data.readers.markup import READERS, read_markup
from facesweep.data.readers.names import SPLIT_WORDS, TRAIN, by_split, split_named
from facesweep.data.readers.table import is_table, read_table
from facesweep.data.readers.yolo import has_rows, label_file, parallel, read_yolo
from facesweep.data.readers.yolo_sets import yolo_splits
from facesweep.errors import DataError
from facesweep.io.folders import find_images, walk

Reader = Callable[[Statements], None]
_WHOLE_SUFFIXES = (".csv", ".tsv", ".json", ".dat")
_JSON_START = 1 << 22  # an image or a long list of classes may come first
_YAML_SUFFIXES = (".yaml", ".yml")


def _is_voc_list(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and "imagesets" in (part.lower() for part in path.absolute().parts[-3:-1])


def _read_voc_list(path: Path, statements: Statements) -> None:
    root = next(folder for folder in path.absolute().parents if folder.name.lower() == "imagesets").parent
    folder = next((each for each in root.iterdir() if each.name.lower() == "annotations"), root)
    files = {
        each.relative_to(folder).with_suffix("").as_posix(): each
        for each in walk(folder)
        if each.suffix.lower() == ".xml"
    }
    for where, line in numbered_lines(path, read_text(path)):
        name = line.replace("\\", "/")
        # A class's list says after each name whether the class is in the image.
        names = name, re.sub(r"\s-?[01]$", "", name).strip(), name.rpartition(".")[0]
        if file := next((files[each] for each in names if each in files), None):
            _read_file(file, statements)
        else:
            statements.problems.append(f"{where}: there is no {name}.xml in {folder}")


def _read_file(path: Path, statements: Statements) -> None:
    statements.files.append(path)
    suffix = path.suffix.lower()
    if suffix == ".xml":
        return read_markup(path, statements)
    if suffix in (".xlsx", ".xls", ".ods", ".zip") or is_image(path):
        raise DataError(
            f"{path}: this is not a label file. Give a folder of images, unpack an archive, or save a sheet as CSV"
        )
    text = read_text(path)
    if suffix == ".json" or text.lstrip().startswith("{"):
        document = parse_json(path, text)
        if isinstance(document, dict) and "shapes" in document:
            return read_labelme(path, document, statements)
        return (read_label_studio if is_label_studio(document) else read_coco)(path, document, statements)
    if _is_voc_list(path):
        return _read_voc_list(path, statements)
    return (read_table if suffix in (".csv", ".tsv") or is_table(text) else read_list)(path, text, statements)


def _read_files(paths: Sequence[Path], statements: Statements) -> None:
    for path in paths:
        _read_file(path, statements)


def _read_only_file(paths: Sequence[Path], statements: Statements) -> None:
    paths = [path for path in paths if path.name.startswith("instances_")] or paths  # COCO has captions beside them
    if len(paths) > 1:
        raise DataError(f"{paths[0].parent}: name one of its label files: {', '.join(map(str, paths[:5]))}")
    _read_file(paths[0], statements)


def _start(path: Path, length: int = 1 << 16) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(length)


def _root_tag(path: Path) -> str:
    """That of a VOC file for one that shows none, so that it is read and its fault is named."""
    match = re.search(r"<([\w:]+)", _start(path, 4096))
    return match[1] if match else "annotation"


def _labels_a_set(path: Path) -> bool:
    """Downloads come with notes, settings and results, in the same formats as labels."""
    if path.suffix.lower() == ".json":
        return (
            re.search(r'"(images|annotations|completions|original_width)"\s*:', _start(path, _JSON_START)) is not None
        )
    return path.suffix.lower() == ".dat" or is_table(_start(path))


def _with_suffix(files: Sequence[Path], *suffixes: str) -> list[Path]:
    return [path for path in files if path.suffix.lower() in suffixes]


def _readers(groups: dict[str, list[Path]], read: Callable[[list[Path], Statements], None]) -> dict[str, Reader]:
    return {name: partial(read, paths) for name, paths in groups.items()}


def _listed_splits(lists: Sequence[Path]) -> dict[str, Reader]:
    groups = by_split(lists, lambda path: split_named(path.stem))
    if "trainval" in groups:
        groups.setdefault(TRAIN, groups["trainval"])
    return _readers(groups, _read_files) if len(groups) > 1 else {}


def _yolo_folder(folder: Path, files: Sequence[Path], apart: Path | None) -> dict[str, Reader]:
    root = folder = folder.resolve()
    if apart is not None or not any(map(is_image, files)):
        root = apart.resolve() if apart else parallel(folder, ["labels"], "images")
    images = list(find_images(root)) if root.is_dir() else []
    labelled = {image for image in images if label_file(image, folder, apart and root)}
    if not labelled and (orphan := next(filter(has_rows, _with_suffix(files, ".txt")), None)):
        raise DataError(f"{orphan}: there is no image of this name. Name the images' folder with --images")

    def is_in_images(image: Path) -> bool:
        return "images" in (part.lower() for part in image.relative_to(root).parts)

    if labelled and all(map(is_in_images, labelled)):  # then the others are plots and previews, not background
        images = list(filter(is_in_images, images))
    groups = by_split(images, lambda image: split_named(*image.relative_to(root).parts[:-1]))
    return _readers(groups, partial(read_yolo, folder))


def _folder_splits(folder: Path, request: Request) -> dict[str, Reader]:
    def split_of_folder(path: Path) -> str:
        return split_named(*path.relative_to(folder).parts[:-1])

    def split_of_file(path: Path) -> str:
        return split_named(path.stem) or split_of_folder(path)

    files = [path for path in walk(folder) if path.is_file()]
    stems, texts = {path.stem for path in files if is_image(path)}, _with_suffix(files, ".txt")
    tags = {path: tag for path in _with_suffix(files, ".xml") if (tag := _root_tag(path)) in READERS}
    shapes = [path for path in _with_suffix(files, ".json") if re.search(r'"shapes"\s*:', _start(path, _JSON_START))]
    if shapes:  # a damaged one must not go unnoticed
        shapes = sorted({*shapes, *(path for path in _with_suffix(files, ".json") if path.stem in stems)})
    others = [] if tags or shapes else _with_suffix(files, *_WHOLE_SUFFIXES)
    whole, has_yolo = list(filter(_labels_a_set, others)), any(map(has_rows, texts))

    settings = [path for path in _with_suffix(files, *_YAML_SUFFIXES) if path.parent == folder]
    settings = [path for path in settings if re.search(r"^(train|val|test)\s*:", _start(path), re.MULTILINE)]
    if settings and (has_yolo or not (tags or shapes or whole)):
        settings = [path for path in settings if path.stem == "data"] or settings
        if len(settings) > 1:
            raise DataError(f"{folder}: name one of its YAML files: {', '.join(map(str, settings[:5]))}")
        if splits := yolo_splits(settings[0], request.find.images):
            return splits
    if tags:
        beside = folder.absolute().parent.glob("ImageSets/*/*.txt") if folder.name.lower() == "annotations" else []
        lists = [path for path in (*texts, *beside) if _is_voc_list(path) and path.stem.lower() in SPLIT_WORDS]
        groups = by_split(tags, lambda path: (split_of_folder if tags[path] == "annotation" else split_of_file)(path))
        main = [path for path in lists if path.parent.name.lower() in ("main", "imagesets")]
        return _listed_splits(main) or _readers(groups, _read_files)
    if shapes:
        return _readers(by_split(shapes, split_of_folder), _read_files)
    if whole:
        return _readers(by_split(whole, split_of_file), _read_only_file)
    lists = [path for path in texts if split_named(path.stem) and is_image(_start(path).strip().split("\n")[0].strip())]
    if splits := _listed_splits(lists):
        return splits
    if others and not has_yolo:  # these may be labels, and reading one says what is wrong with it
        return {"": partial(_read_only_file, others)}
    return _yolo_folder(folder, files, request.find.images)


def _split_of_image(folder: Path, statements: Statements, entry: Entry) -> str:
    with suppress(ValueError):  # a missing image is reported later
        if isinstance(image := statements.locate(entry), Path):
            return split_named(*image.resolve().relative_to(folder.resolve()).parts[:-1])
    return ""


def find_splits(path: Path, request: Request) -> dict[str, Callable[[], Statements]]:
    """A function that reads each split, so that one is read without the others. With no splits, its name is ""."""

    def run(read: Reader) -> Statements:
        read(statements := Statements(request))
        return statements

    if path.is_dir():
        readers = _folder_splits(path, request)
    elif path.suffix.lower() in (*_YAML_SUFFIXES, ".data"):
        images = request.find.images
        readers = yolo_splits(path, images) or _yolo_folder(path.parent, list(walk(path.parent)), images)
    else:
        readers = {"": partial(_read_file, path)}
    if "" not in readers:
        return {name: partial(run, read) for name, read in readers.items()}
    whole = run(readers[""])
    groups = by_split(whole.entries, lambda entry: entry.split)
    if "" in groups and path.is_dir() and not whole.problems:
        by_folder = by_split(whole.entries, partial(_split_of_image, request.find.images or path, whole))
        groups = by_folder if all(entry.image for entry in whole.entries) else groups
    return {name: partial(replace, whole, entries=entries) for name, entries in groups.items()}
