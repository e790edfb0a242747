"""Detection in video."""

import os
from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facesweep.detections import Detections
from facesweep.detector import Detector, ModelSource, load
from facesweep.errors import FacesweepError
from facesweep.executors import in_order
from facesweep.io.folders import is_live
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import DEFAULT_THRESHOLD, Options, Size, thread_count
from facesweep.pipeline import options_for
from facesweep.video.tracking import Tracker

if TYPE_CHECKING:
    from facesweep.io.video import VideoFile


class FrameResult(NamedTuple):
    """One frame of a video and its detections.

    Attributes:
        frame: Its number, from 0. Frames that were skipped count too.
        time: In seconds, on the file's clock. In a live stream, since the first frame arrived.
        pixels: `(height, width, 3)` RGB bytes, as a player shows them.
        detections: With `tracks`.
    """

    frame: int
    time: float
    pixels: np.ndarray
    detections: Detections


def detect_frames(
    source: str | os.PathLike[str] | VideoFile, detector: Detector, options: Options, threads: int, every: int = 1
) -> Iterator[FrameResult]:
    """`detect_video`, with its settings in one object."""
    from facesweep.io.video import Frame, read_frames  # here, so that `import *` works without the extra

    frames, tracker = read_frames(source, every), Tracker()
    outcomes: Iterator[tuple[Frame, Detections | FacesweepError]]
    if is_live(source):  # reading ahead would only add delay
        outcomes = ((frame, detector.run(frame.pixels, options, threads)) for frame in frames)
    else:
        outcomes = in_order(lambda frame: detector.run(frame.pixels, options), frames, threads)
    for frame, outcome in outcomes:
        if isinstance(outcome, FacesweepError):
            raise outcome
        yield FrameResult(frame.number, frame.time, frame.pixels, tracker.update(outcome, frame.time))


def detect_video(
    source: str | os.PathLike[str],
    model: ModelSource = DEFAULT_MODEL,
    *,
    min_size: Size | None = None,
    max_size: Size | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    threads: int | None = None,
    rotations: bool = False,
    every: int = 1,
) -> Iterator[FrameResult]:
    """Detect and track in each frame of a video, lazily. It needs the `video` extra.

    Args:
        source: A file, a camera such as `"camera:0"`, or an `rtsp://` or `http://` address as a string. A live stream
            is reconnected after a drop, and frames that arrive while you are busy are skipped.
        model: Anything that `load` takes.
        min_size, max_size, threshold, threads, rotations: As in `Detector.detect`.
        every: Look at one frame in this many.

    Returns:
        A `FrameResult` for each frame that is looked at, in order.

    Raises:
        ImageError: While iterating, if the video cannot be read or is cut short, or a stream is lost for good.

    Example:
        >>> for frame in facesweep.detect_video("clip.mp4", min_size="5%"):  # doctest: +SKIP
        ...     print(frame.time, frame.detections.tracks)
    """
    if not (isinstance(every, Integral) and every >= 1):
        raise ValueError(f"every must be a whole number from 1, not {every!r}")
    detector = load(model)
    options = options_for(detector.model, min_size, max_size=max_size, threshold=threshold, rotations=rotations)
    return detect_frames(source, detector, options, thread_count(threads), every)
