"""Detecting in any number of images, on this machine's cores or on an executor."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from facesweep.detections import Detections
from facesweep.detector import Detector, ModelSource, load
from facesweep.errors import FacesweepError, blaming
from facesweep.executors import in_order
from facesweep.io.images import ImageSource, name_of
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import DEFAULT_THRESHOLD, Options, Size, thread_count
from facesweep.pipeline import options_for


class ImageResult(NamedTuple):
    """What `detect_many` gives for one image.

    Attributes:
        image: As it was given.
        detections: None if it failed.
        error: Why it failed, or None.
    """

    image: Any
    detections: Detections | None
    error: FacesweepError | None


def _detect_from(folder: Path, detector: Detector, options: Options, image: ImageSource) -> Detections:
    with blaming(name_of(image)):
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
    min_size: Size | None = None,
    max_size: Size | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    threads: int | None = None,
    rotations: bool = False,
    bgr: bool = False,
) -> Iterator[ImageResult]:
    """Detect in any number of images, lazily and with bounded memory. A bad image does not stop the others.

    Args:
        images: Any iterable of images that `detect` takes.
        model: Anything that `load` takes.
        executor: A `concurrent.futures` executor to run on, in place of threads. Other processes cannot be sent open
            files.
        workers: How many of the executor's workers to keep busy. By default, as many as `threads`.
        threads: How many images are worked on at once without an executor. By default, one for every core.
        min_size, max_size, threshold, rotations, bgr: As in `Detector.detect`.

    Returns:
        An `ImageResult` for each image, in order.

    Example:
        >>> for image, detections, error in facesweep.detect_many([facesweep.sample_photo(), "gone.jpg"]):
        ...     print(error or len(detections))
        1
        gone.jpg: No such file or directory
    """
    if isinstance(images, str | bytes | os.PathLike) or hasattr(images, "read"):
        raise TypeError("detect_many takes many images; for a folder, pass facesweep.find_images(folder)")
    detector = load(model)
    options = options_for(
        detector.model, min_size, max_size=max_size, threshold=threshold, rotations=rotations, bgr=bgr
    )
    work = partial(_detect_from, Path.cwd(), detector, options)
    return (
        ImageResult(image, None, outcome) if isinstance(outcome, FacesweepError) else ImageResult(image, outcome, None)
        for image, outcome in in_order(work, images, thread_count(threads if workers is None else workers), executor)
    )
