"""Detection in video."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facesweep.detections import Detections
from facesweep.detector import Detector, ModelSource, load
from facesweep.errors import FacesweepError
from facesweep.executors import in_order
from facesweep.io.folders import CAMERA_PREFIX
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import DEFAULT_MIN_SIZE, DEFAULT_THRESHOLD, Options, Size, thread_count
from facesweep.video.tracking import Tracker


class FrameResult(NamedTuple):
    """One frame of a video and its detections.

    Attributes:
        frame: Its number, from 0.
        time: In seconds, on the file's clock.
        pixels: `(height, width, 3)` RGB bytes, the way up that a player shows them.
        detections: With `tracks`.
    """

    frame: int
    time: float
    pixels: np.ndarray
    detections: Detections


def detect_frames(
    source: str | os.PathLike[str], detector: Detector, options: Options, threads: int
) -> Iterator[FrameResult]:
    """`detect_video`, with its settings in one object."""
    from facesweep.io.video import Frame, read_frames  # here, so that `import *` works without the extra

    frames, tracker = read_frames(source), Tracker()
    outcomes: Iterator[tuple[Frame, Detections | FacesweepError]]
    if os.fspath(source).startswith(CAMERA_PREFIX):  # reading ahead would only add delay
        outcomes = ((frame, detector.run(frame.pixels, options, threads)) for frame in frames)
    else:
        outcomes = in_order(lambda frame: detector.run(frame.pixels, options), frames, threads)
    for frame, outcome in outcomes:
        if isinstance(outcome, FacesweepError):
            raise outcome
        tracked = replace(outcome, tracks=tracker(outcome.xyxy, frame.time))
        yield FrameResult(frame.number, frame.time, frame.pixels, tracked)


def detect_video(
    source: str | os.PathLike[str],
    model: ModelSource = DEFAULT_MODEL,
    *,
    min_size: Size = DEFAULT_MIN_SIZE,
    max_size: Size | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    threads: int | None = None,
    rotations: bool = False,
) -> Iterator[FrameResult]:
    """Detect and track in each frame of a video, lazily. It needs the `video` extra.

    Args:
        source: A file, or a camera such as `"camera:0"`.
        model: Anything that `load` takes.
        min_size, max_size, threshold, threads, rotations: As in `Detector.detect`.

    Returns:
        A `FrameResult` for each frame, in order.

    Raises:
        ImageError: While iterating, if the video cannot be read or is cut short.

    Example:
        >>> for frame in facesweep.detect_video("clip.mp4", min_size="5%"):  # doctest: +SKIP
        ...     print(frame.time, frame.detections.tracks)
    """
    options = Options(min_size=min_size, max_size=max_size, threshold=threshold, rotations=rotations)
    return detect_frames(source, load(model), options, thread_count(threads))
