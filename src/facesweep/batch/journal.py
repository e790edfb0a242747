"""The hidden file beside JSON lines results that says what is finished, so that a job can be resumed."""

import json
import logging
import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TextIO

from facesweep.batch.inputs import Input, absolute
from facesweep.errors import OutputError
from facesweep.io.writing import Output

_RECORD_START = b'{"image"'


class _Entry(NamedTuple):
    name: str
    path: str
    version: str
    records: int


def _version(path: Path) -> str | None:
    """What changes when a file does. A camera and a missing file have none."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return None


def _named_lines(results: Path) -> Iterator[tuple[str, bytes]]:
    """Each record with its image's name, but for a half-written last one."""
    with results.open("rb") as file:
        for number, line in enumerate(file, 1):
            line = line.removeprefix(b"\xef\xbb\xbf")
            if not line.strip():
                continue
            try:
                name = os.fspath(json.loads(line)["image"])
            except ValueError, LookupError, TypeError, RecursionError:
                is_one_unended_line = line.splitlines() == [line]
                if is_one_unended_line and _RECORD_START.startswith(line[: len(_RECORD_START)]):
                    return
                raise OutputError(f"{results}, line {number}: it is not a result, so the file is left alone") from None
            yield name, line.removesuffix(b"\n") + b"\n"


class Journal:
    """Its first line is the job's settings. Each other line is a file whose records are all in the results."""

    def __init__(self, results: Output, settings: str) -> None:
        self._results, self._settings = results, settings
        path = Path(os.path.realpath(results.path))
        self._output = Output(path.with_name(f".{path.name}.resume"), overwrite=True, inputs=results.inputs)
        self._versions: dict[str, str | None] = {}
        self._finished: Collection[str] = ()
        self.passed_over = 0

    def _read(self) -> tuple[str | None, list[_Entry]]:
        """A line that cannot be read only means that its file is done again."""
        settings, entries = None, []
        with suppress(FileNotFoundError), self._output.path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError, RecursionError):
                    match json.loads(line):
                        case {"settings": str(digest)}:
                            settings = digest
                        case [str(name), str(path), str(version), int(records)]:
                            entries.append(_Entry(name, path, version, records))
        return settings, entries

    def _write(self, entries: Iterable[_Entry]) -> None:
        with self._output.text() as file:
            file.writelines(json.dumps(line) + "\n" for line in [{"settings": self._settings}, *entries])
        with suppress(PermissionError):
            shutil.copymode(self._results.path, self._output.path)  # it holds the same names

    def _resume(self, sources: Iterable[Input]) -> bool:
        """Take out the records of the sources that are not finished. False if the job has to start again."""
        records, size = Counter[str](), 0
        for name, line in _named_lines(self._results.path):
            records[name] += 1
            size += len(line)
        settings, entries = self._read()
        if settings not in (None, self._settings):
            if records and not self._results.overwrite:
                raise OutputError(
                    f"{self._results.path} was made with another model or other options. "
                    "Give the same ones, or add --overwrite to start again"
                )
            return False
        if settings is None:
            entries = []
            if records:
                logging.getLogger(__name__).info(f"{self._output.path} is missing, so every input is done again.")
        versions = {str(absolute(source.path)): _version(source.path) for source in sources}
        # A file is known by its path, whatever a run calls it, or else by its name, if all of the job has moved.
        paths = {name: str(absolute(name)) for name in records}
        paths |= {entry.name: entry.path for entry in entries if entry.path in versions}
        expected = Counter[str]()
        for entry in entries:
            if entry.name in records and versions.get(paths[entry.name]) in (None, entry.version):
                expected[entry.name] += entry.records
        whole = {name for name, count in records.items() if count == expected[name]}
        stale = {name for name in records.keys() - whole if versions.get(paths[name])}
        self._finished = {paths[name] for name in whole if versions.get(paths[name])}
        self._write(entry for entry in entries if entry.name in whole)
        if stale or size != self._results.path.stat().st_size:
            with replace(self._results, overwrite=True).draft() as draft, draft.open("wb") as file:
                file.writelines(line for name, line in _named_lines(self._results.path) if name not in stale)
        return True

    @contextmanager
    def opened(self, resumed_sources: Iterable[Input] | None) -> Iterator[TextIO]:
        """The results, to write to."""
        if resumed_sources is None or not self._results.path.exists() or not self._resume(resumed_sources):
            self._results.write(b"")
            self._write([])
        with self._results.stream(append=True) as results, self._output.stream(append=True) as self._file:
            yield results

    def unfinished(self, sources: Iterable[Input]) -> Iterator[Input]:
        for source in sources:
            if self._finished and str(absolute(source.path)) in self._finished:
                self.passed_over += 1
                continue
            # The version from before it is read, so that a change meanwhile is not missed.
            self._versions.setdefault(source.name, _version(source.path))
            yield source

    def close_entry(self, source: Input, records: int | None) -> None:
        """Call this once a source's records are written, or with None if it failed."""
        version = self._versions.pop(source.name, None)
        if version and records:
            self._file.write(json.dumps([source.name, os.path.normpath(source.path), version, records]) + "\n")
            self._file.flush()
