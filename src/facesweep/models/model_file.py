"""The model file: a versioned .npz that holds a model's fields under dotted names, and no pickle."""

import dataclasses
import pkgutil
import typing
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from facesweep.errors import ModelError, cause_of
from facesweep.io.writing import Output
from facesweep.methods.base import Model
from facesweep.methods.registry import KINDS

FORMAT_VERSION = 2
LARGEST_CONTENTS = 256 << 20
# A model's own fields as format 1 named them, and as they are named now.
_FORMAT_1_FIELDS = {
    "floor": "threshold",
    "floors": "rejection_thresholds",
    "screen": "small_network",
    "judge": "large_network",
    "proposal_floor": "proposal_threshold",
    "screen_floor": "small_threshold",
    "judge_floor": "large_threshold",
}
_OPTIONAL_FIELDS = ("sizes", "crowding", "views", "classes")  # format 1 lacks them, and means their defaults
_BOUNDED_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # others unpack beyond an entry's stated size
_SCALAR_KINDS = {bool: "b", int: "iu", float: "fiu", str: "U"}


def _flatten(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _flatten(getattr(value, field.name), f"{name}.{field.name}")
    elif isinstance(value, tuple):
        yield f"{name}.count", len(value)
        for index, part in enumerate(value):
            yield from _flatten(part, f"{name}.{index}")
    else:
        yield name, value


def _is_left_out(field: str, owner: str, arrays: Mapping[str, np.ndarray]) -> bool:
    return field in _OPTIONAL_FIELDS and not any(key.startswith(f"{owner}.{field}") for key in arrays)


def _rebuild(kind: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        types = typing.get_type_hints(kind)
        fields = (field.name for field in dataclasses.fields(kind) if not _is_left_out(field.name, name, arrays))
        return kind(**{field: _rebuild(types[field], f"{name}.{field}", arrays) for field in fields})
    if typing.get_origin(kind) is tuple:
        count = _rebuild(int, f"{name}.count", arrays)
        return tuple(_rebuild(typing.get_args(kind)[0], f"{name}.{index}", arrays) for index in range(count))
    if name not in arrays:
        raise ModelError(f"it is not a complete facesweep model: '{name}' is missing")
    array = np.asarray(arrays[name], order="C")
    if kind is np.ndarray:
        return array
    if array.ndim or array.dtype.kind not in _SCALAR_KINDS[kind]:
        raise ModelError(f"'{name}' should be one {kind.__name__}")
    return kind(array)


def write_model(model: Model, output: Output) -> None:
    with output.draft() as draft, draft.open("wb") as file:
        entries = dict(_flatten(model, "model"))
        np.savez_compressed(file, allow_pickle=False, format=FORMAT_VERSION, kind=model.kind, **entries)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_CONTENTS:
                raise ModelError(f"it unpacks to more than the limit of {LARGEST_CONTENTS >> 20} MB")
            if any(entry.compress_type not in _BOUNDED_COMPRESSIONS for entry in archive.infolist()):
                raise ModelError("it is not a model file, as it is compressed in a way that NumPy's files are not")
            entries = ((name.removesuffix(".npy"), archive.open(name)) for name in archive.namelist())
            return {name: np.lib.format.read_array(entry, allow_pickle=False) for name, entry in entries}
    except ModelError:
        raise
    except Exception as error:  # zipfile and NumPy have many ways to say that a file is damaged
        raise ModelError(cause_of(error, "it is not a model file, or it is damaged")) from None


def _from_format_1(name: str) -> str:
    return ".".join(_FORMAT_1_FIELDS.get(part, part) for part in name.split("."))


def read_model(path: Path) -> Model:
    try:
        arrays = _read_arrays(path)
        version, kind = _rebuild(int, "format", arrays), _rebuild(str, "kind", arrays)
        if not 1 <= version <= FORMAT_VERSION or kind not in KINDS:
            raise ModelError(f"it holds a '{kind}' model in format {version}, which needs a newer facesweep")
        if version == 1:
            arrays = {_from_format_1(name): array for name, array in arrays.items()}
        return _rebuild(pkgutil.resolve_name(KINDS[kind].class_path), "model", arrays)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
