"""Detecting in any number of images, on this machine's cores or on an executor."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from facesweep.detections import Detections
from facesweep.detector import Detector, ModelSource, load
from facesweep.errors import FacesweepError
from facesweep.executors import in_order
from facesweep.io.images import ImageSource
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import Options, thread_count


class Result(NamedTuple):
    """An image as it was given, and either its detections or why it has none."""

    image: Any
    detections: Detections | None
    error: FacesweepError | None


def _detect_from(folder: Path, detector: Detector, options: Options, image: ImageSource) -> Detections:
    # A worker in another process may have another working folder.
    return detector.run(
        folder / image if isinstance(image, str | os.PathLike) and folder != Path.cwd() else image, options
    )


def detect_many(
    images: Iterable[ImageSource],
    model: ModelSource = DEFAULT_MODEL,
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    **options: Any,
) -> Iterator[Result]:
    """Lazily detect in each image, and give the results in order. A bad image gives a result with an error.

    The work runs on `workers` threads (by default, every core), or on any `concurrent.futures` executor, in which
    case `workers` says how many it has to keep busy. `options` are those of `Detector.detect`.
    """
    if isinstance(images, str | bytes | os.PathLike):
        raise TypeError("detect_many takes many images; for a folder, pass facesweep.find_images(folder)")
    workers = options.pop("threads", workers)
    work = partial(_detect_from, Path.cwd(), load(model), Options(**options))
    return (
        Result(image, None, outcome) if isinstance(outcome, FacesweepError) else Result(image, outcome, None)
        for image, outcome in in_order(work, images, thread_count(workers), executor)
    )
