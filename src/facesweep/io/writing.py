"""The one rule for writing a file: whole or not at all, over another only on request, and never over an input."""

import hashlib
import io
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from facesweep.errors import FacesweepError, OutputError
from facesweep.io.folders import is_pipe_or_device

MARK = "facesweep"
"""Pictures and videos name us as their software, which tells them from the user's originals."""
_drafts: set[Path] = set()


def is_same_file(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> bool:
    try:
        return Path(first).samefile(second)
    except OSError, ValueError:
        return False


@dataclass(frozen=True)
class InputFiles:
    """Files that are known by any path or link to them."""

    paths: Iterable[str | os.PathLike[str]]

    def __contains__(self, path: object) -> bool:
        return isinstance(path, Path) and any(is_same_file(path, each) for each in self.paths)


@dataclass(frozen=True)
class Output:
    """A file to write. A link is written through, and a file that is replaced keeps its mode."""

    path: Path
    overwrite: bool = False
    inputs: Container[Path] = ()
    mark: str = MARK
    """What a picture or a video gives as its software."""

    @property
    def is_device(self) -> bool:
        """Such as a pipe or /dev/stdout, which holds nothing to lose."""
        return is_pipe_or_device(self.path)

    def check(self) -> None:
        """Refuse now what writing would refuse, before the long work."""
        if not os.path.lexists(self.path):
            return
        if self.path in self.inputs:
            raise OutputError(f"{self.path}: the output would overwrite an input")
        if self.path.is_dir() or self.is_device:
            raise OutputError(f"{self.path}: it exists and is not a regular file")
        if not self.overwrite:
            raise OutputError(f"{self.path} exists. Choose another name, or add --overwrite")

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except FacesweepError, BrokenPipeError:
            raise
        except OSError as error:
            raise OutputError(f"{self.path}: it cannot be written ({error.strerror or error})") from None

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A hidden, empty file to write to, which takes the output's place if the block succeeds."""
        self.check()
        path = Path(os.path.realpath(self.path))
        # The folder's name is fixed, so that the next run clears what a kill left. The draft's is not, so that two
        # runs never write to one file.
        folder = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.partial")
        draft = folder / uuid.uuid4().hex
        try:
            _drafts.add(draft)
            with self._naming_errors():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                old = path.stat() if path.exists() else None
                draft.touch(0o600 if old else 0o666)
                yield draft
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
                if old:
                    _inherit(draft, old)
                self.check()  # it may have appeared meanwhile
                draft.replace(path)
        finally:
            _discard(draft)

    def write(self, contents: bytes | memoryview) -> None:
        with self.draft() as draft:
            draft.write_bytes(contents)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """A draft that is open for text."""
        if self.is_device:
            with self.stream() as file:
                yield file
        else:
            with self.draft() as draft, _as_text(draft.open("wb")) as file:
                yield file

    @contextmanager
    def stream(self, append: bool = False) -> Iterator[TextIO]:
        """A text file that others may read as it grows. It grows at each `flush`, by all that was written or none."""
        if self.is_device:
            with self._naming_errors(), _as_text(self.path.open("wb")) as file:
                yield file
            return
        if not append:
            self.write(b"")
        with self._naming_errors():
            raw = self.path.open("ab", buffering=0)
        with raw:
            records = _Records(raw, self)
            yield records
            records.flush()


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
    with suppress(OSError):
        draft.parent.rmdir()
    _drafts.discard(draft)


def discard_drafts() -> None:
    """For a process that is about to end without unwinding."""
    for draft in list(_drafts):
        _discard(draft)


def _as_text(file: io.BufferedWriter) -> TextIO:
    return io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")


def _inherit(draft: Path, old: os.stat_result) -> None:
    if sys.platform != "win32":
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, *owner)
    with suppress(PermissionError):  # FAT has no modes
        draft.chmod(stat.S_IMODE(old.st_mode))


class _Records(io.StringIO):
    def __init__(self, file: io.FileIO, output: Output) -> None:
        super().__init__(newline="")
        self._file, self._output, self._size = file, output, file.tell()

    def flush(self) -> None:
        record = rest = self.getvalue().encode("utf-8", "surrogateescape")
        self.truncate(self.seek(0))
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except BaseException:
            with self._output._naming_errors():
                self._file.truncate(self._size)
                raise
        self._size += len(record)
