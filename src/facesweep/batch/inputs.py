"""A job's input files, and where their outputs go."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from facesweep.errors import OutputError
from facesweep.io.folders import walk


class Input(NamedTuple):
    name: str
    """As the user would write it."""
    path: Path
    """Absolute, for workers in other folders."""
    relative: Path
    """Its place below an output folder. No two files share one."""


def _absolute(name: str | Path) -> Path:
    """Without "..", but with links left as they are, so that outputs are laid out as the user sees the inputs."""
    return Path(os.path.abspath(name))  # noqa: PTH100


@dataclass(frozen=True)
class Inputs:
    """Files and folders, without the job's own output folders."""

    names: Sequence[str]
    output_folders: Collection[Path] = ()

    @cached_property
    def _folders(self) -> list[Path]:
        return [Path(name).resolve() for name in self.names if os.path.isdir(name)]  # noqa: PTH112

    @cached_property
    def _files(self) -> set[Path]:
        return {Path(os.path.realpath(name)) for name in self.names if self.output_folders}

    @cached_property
    def _excluded(self) -> set[Path]:
        return {folder.resolve() for folder in self.output_folders}

    def __post_init__(self) -> None:
        for folder in self._excluded.intersection(self._folders):
            raise OutputError(f"{folder}: outputs need a folder other than the inputs'")
        _ = self._files  # resolved here, as a worker may have another working folder

    def protect(self, target: Path) -> None:
        """Refuse an output path that is one of the inputs."""
        path = target.resolve()
        is_input = path in self._files or any(
            path.is_relative_to(folder)
            and not any(path.is_relative_to(out) and out.is_relative_to(folder) for out in self._excluded)
            for folder in self._folders
        )
        if is_input and path.exists():
            raise OutputError(f"{target}: the output would overwrite an input")

    def find(
        self,
        suffixes: Collection[str],
        on_error: Callable[[OSError], None],
        on_skip: Callable[[Path], None],
        listed: Iterable[str] = (),
    ) -> Iterator[Input]:
        """Named files, and the files in named folders that have one of the suffixes. `listed` stands for "-"."""
        places = [_absolute(name) if os.path.isdir(name) else _absolute(name).parent for name in self.names]  # noqa: PTH112
        base = Path(os.path.commonpath(places))
        for given in dict.fromkeys(self.names):
            for name in listed if given == "-" else [given]:
                if not os.path.isdir(name):  # noqa: PTH112
                    yield self._input(name, base)
                    continue
                for path in walk(Path(name), self._excluded, on_error):
                    if path.suffix.lower() in suffixes:
                        yield self._input(str(path), base)
                    else:
                        on_skip(path)

    @staticmethod
    def _input(name: str, base: Path) -> Input:
        path = _absolute(name)
        relative = path.relative_to(base) if path.is_relative_to(base) else Path("_elsewhere", *path.parts[1:])
        return Input(name, Path(name).absolute(), relative)


def output_path(source: Input, folder: Path, kept_suffixes: Collection[str], other_suffix: str) -> Path:
    """The input's own name if its format can be written, or else a longer one that none of its neighbours has."""
    name = source.relative.name
    if source.relative.suffix.lower() not in kept_suffixes:
        name += other_suffix
        while source.path.with_name(name).exists():
            name += other_suffix
    return folder / source.relative.with_name(name)
