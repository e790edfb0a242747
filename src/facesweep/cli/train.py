"""facesweep train"""

import shlex
from pathlib import Path
from typing import Any

import click

from facesweep.cli import label_options, shared
from facesweep.cli.messages import say
from facesweep.methods.registry import DEFAULT_METHOD, LEARNERS, METHODS, NORMALISATIONS

_METHOD_SETTINGS = (
    "rounds",
    "size",
    "learner",
    "cell_size",
    "templates",
    "components",
    "with_error",
    "normalisation",
    "channel_mean",
)


@click.command("train", short_help="Train a detector on your own objects.")
@click.argument("labels", required=False)
@click.option("--positives", metavar="PATH", help="A folder of crops of the object, or a .vec or info.dat file.")
@click.option("--negatives", metavar="PATH", help="A folder of images without the object, or a bg.txt file.")
@click.option("--output", "-o", type=shared.FILE, required=True, help="The .npz model to write.")
@click.option("--method", type=click.Choice(list(METHODS)), show_default=f"{DEFAULT_METHOD}; ferns with --size")
@label_options.class_name
@click.option("--split", metavar="NAME", show_default="train", help="The split of LABELS to train on.")
@label_options.images
@click.option("--mirror/--no-mirror", default=True, help="Whether the object's mirror image is the object too.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Stop after about this long.")
@click.option("--resume", is_flag=True, help="Go on with a run that was stopped.")
@shared.overwrite
@click.option("--held-out", metavar="LABELS", help="Calibrate on these photos, which are never trained on.")
@click.option("--seed", type=click.IntRange(0), default=0)
@shared.threads
@shared.scale_step
@click.option("--rounds", type=click.IntRange(1), help="networks: the rounds of learning. hog: those of mining.")
@click.option("--size", type=click.IntRange(1, 20_000), help="Boosted methods: the most weak classifiers.")
@click.option("--learner", type=click.Choice(LEARNERS), help="viola-jones: the weak learner.")
@click.option("--cell-size", type=click.IntRange(2, 16), help="hog: a cell's side in pixels.")
@click.option("--templates", type=click.IntRange(1, 16), help="hog: the number of templates.")
@click.option("--components", type=click.IntRange(1, 256), multiple=True, help="eigenboost: a K to try. Repeatable.")
@click.option("--with-error/--without-error", default=None, help="eigenboost: use the reconstruction error.")
@click.option("--normalisation", type=click.Choice(NORMALISATIONS), help="eigenface: what is done to a patch.")
@click.option("--channel-mean/--brightness", default=None, help="eigenface: how colour becomes grey.")
def command(labels: str | None, output: Path, **options: Any) -> None:
    """Train a detector on labelled photos, or on --positives and --negatives.

    LABELS is a file or folder in CSV, COCO, Pascal VOC, YOLO, CVAT, LabelMe, Label Studio, dlib, WIDER, FDDB or
    info.dat format. Of a data set with splits, it learns from train and calibrates on val.
    """
    from facesweep.training.train import check_output, checkpoint_folder, make_method, train

    settings = {name: value for name in _METHOD_SETTINGS if (value := options.pop(name)) not in (None, ())}
    if labels is None and options["positives"] is None:
        raise click.UsageError("Give LABELS, or --positives and --negatives.")
    with shared.usage_errors():
        make_method(options["method"], settings)
        check_output(output, options["resume"], options["overwrite"])
    try:
        with label_options.one_class_errors(options["class_name"]):
            train(labels, output=output, **options, **settings)
    except KeyboardInterrupt:
        if checkpoint_folder(output).exists():
            say("Stopped. To go on, run the same command with --resume.")
        raise
    say(f"Wrote {output}. Try: facesweep detect --model {shlex.quote(str(output))} PHOTO")
