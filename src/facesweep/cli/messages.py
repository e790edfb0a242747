"""Messages and progress, which go to stderr."""

import logging
import sys
import time

import click

from facesweep.io.text import printable


def say(message: object) -> None:
    click.echo("\r\033[K" * sys.stderr.isatty() + printable(str(message)), err=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def counted_objects(number: int, label: str) -> str:
    """A user's class may have any plural, or be one already."""
    return counted(number, label) if label in ("face", "object") else f"{counted(number, 'object')} ({label})"


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in record.getMessage().split("\n"):
            say(line)


def show_log() -> None:
    logger = logging.getLogger("facesweep")
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [_Handler()], False


class Progress:
    """Counts a job's work and failures, on one line of a terminal or now and then in a log."""

    def __init__(self) -> None:
        self.done = self.failed = self.skipped = self.finished_before = self.uncropped = 0
        self._interval = 0.25 if sys.stderr.isatty() else 10.0
        self._started = self._shown = time.monotonic()

    def advance(self) -> None:
        self.done += 1
        now = time.monotonic()
        if now - self._shown > self._interval:
            self._shown, line = now, f"{self.done:,} done, {self.done / (now - self._started):.0f} a second"
            click.echo(f"\r\033[K{line}\r" if sys.stderr.isatty() else f"{line}\n", err=True, nl=False)

    def fail(self, error: Exception) -> None:
        self.failed += 1
        is_raw = isinstance(error, OSError) and error.filename
        say(
            f"Error: {error.filename}: {error.strerror}" if isinstance(error, OSError) and is_raw else f"Error: {error}"
        )

    def without_crop(self, message: str) -> None:
        self.uncropped += 1
        say(message)

    def skip(self, path: object) -> None:
        self.skipped += 1

    def finish(self, summary: str) -> None:
        """Say how it went, and exit with 1 if anything failed."""
        notes = [
            (self.finished_before, "An earlier run finished {}."),
            (self.uncropped, "{} gave no crop."),
            (self.failed, "{} failed."),
            (self.skipped, "Passed over {} of other types."),
        ]
        say(" ".join([summary, *(note.format(counted(files, "file")) for files, note in notes if files)]))
        if self.failed:
            raise click.exceptions.Exit(1)
