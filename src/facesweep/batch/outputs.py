"""Where a job's pictures and videos go, and which of them an earlier run has finished."""

import hashlib
import os
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from facesweep.batch.inputs import Input, Inputs
from facesweep.errors import OutputError
from facesweep.io.appearance import has_transparency
from facesweep.io.folders import is_video
from facesweep.io.pictures import picture_mark
from facesweep.io.writing import MARK, InputFiles, Output


def settings_digest(model_file: Path, *settings: object) -> str:
    """What tells a job from one with another model or other options."""
    return hashlib.sha256(model_file.read_bytes() + repr(settings).encode()).hexdigest()


def _mark_in(path: Path) -> str:
    if not os.path.isfile(path):  # noqa: PTH113
        return ""
    if is_video(path):
        from facesweep.io.video import video_mark

        return video_mark(path)
    return picture_mark(path)


def _identity(path: Path) -> tuple[int, int, int] | None:
    """The same by every path and link to a file. The device is left out, as it differs between machines."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _files_in_the_way(inputs: Inputs) -> Iterator[Path]:
    for place in {source.relative.parent for source in inputs.find()}:
        for folder in inputs.output_folders:
            with suppress(OSError, ValueError):
                yield from (folder / place).iterdir()


@dataclass(frozen=True)
class _Originals:
    """The inputs that a job could replace."""

    identities: Collection[object] = ()
    folders: Collection[Path] = ()
    """Input folders. An output folder in one is not searched, but what we did not write there is still an original."""

    @classmethod
    def among(cls, inputs: Inputs) -> Self:
        in_the_way = set(map(_identity, _files_in_the_way(inputs))) - {None}
        identities = in_the_way.intersection(_identity(source.path) for source in inputs.find()) if in_the_way else ()
        return cls(identities, [folder.resolve() for folder in inputs.folders])

    def __contains__(self, path: object) -> bool:
        assert isinstance(path, Path)
        is_among_inputs = any(map(Path(os.path.realpath(path)).is_relative_to, self.folders))
        return _identity(path) in self.identities or (is_among_inputs and _mark_in(path).partition(" ")[0] != MARK)


@dataclass(frozen=True)
class Outputs:
    settings: str
    overwrite: bool
    resume: bool
    originals: _Originals
    started: float = field(default_factory=time.time)

    @classmethod
    def of(cls, inputs: Inputs, settings: str, overwrite: bool, resume: bool) -> Self:
        originals = _Originals.among(inputs) if overwrite and inputs.output_folders else _Originals()
        return cls(settings, overwrite, resume, originals)

    def mark(self, source: Input) -> str:
        """Our name, and a digest of the settings and the source's bytes. Neither can be read back from it."""
        if not os.path.isfile(source.path):  # noqa: PTH113
            return f"{MARK} {uuid.uuid4().hex[:16]}"  # a camera or a pipe never gives the same twice
        with source.path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(self.settings.encode()))
        return f"{MARK} {digest.hexdigest()[:16]}"

    def claim(self, path: Path, source: Input, mark: str) -> Output | None:
        """The file to write, or None if it is finished."""
        Output(path, True, InputFiles([source.path])).check()
        if os.path.isfile(path) and (self.resume or not self.overwrite):  # noqa: PTH113
            if _mark_in(path) == mark:
                # A worker that died may have written it in this very run.
                if self.resume or path.stat().st_mtime > self.started:
                    return None
                raise OutputError(f"{path} exists and is finished. Add --resume to keep it, or --overwrite")
            if not self.overwrite:
                raise OutputError(
                    f"{path} exists, but was not made from this file as it is now with this model and these options. "
                    "To replace it, add --overwrite"
                )
        output = Output(path, self.overwrite, self.originals, mark)
        output.check()
        return output


def _renamed(source: Input, folder: Path, suffix: str) -> Path:
    """A longer name, which none of the source's neighbours has."""
    name = source.relative.name + suffix
    while os.path.lexists(source.path.with_name(name)):
        name += suffix
    return folder / source.relative.with_name(name)


def copy_path(source: Input, folder: Path, picture_suffixes: Collection[str]) -> Path:
    """Under the source's own name if its format can be written."""
    suffix = source.relative.suffix.lower()
    if is_video(source.path):
        from facesweep.io.video import CONTAINERS

        return folder / source.relative if suffix in CONTAINERS else _renamed(source, folder, ".mp4")
    if suffix in picture_suffixes:
        return folder / source.relative
    return _renamed(source, folder, ".png" if source.path.is_file() and has_transparency(source.path) else ".jpg")
