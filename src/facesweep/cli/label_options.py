"""The options that choose from labels, which `train` and `evaluate` share."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from facesweep.cli import shared
from facesweep.errors import SeveralClassesError

class_name = click.option(
    "--class", "class_name", multiple=True, metavar="NAME", help="A class to use, or NEW=A,B to merge some. Repeatable."
)
images = click.option("--images", type=shared.FOLDER, help="The folder of the images, if they are not near the labels.")


@contextmanager
def one_class_errors(chosen: tuple[str, ...]) -> Iterator[None]:
    """Asking for several classes where only one will do is wrong usage."""
    try:
        yield
    except SeveralClassesError as error:
        if chosen:
            raise click.UsageError(str(error)) from None
        raise
