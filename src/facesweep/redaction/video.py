"""Covering faces in video: one pass finds and follows them, and a second writes the copy."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from facesweep.boxes import overlaps
from facesweep.detections import Detections
from facesweep.detector import Detector
from facesweep.errors import FacesweepError
from facesweep.executors import in_order
from facesweep.io.video import Encoding, Frame, VideoFile, container_format, rewrite
from facesweep.io.writing import Output
from facesweep.options import Options
from facesweep.pipeline import Search
from facesweep.redaction.covering import Cover
from facesweep.redaction.finding import with_seam
from facesweep.redaction.following import Coverage, Sightings
from facesweep.scan.objects import Objects, best_of

_BLOCK_SECONDS = 0.25
_BLOCK_BYTES = 32 << 20
_TURNED_SIZE_FACTOR = 1.5  # the smallest sizes are over half of a view's cost


def _blocks(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    block: list[Frame] = []
    for frame in frames:
        if block and (frame.time - block[0].time > _BLOCK_SECONDS or len(block) * frame.pixels.nbytes > _BLOCK_BYTES):
            yield block
            block = []
        block.append(frame)
    yield block


def _adds_a_face(view: Objects, known: Objects) -> bool:
    is_known = (overlaps(view.boxes, known.boxes) > 0.3) & (known.margins >= view.margins[:, None])
    return not is_known.any(1).all()


def _find_in_block(detector: Detector, options: Options, block: list[Frame]) -> list[Detections]:
    """Every frame is scanned upright. Each turned view is tried on one frame, and on all if it shows a new face."""
    searches = [Search.of(frame.pixels, detector.model, options) for frame in block]

    views = [[search.view()] for search in searches]
    for turn, degrees in enumerate(detector.model.view_angles[1:] if options.rotations else []):
        tried = turn % len(block)
        view = searches[tried].view(degrees, _TURNED_SIZE_FACTOR)
        if _adds_a_face(view, best_of(views[tried])):
            for frame, search in enumerate(searches):
                views[frame].append(view if frame == tried else search.view(degrees, _TURNED_SIZE_FACTOR))
    in_seam = partial(detector.run, options=replace(options, rotations=False))
    found = (search.detections(best_of(each)) for search, each in zip(searches, views, strict=True))
    return [with_seam(each, frame.pixels, in_seam) for each, frame in zip(found, block, strict=True)]


def redact_video(
    detector: Detector,
    options: Options,
    cover: Cover,
    source: Path,
    target: Output,
    threads: int,
    encoding: Encoding | None = None,
) -> int:
    container_format(target.path)  # a wrong name should fail before the long work
    video, sightings = VideoFile(source), Sightings()
    frames = video.frames()
    first = next(frames)
    blocks = _blocks(itertools.chain([first], frames))

    def scale(frame: Frame) -> np.ndarray:
        """Tracks are in the first frame's pixels, so that they outlast a change of size."""
        return np.tile(np.divide(frame.pixels.shape[1::-1], first.pixels.shape[1::-1]), 2)

    for block, outcome in in_order(lambda block: _find_in_block(detector, options, block), blocks, threads, ahead=2):
        if isinstance(outcome, FacesweepError):
            raise outcome
        for frame, found in zip(block, outcome, strict=True):
            sightings.add(found, frame.time, scale(frame))
    tracks, glimpses = sightings.tracks()
    coverage = Coverage(tracks, glimpses)

    def edit(frame: Frame) -> np.ndarray:
        pixels = frame.pixels.copy()  # the decoder may still need the original
        cover.apply(pixels, coverage(frame.time) * scale(frame))
        return pixels

    rewrite(video, target, edit, encoding)
    return int(tracks[:, 0].max(initial=0)) + len(glimpses)
