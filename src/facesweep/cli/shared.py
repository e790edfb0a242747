"""Options that several commands have."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from facesweep.errors import OutputError
from facesweep.io.writing import InputFiles, Output
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import DEFAULT_MIN_SIZE, DEFAULT_THRESHOLD, Size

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
class_name = click.option("--class", "class_name", help="The class to use, if the labels have several.")
max_size = click.option(
    "--max-size", type=_size, metavar="SIZE", help="The largest object height to scan for, likewise."
)
scale_step = click.option(
    "--scale-step", type=click.FloatRange(1.01, 4), show_default="the model's", help="The ratio between scanned sizes."
)


def min_size(default: float = DEFAULT_MIN_SIZE) -> Decorator:
    text = "The smallest object height to scan for: pixels, or a share of the shorter side, as in 5%. Larger is faster."
    return click.option("--min-size", type=_size, metavar="SIZE", default=default, help=text)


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


def checked_output(path: Path, overwrite: bool, *inputs: str | Path) -> Output:
    output = Output(path, overwrite, InputFiles(inputs))
    with usage_errors():
        output.check()
    return output


def listed_paths() -> Iterator[str]:
    """The paths on stdin, one a line."""
    lines = (os.fsdecode(line).lstrip("\ufeff").rstrip("\r\n") for line in sys.stdin.buffer)
    return (line for line in lines if line.strip())
