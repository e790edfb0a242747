"""A job's input files."""

import errno
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath
from typing import NamedTuple

from facesweep.errors import OutputError
from facesweep.io.addresses import is_address, without_secrets
from facesweep.io.folders import is_pipe_or_device, walk
from facesweep.io.writing import is_same_file


class Input(NamedTuple):
    name: str
    """As the user would write it."""
    path: Path
    """Absolute, for workers in other folders."""
    relative: PurePath
    """Its place below an output folder. No two files share one."""
    address: str = ""
    """A stream's, with its password. The other fields are without."""


def absolute(name: str | Path) -> Path:
    """Without "..", but with links left as they are, so that outputs are laid out as the user sees the inputs."""
    return Path(os.path.abspath(name))  # noqa: PTH100


def common_parent(folders: Sequence[PurePath]) -> PurePath | None:
    """None for folders on several Windows drives."""
    parent = folders[0]
    for folder in folders:
        if folder.drive.lower() != parent.drive.lower():
            return None
        while not folder.is_relative_to(parent) and parent != parent.parent:
            parent = parent.parent
    return parent


def place_below(parent: PurePath | None, path: PurePath) -> PurePath:
    """The path from the parent. Failing that it is the whole path, with its drive or its share as folders."""
    if parent is not None and path.is_relative_to(parent):
        return path.relative_to(parent)
    drive = [part.removesuffix(":") for part in path.drive.split("\\") if part.strip("?.")]
    return PurePath(*["_elsewhere"] * (parent is not None), *drive, *path.parts[1:])


def _stream(address: str) -> Input:
    name = without_secrets(address)
    return Input(name, Path(name).absolute(), PurePath(re.sub(r"[^\w.-]+", "_", name)[:150]), address)


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Inputs:
    """Named files, and the files in named folders that have one of the suffixes. Output folders are not searched."""

    names: Sequence[str]
    suffixes: Collection[str]
    output_folders: Collection[Path] = ()
    listed: Iterable[str] = ()
    """What the name "-" stands for."""

    def __post_init__(self) -> None:
        for folder in self.output_folders:
            if any(is_same_file(folder, each) for each in self.folders):
                raise OutputError(f"{folder}: outputs need a folder other than the inputs'")

    @property
    def folders(self) -> list[Path]:
        return [Path(name) for name in self.names if os.path.isdir(name)]  # noqa: PTH112

    def find(
        self, on_error: Callable[[OSError], None] = _ignore, on_skip: Callable[[Path], None] = _ignore
    ) -> Iterator[Input]:
        local = [name for name in self.names if not is_address(name)] or ["."]
        places = [absolute(name) if os.path.isdir(name) else absolute(name).parent for name in local]  # noqa: PTH112
        parent, excluded = common_parent(places), {Path(os.path.realpath(folder)) for folder in self.output_folders}

        def as_input(name: str) -> Input:
            return Input(name, Path(name).absolute(), place_below(parent, absolute(name)))

        as_folder = lru_cache(1)(as_input)  # paths are slow to parse, so a folder's files share its own

        def as_found(path: Path) -> Input:
            folder = as_folder(os.path.dirname(path) or ".")  # noqa: PTH120
            return Input(str(path), folder.path / path.name, folder.relative / path.name)

        for given in dict.fromkeys(self.names):
            for name in self.listed if given == "-" else [given]:
                if is_address(given):
                    yield _stream(given)
                elif is_address(name):
                    on_error(OSError(errno.EINVAL, "an address in a list is never fetched", without_secrets(name)))
                elif given == "-" and is_pipe_or_device(name):
                    on_skip(Path(name))
                elif not os.path.isdir(name):  # noqa: PTH112
                    yield as_input(name)
                else:
                    for path in walk(Path(name), excluded, on_error):
                        if path.suffix.lower() in self.suffixes:
                            yield as_found(path)
                        else:
                            on_skip(path)
