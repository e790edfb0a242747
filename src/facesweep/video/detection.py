"""Detection in video."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from facesweep.detections import Detections
from facesweep.detector import ModelSource, load
from facesweep.errors import FacesweepError
from facesweep.executors import in_order
from facesweep.io.folders import CAMERA_PREFIX
from facesweep.io.video import read_frames
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import Options, thread_count
from facesweep.video.tracking import Tracker


class FrameResult(NamedTuple):
    frame: int
    time: float
    """In seconds."""
    pixels: np.ndarray
    detections: Detections


def detect_video(
    source: str | os.PathLike[str], model: ModelSource = DEFAULT_MODEL, *, threads: int | None = None, **options: Any
) -> Iterator[FrameResult]:
    """Lazily detect in each frame of a file, or of a camera such as "camera:0". Detections have `.tracks`."""
    detector, settings, workers = load(model), Options(**options, bgr=False), thread_count(threads)
    frames, tracker = read_frames(source), Tracker()
    outcomes: Any
    if os.fspath(source).startswith(CAMERA_PREFIX):  # reading ahead would only add delay
        outcomes = ((frame, detector.run(frame.pixels, settings, workers)) for frame in frames)
    else:
        outcomes = in_order(lambda frame: detector.run(frame.pixels, settings), frames, workers)
    for frame, found in outcomes:
        if isinstance(found, FacesweepError):
            raise found
        yield FrameResult(
            frame.number, frame.time, frame.pixels, replace(found, tracks=tracker(found.xyxy, frame.time))
        )
