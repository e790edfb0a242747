"""From labels to a calibrated detector: the one path that users' models and the bundled ones take."""

import dataclasses
import hashlib
import logging
import math
import os
import pkgutil
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from facesweep.data.classes import ClassChoice
from facesweep.data.for_training import training_labels
from facesweep.data.labels import Folder, Labels, LabelSource
from facesweep.data.photo import Photo
from facesweep.detector import Detector
from facesweep.errors import DataError, ImageError, OutputError
from facesweep.evaluation.table import as_table
from facesweep.executors import attempt
from facesweep.extras import require_extra
from facesweep.io.text import listed
from facesweep.io.writing import Output
from facesweep.methods.registry import DEFAULT_METHOD, METHODS, Normalisation
from facesweep.options import Sizes, thread_count
from facesweep.scan.window import Window
from facesweep.threads import map_threads
from facesweep.training.calibration import calibrated
from facesweep.training.naming import Naming
from facesweep.training.run import Method, Run
from facesweep.training.sampling.augmentation import Augmentation
from facesweep.training.sampling.photos import PixelCache, set_aside
from facesweep.training.sampling.sampler import Sampler
from facesweep.training.shape import measure_shape, measure_sizes, without_odd_boxes

log = logging.getLogger(__name__)
_HELD_OUT_SHARE = 0.12
_MOST_HELD_OUT = 1000
_FEWEST_OF_A_CLASS = 10


def make_method(method: str | Method | None, settings: Mapping[str, object]) -> Method:
    """A trainer, with those of the settings that are not None."""
    require_extra("train")
    given = {name: value for name, value in settings.items() if value is not None}
    if method is None:
        method = "ferns" if given.keys() & {"size", "window"} else DEFAULT_METHOD
    chosen: Any = method
    if isinstance(method, str):
        if method not in METHODS:
            raise ValueError(f"there is no method '{method}'; choose from {', '.join(METHODS)}")
        chosen = pkgutil.resolve_name(METHODS[method].class_path)(**METHODS[method].settings)
    for name in given.keys() - {field.name for field in dataclasses.fields(chosen)}:
        raise ValueError(f"the method {method} has no setting '{name.replace('_', '-')}'")
    return replace(chosen, **given)


def _without_odd_boxes(labels: Labels, any_shape: bool) -> Labels:
    photos, odd = without_odd_boxes(labels.photos, any_shape)
    if odd:
        log.warning(listed("Skipped these odd boxes:", odd))
    return replace(labels, photos=photos)


def _held_apart(data: Labels, validation: Labels | None, seed: int) -> tuple[list[Photo], list[Photo]]:
    """The photos to learn from, and those to calibrate on."""
    given = [] if validation is None else validation.photos
    if any(len(photo.boxes) for photo in given):
        return data.photos, given
    if validation is not None:
        log.warning(f"{validation.name or 'held_out'} has no objects, so some training photos are held out too.")
    photos, checked = set_aside(data.photos, min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(data.photos)), seed)
    return photos, [*given, *checked]


def _warn_of_rare_classes(labels: Labels) -> None:
    counts = labels.class_counts()
    rare = [f"{name} ({counts[name]})" for name in labels.class_names if counts[name] < _FEWEST_OF_A_CLASS]
    if rare and len(labels.class_names) > 1:
        log.warning(
            listed("These classes have too few objects to learn well. Merge or leave them out with --class:", rare)
        )


def _check_and_digest(sampler: Sampler, photos: Sequence[Photo]) -> str:
    """Decode every image now, so that a broken one does not end the run later, and sum up all the data."""

    def digest(photo: Photo) -> bytes:
        content = np.ascontiguousarray(sampler.pixels(photo)).data
        columns = photo.boxes, photo.ignored, photo.landmarks, photo.classes
        labels = (np.asarray(rows).tobytes() for rows in columns if rows is not None)
        return hashlib.sha256(content).digest() + b"|".join(labels)

    digests = map_threads(lambda photo: attempt(digest, photo), photos, sampler.threads)
    broken = [str(outcome) for outcome in digests if isinstance(outcome, ImageError)]
    if broken:
        raise DataError(listed("these images cannot be read:", broken))
    return hashlib.sha256(b"".join(outcome for outcome in digests if isinstance(outcome, bytes))).hexdigest()


def checkpoint_folder(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def check_output(output: Path, resume: bool, overwrite: bool) -> None:
    if output.suffix.lower() != ".npz":
        raise ValueError(f"{output}: a model's name must end in .npz")
    Output(output, overwrite).check()
    if checkpoint_folder(output).exists() and not (resume or overwrite):
        raise OutputError(
            f"{output} has an unfinished run. Add --resume to go on with it, or --overwrite to start again"
        )


@contextmanager
def _checkpoints(output: Path | None, fingerprint: str, resume: bool) -> Iterator[Path]:
    """A folder that outlives the block only if that fails."""
    if output is None:
        with tempfile.TemporaryDirectory() as name:
            yield Path(name)
        return
    folder = checkpoint_folder(output)
    record = folder / "fingerprint"
    if resume and record.exists():
        if record.read_text() != fingerprint:
            raise DataError(f"{folder}: the data or the settings have changed since this run began, so it cannot go on")
        log.info("Resuming from the last checkpoint.")
    else:
        if record.exists():
            shutil.rmtree(folder)
        elif folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise OutputError(f"{folder} exists and is not a checkpoint")
        Output(record).write(fingerprint.encode())
    try:
        yield folder
    except BaseException:
        if list(folder.iterdir()) == [record]:  # there is nothing to resume
            shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)


def train(
    labels: LabelSource | None = None,
    *,
    positives: LabelSource | None = None,
    negatives: LabelSource | None = None,
    output: str | os.PathLike[str] | None = None,
    method: str | Method | None = None,
    class_name: ClassChoice = None,
    split: str | None = None,
    images: Folder = None,
    mirror: bool = True,
    minutes: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    threads: int | None = None,
    held_out: LabelSource | None = None,
    false_per_image: float | None = None,
    scale_step: float | None = None,
    sizes: tuple[float, float] | None = None,
    augmentation: Augmentation | None = None,
    description: str | None = None,
    size: int | None = None,
    learner: str | None = None,
    cell_size: int | None = None,
    templates: int | None = None,
    rounds: int | None = None,
    components: Sequence[int] | None = None,
    with_error: bool | None = None,
    normalisation: Normalisation | None = None,
    channel_mean: bool | None = None,
    window: Window | None = None,
) -> Detector:
    """Learn a detector from labelled photos, or from crops of the object and images without it.

    It needs the `train` extra. Progress, and the figures on the held-out photos, go to the `facesweep` logger.

    Args:
        labels: A file or folder that `read_labels` reads, or `Labels`.
        positives: Crops that the object fills: a folder, a .vec or info.dat file, or `Labels`.
        negatives: Images without the object: a folder, a bg.txt file, or `Labels`.
        output: The .npz file to write. With one, a run that was stopped can be resumed.
        method: A name that `facesweep train --method` takes. By default `networks`, or `ferns` if `size` or
            `window` is given.
        class_name: The class or classes to learn; by default, all. `"vehicle=car,bus"` merges two.
        split: The split of `labels` to learn from, in place of the train split.
        images: The folder of the images of `labels` and `held_out`, if they are not near those files.
        mirror: Whether the object's mirror image is the object too.
        minutes: Stop learning after about this long.
        resume: Go on from the checkpoint beside `output`.
        overwrite: Replace `output`, or start an unfinished run again.
        seed: The same data, settings and seed give the same model.
        threads: By default, every core.
        held_out: Labels to calibrate on, whose photos are never trained on. By default, they are the validation split
            of `labels`, or else some photos that are set aside.
        false_per_image: Put the score 0.5 at this many false positives per image, and not where F1 is best.
        scale_step: The ratio between scanned sizes to save in the model.
        sizes: The smallest and the largest object height for the model to scan for, in place of those of the labels.
        augmentation: How the photos are varied, in place of `mirror` and the defaults.
        description: The line that `facesweep inspect` starts with.
        size: Boosted methods: the most weak classifiers.
        learner: `viola-jones`: the weak learner.
        cell_size, templates: `hog`: a cell's side in pixels, and the number of templates.
        rounds: `networks`: the rounds of learning. `hog`: those of hard negative mining.
        components, with_error: `eigenboost`: the numbers of eigenfaces to try, and whether the reconstruction error
            is a feature.
        normalisation, channel_mean: `eigenface`: what is done to a patch, and whether grey is the channels' mean.
        window: The classic methods' detection window. By default it is chosen from the boxes.

    Returns:
        The calibrated detector.

    Raises:
        DataError: The data cannot be used. Every missing image and bad row is named.
        OutputError: `output` or an unfinished run exists.
        ValueError: The method has no such setting.

    Example:
        >>> detector = facesweep.train("labels.csv", output="sign.npz", minutes=5)  # doctest: +SKIP

    References:
        - Bourdev and Brandt, "Robust Object Detection via Soft Cascade", CVPR 2005.
        - Schapire and Singer, "Improved Boosting Algorithms Using Confidence-rated Predictions", Machine Learning 1999.
        - `load` names the paper of each method.
    """
    deadline = time.monotonic() + 0.9 * 60 * (math.inf if minutes is None else minutes)  # the rest is for calibration
    settings = {
        "size": size,
        "learner": learner,
        "cell_size": cell_size,
        "templates": templates,
        "rounds": rounds,
        "components": None if components is None else tuple(components),
        "with_error": with_error,
        "normalisation": normalisation,
        "channel_mean": channel_mean,
        "window": window,
    }
    chosen, threads = make_method(method, settings), thread_count(threads)
    path = None if output is None else Path(output)
    if path is not None:
        check_output(path, resume, overwrite)
    data, validation = training_labels(labels, positives, negatives, held_out, class_name, split, images)
    learns_any_labels = getattr(chosen, "learns_any_labels", False)
    if not learns_any_labels:
        data.require_one_class(f"only the method {DEFAULT_METHOD} learns several classes")
    data, naming = _without_odd_boxes(data, learns_any_labels), Naming.of(data)
    photos, checked = _held_apart(data, validation, seed)
    shape = measure_shape(photos)
    sampler = Sampler(photos, augmentation or Augmentation(mirror), threads)
    if learns_any_labels:  # networks keep their own pixels, in colour
        sampler.pixels = PixelCache(budget=100 << 20)
    log.info(
        f"Learning from {shape.objects:,} objects in {len(photos):,} images; {len(checked):,} images are held out."
    )
    _warn_of_rare_classes(Labels(photos, class_names=naming.classes))
    digest = _check_and_digest(sampler, [*photos, *checked])
    scanned = measure_sizes([*photos, *checked], shape.aspect) if sizes is None else Sizes(*sizes)
    with _checkpoints(path, f"{digest} {chosen} {sampler.augmentation} {seed} {naming} {scanned}", resume) as folder:
        model = replace(chosen.fit(Run(sampler, shape, folder, seed, deadline, naming, scanned)), sizes=scanned)
        model = Detector(model).with_scale_step(scale_step).model
        if not any(len(photo.boxes) for photo in checked):
            log.warning("There are too few photos to hold any objects out, so the figures are for training photos.")
            checked = [*checked, *photos]
        model, evaluation = calibrated(model, checked, threads, false_per_image)
        label = "object" if data.label.isdigit() else data.label or "object"
        subject = f"{len(naming.classes)} classes" if naming.classes else label
        text = description or f"{subject}, trained on {shape.objects:,} examples"
        mean_object = sampler.objects(model.window, 3000, np.random.default_rng(seed)).mean(0).astype(np.uint8)
        model = replace(model, label=label, description=text, mean_object=mean_object)
        detector = Detector(model, path.stem if path else "model")
        if path is not None:
            detector.save(path, overwrite=overwrite)
    log.info(as_table([evaluation]))
    return detector
