"""From labels to a calibrated detector: the one path that users' models and the bundled ones take."""

import dataclasses
import hashlib
import logging
import math
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from facesweep.data.labels import Labels, load_labels
from facesweep.data.photo import Photo
from facesweep.detector import Detector
from facesweep.errors import DataError, ImageError, OutputError
from facesweep.evaluation.table import as_table
from facesweep.executors import attempt
from facesweep.io.atomic import replacing
from facesweep.io.images import displayed_size
from facesweep.io.text import listed
from facesweep.options import thread_count
from facesweep.threads import map_threads
from facesweep.training.calibration import calibrated
from facesweep.training.methods.cascade import ViolaJones
from facesweep.training.methods.eigen import BoostedEigenfaces, FirstEigenface
from facesweep.training.methods.ferns import BoostedFerns
from facesweep.training.methods.hog import HogSvm
from facesweep.training.run import Method, Run
from facesweep.training.sampling.augmentation import Augmentation
from facesweep.training.sampling.photos import set_aside
from facesweep.training.sampling.sampler import Sampler
from facesweep.training.shape import measure_shape, without_odd_boxes

log = logging.getLogger(__name__)
LabelSource: TypeAlias = str | os.PathLike[str] | Labels
METHODS: dict[str, Any] = {
    "ferns": BoostedFerns(),
    "viola-jones": ViolaJones(),
    "viola-jones-triangles": ViolaJones(with_triangles=True),
    "hog": HogSvm(),
    "eigenface": FirstEigenface(),
    "eigenboost": BoostedEigenfaces(),
}
_HELD_OUT_SHARE = 0.12
_MOST_HELD_OUT = 1000


def make_method(method: str | Method, settings: dict[str, Any]) -> Any:
    if isinstance(method, str) and method not in METHODS:
        raise ValueError(f"there is no method '{method}'; choose from {', '.join(METHODS)}")
    chosen: Any = METHODS[method] if isinstance(method, str) else method
    for name in settings.keys() - {field.name for field in dataclasses.fields(chosen)}:
        raise ValueError(f"the method {method} has no setting '{name.replace('_', '-')}'")
    return replace(chosen, **settings)


def _as_crop(photo: Photo) -> Photo:
    """An image among the positives is one object, unless it has boxes of its own."""
    if len(photo.boxes):
        return photo
    return Photo(photo.source, np.array([[0.0, 0.0, *displayed_size(photo.source)]]), is_crop=True)


def _gather(
    labels: LabelSource | None, positives: LabelSource | None, negatives: LabelSource | None, class_name: str | None
) -> Labels:
    if labels is None and positives is None:
        raise ValueError("there is nothing to train on: give labels, or positives and negatives")
    parts = [load_labels(source, class_name) if source else Labels([]) for source in (labels, positives, negatives)]
    photos = [*parts[0].photos, *map(_as_crop, parts[1].photos), *parts[2].photos]
    photos, odd = without_odd_boxes(photos)
    if odd:
        log.warning(listed("Skipped these odd boxes:", odd))
    label = parts[0].label or parts[1].label or class_name or ""
    return Labels(photos, "" if label.isdigit() else label)


def _check_and_digest(sampler: Sampler, photos: Sequence[Photo]) -> str:
    """Decode every image now, so that a broken one does not end the run later, and sum up all the data."""

    def digest(photo: Photo) -> bytes:
        content = np.ascontiguousarray(sampler.pixels(photo)).data
        return hashlib.sha256(content).digest() + photo.boxes.tobytes() + b"|" + photo.ignored.tobytes()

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
    if output.exists() and not overwrite:
        raise OutputError(f"{output} exists. Choose another name, or add --overwrite")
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
        with replacing(record) as draft:
            draft.write_text(fingerprint)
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
    method: str | Method = "ferns",
    class_name: str | None = None,
    mirror: bool = True,
    minutes: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    threads: int | None = None,
    held_out: LabelSource | None = None,
    false_per_image: float | None = None,
    scale_step: float | None = None,
    augmentation: Augmentation | None = None,
    description: str | None = None,
    **settings: Any,
) -> Detector:
    """Learn a detector from labelled photos, or from crops of the object and images without it.

    Some photos are set aside, unless `held_out` gives others. On those the default threshold is put where F1 is best,
    or at `false_per_image`, and the figures are logged. With an `output`, the model is saved there and the run can be
    resumed. `settings` go to the method.
    """
    deadline = time.monotonic() + 0.9 * 60 * (math.inf if minutes is None else minutes)  # the rest is for calibration
    chosen, path, threads = (
        make_method(method, settings),
        None if output is None else Path(output),
        thread_count(threads),
    )
    if path is not None:
        check_output(path, resume, overwrite)
    data = _gather(labels, positives, negatives, class_name)
    if held_out is None:
        photos, checked = set_aside(data.photos, min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(data.photos)), seed)
    else:
        photos, checked = data.photos, load_labels(held_out, class_name).photos
    shape = measure_shape(photos)
    sampler = Sampler(photos, augmentation or Augmentation(mirror), threads)
    log.info(
        f"Learning from {shape.objects:,} objects in {len(photos):,} images; {len(checked):,} images are held out."
    )
    fingerprint = f"{_check_and_digest(sampler, [*photos, *checked])} {chosen} {sampler.augmentation} {seed}"
    with _checkpoints(path, fingerprint, resume) as folder:
        model = chosen.fit(Run(sampler, shape, folder, seed, deadline))
        model = Detector(model).with_scale_step(scale_step).model
        if not any(len(photo.boxes) for photo in checked):
            log.warning("There are too few photos to hold any objects out, so the figures are for training photos.")
            checked = [*checked, *photos]
        model, evaluation = calibrated(model, checked, threads, false_per_image)
        label = data.label or "object"
        text = description or f"{label}, trained on {shape.objects:,} examples"
        mean_object = sampler.objects(model.window, 3000, np.random.default_rng(seed)).mean(0).astype(np.uint8)
        model = replace(model, label=label, description=text, mean_object=mean_object)
        detector = Detector(model, path.stem if path else "model")
        if path is not None:
            check_output(path, True, overwrite)  # it may have appeared meanwhile
            detector.save(path)
    log.info(as_table([evaluation]))
    return detector
