"""The `facesweep` command. Its modules import the library only when a command runs, so that help is instant."""

import atexit
import gc
import io
import signal
import sys
from typing import Any

import click

from facesweep.cli import classify, compile, detect, evaluate, export, inspect, models, redact, train
from facesweep.cli.messages import show_log
from facesweep.errors import FacesweepError
from facesweep.io.text import printable


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        # By default SIGTERM would skip the clean-up of half-written files.
        usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (FacesweepError, OSError) as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None
        except MemoryError:
            raise click.ClickException("there is not enough memory") from None
        finally:
            signal.signal(signal.SIGTERM, usual)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="facesweep")
def main() -> None:
    """Find faces, or any object that you train it on, in photos and video."""
    show_log()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not fit the terminal's encoding
    # Collecting among the objects that Numba's import makes, then and at exit, takes longer than a detection.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


for _module in (detect, redact, train, evaluate, classify, models, inspect, export, compile):
    main.add_command(_module.command)
