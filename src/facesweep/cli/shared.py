"""Options that several commands have."""

import io
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import click

from facesweep.errors import OutputError
from facesweep.io.writing import InputFiles, Output
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import DEFAULT_THRESHOLD, Size

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _size(text: str) -> Size:
    """Pixels become a number. The library checks whatever else is given."""
    try:
        return float(text)
    except ValueError:
        return text


model = click.option(
    "--model", default=DEFAULT_MODEL, help="A name from `facesweep models`, an .npz model or an OpenCV .xml cascade."
)
threads = click.option("--threads", type=click.IntRange(1), show_default="every core", help="Threads to use.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace files that exist. An input is never replaced.")
max_size = click.option(
    "--max-size",
    type=_size,
    metavar="SIZE",
    show_default="the model's; none for face",
    help="The largest object height to scan for, likewise.",
)
scale_step = click.option(
    "--scale-step", type=click.FloatRange(1.01, 4), show_default="the model's", help="The ratio between scanned sizes."
)


def min_size(shown: str = "the model's; 24 for face") -> Decorator:
    text = "The smallest object height to scan for: pixels, or a share of the shorter side, as in 5%. Larger is faster."
    return click.option("--min-size", type=_size, metavar="SIZE", show_default=shown, help=text)


def threshold(default: float = DEFAULT_THRESHOLD) -> Decorator:
    text = "The lowest score to keep, from 0 to 1. Lower gives more recall, and more false positives."
    return click.option("--threshold", type=float, default=default, help=text)


def rotations(default: bool = False) -> Decorator:
    return click.option("--rotations/--no-rotations", default=default, help="Find objects at any roll angle (slower).")


@contextmanager
def usage_errors() -> Iterator[None]:
    """The library checks its arguments; here a bad one is wrong usage."""
    try:
        yield
    except (ValueError, OutputError) as error:
        raise click.UsageError(str(error)) from None


def checked_output(path: Path, overwrite: bool, *inputs: str | Path, others: Iterable[Path] = ()) -> Output:
    """`others` are inputs too, of which there may be too many to keep."""
    with usage_errors():
        Output(path, overwrite, InputFiles(itertools.chain(inputs, others))).check()
    return Output(path, overwrite, InputFiles(inputs))


def stdout(layout: str) -> TextIO:
    """CSV is for programs, so it is in UTF-8 whatever the terminal's encoding is."""
    if layout == "csv" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    return sys.stdout


def listed_paths() -> Iterator[str]:
    """The paths on stdin, one a line."""
    lines = (os.fsdecode(line).lstrip("\ufeff").rstrip("\r\n") for line in sys.stdin.buffer)
    return (line for line in lines if line.strip())
