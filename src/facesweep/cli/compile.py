"""facesweep compile"""

import click

from facesweep.cli import shared
from facesweep.cli.messages import say
from facesweep.options import thread_count


@click.command("compile")
@click.argument("names", nargs=-1, metavar="[LEVEL]...")
@click.option("--model", "models", multiple=True, help="A model of your own to cover too. It can be repeated.")
@shared.threads
def command(names: tuple[str, ...], models: tuple[str, ...], threads: int | None) -> None:
    """Compile the kernels now, for a container image.

    A later run compiles nothing, and uses the fastest LEVEL that its processor has. By default all are prepared,
    whatever this processor has.

    \b
    On x86-64: sse4, avx2, avx2-vnni, avx512, avx512-vnni, avx512-bf16
    On ARM:    neon, neon-dotprod
    """
    from facesweep.preparation.archives import levels_named, prepare

    with shared.usage_errors():
        levels = levels_named(names)
    folder = prepare(levels, models, thread_count(threads))
    say(f"Prepared {', '.join(level.name for level in levels)} in {folder}.")
