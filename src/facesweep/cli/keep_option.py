"""The --keep option of `facesweep redact`."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import click

from facesweep.io.writing import is_same_file

_NUMBERS = re.compile(r"\d+(,\d+)*")
_REGION = re.compile(r"(0*[1-9]\d*)[x×](0*[1-9]\d*)\+(\d+)\+(\d+)")


class KeepChoice(NamedTuple):
    file: str
    """Empty for every input."""
    faces: tuple[int | tuple[int, ...], ...]

    def is_for(self, source: Path) -> bool:
        return not self.file or is_same_file(self.file, source)


def _choice(text: str) -> KeepChoice:
    file, _, faces = text.rpartition(":")
    faces = re.sub(r"\s*([,x×+])\s*", r"\1", faces.strip().lower())
    if _NUMBERS.fullmatch(faces):
        return KeepChoice(file, tuple(map(int, faces.split(","))))
    if region := _REGION.fullmatch(faces):
        width, height, x, y = map(int, region.groups())
        return KeepChoice(file, ((x, y, width, height),))
    raise ValueError(f"'{text}' is neither faces' numbers, such as 1,4, nor WIDTHxHEIGHT+X+Y, such as 300x400+120+50")


keep_option = click.option(
    "--keep",
    type=_choice,
    multiple=True,
    metavar="[FILE:]FACES",
    help="Leave faces visible: by their numbers, as in 1,4, or those that stay in WIDTHxHEIGHT+X+Y. Repeatable.",
)


def check_choices(choices: Iterable[KeepChoice], sources: Callable[[], Iterable[Path]], is_one_file: bool) -> None:
    for choice in choices:
        if choice.file and not any(map(choice.is_for, sources())):
            raise click.UsageError(f"--keep: {choice.file} is not among the inputs.")
        if not choice.file and not is_one_file and isinstance(number := choice.faces[0], int):
            raise click.UsageError(f"--keep: each file has its own numbers, so name it, as in FILE:{number}.")
