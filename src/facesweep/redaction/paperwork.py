"""What a job writes beside its copies: the saved boxes and the review page."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self, TextIO

from facesweep.errors import OutputError
from facesweep.io.folders import IMAGE_SUFFIXES, is_video
from facesweep.io.writing import InputFiles, Output, is_same_file
from facesweep.redaction.plan import Plan

if TYPE_CHECKING:
    from facesweep.redaction.review import Review


def _is_inside(path: Path, folder: Path) -> bool:
    """As it is written or through links, and whatever the letter case where that makes no difference."""
    places = (Path(resolve(path)) for resolve in (os.path.abspath, os.path.realpath))
    return any(
        os.path.realpath(each) == os.path.realpath(folder) or is_same_file(each, folder)
        for place in places
        for each in (place, *place.parents)
    )


def _checked(path: Path, overwrite: bool, inputs: Iterable[Path]) -> Output:
    Output(path, overwrite, InputFiles(inputs)).check()
    return Output(path, overwrite)


class Paperwork:
    """Both are written whole at the end, and not at all if no file was done.

    Resuming replaces an earlier run's page, and its boxes if none of their lines would be lost.
    """

    def __init__(self, output: Path, overwrite: bool, resume: bool = False) -> None:
        self._output, self._overwrite, self._resume = output, overwrite, resume
        self._boxes: Output | None = None
        self._page: Output | None = None
        self._lines: TextIO | None = None
        self._earlier_lines: set[int] = set()
        self._stack, self._has_files = ExitStack(), False

    def save_boxes_to(self, path: Path, inputs: Iterable[Path]) -> None:
        if path.suffix.lower() in (*IMAGE_SUFFIXES, ".html", ".htm", ".csv", ".xml") or is_video(path):
            raise OutputError(f"{path}: boxes are saved as JSON lines, so give a name such as boxes.jsonl")
        self._boxes = _checked(path, self._overwrite or self._resume, inputs)
        if path.exists() and not self._overwrite:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                self._earlier_lines = {hash(line.strip()) for line in file if line.strip()}

    def report_to(self, path: Path, inputs: Iterable[Path]) -> None:
        from facesweep.redaction.report import Report, is_report

        if path.suffix.lower() not in (".html", ".htm"):
            raise OutputError(f"{path}: a report's name must end in .html")
        if _is_inside(path, self._output):
            raise OutputError(f"{path}: the report holds uncovered faces, so it must be outside {self._output}")
        is_earlier = self._resume and path.is_file() and is_report(path)
        self._page, self._report = _checked(path, self._overwrite or is_earlier, inputs), Report()

    def add(self, name: str, plan: Plan, review: Review | None) -> None:
        self._has_files = True
        if review:
            self._report.add(name, review)
        if self._boxes:
            self._lines = self._lines or self._stack.enter_context(self._boxes.text())
            for line in map(json.dumps, plan.records(name)):
                self._earlier_lines.discard(hash(line))
                print(line, file=self._lines)

    def fail(self, error: Exception) -> None:
        if self._page:
            self._report.fail(error)

    @contextmanager
    def writing(self) -> Iterator[Self]:
        with self._stack:
            yield self
            if self._page and self._has_files:
                self._report.write(self._page)
            if self._boxes and self._has_files and self._earlier_lines:
                raise OutputError(
                    f"{self._boxes.path} was left as it is: it has lines that this job would not write. "
                    "To cover its boxes, give it to --boxes. To replace it, add --overwrite"
                )
