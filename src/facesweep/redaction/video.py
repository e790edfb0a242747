"""Covering faces in video: one pass finds and follows them, and a second writes the copy."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from facesweep.boxes import around, centres_of, overlaps, sizes_of
from facesweep.detector import Detector
from facesweep.errors import FacesweepError
from facesweep.executors import in_order
from facesweep.io.video import Encoding, Frame, VideoFile, container_format, rewrite
from facesweep.io.writing import Output
from facesweep.options import Options
from facesweep.pipeline import Search
from facesweep.redaction.covering import Cover
from facesweep.scan.objects import Objects, best_of
from facesweep.video.tracking import Tracker

LEAD = 0.5
"""Seconds for which a face is covered before its first detection and after its last."""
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


def _find_in_block(detector: Detector, options: Options, block: list[Frame]) -> list[np.ndarray]:
    """Every frame is scanned upright. Each turned view is tried on one frame, and on all if it shows a new face."""
    searches = [Search.of(frame.pixels, detector.model, options) for frame in block]

    def boxes(frame: int, views: list[Objects]) -> np.ndarray:
        return searches[frame].detections(best_of(views)).xyxy

    views = [[search.view()] for search in searches]
    for turn, degrees in enumerate(detector.model.view_angles[1:] if options.rotations else []):
        tried = turn % len(block)
        view = searches[tried].view(degrees, _TURNED_SIZE_FACTOR)
        if (overlaps(boxes(tried, [view]), boxes(tried, views[tried])).max(1, initial=0) < 0.3).any():
            for frame, search in enumerate(searches):
                views[frame].append(view if frame == tried else search.view(degrees, _TURNED_SIZE_FACTOR))
    return [boxes(frame, each) for frame, each in enumerate(views)]


class Coverage:
    """Where to cover at any time, given rows of track, time and box.

    Between two detections of a track it is all the way from one to the other. Before the first and after the last it
    is the way that the face would go at its speed there, with more room the farther off that is.
    """

    def __init__(self, rows: np.ndarray) -> None:
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        spells = [np.empty((0, 6))]
        for track in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1) if len(rows) else []:
            times, boxes = track[:, 1], track[:, 2:]
            spells.append(np.column_stack([times[:-1], times[1:], self._hull(boxes[:-1], boxes[1:])]))
            for end, inner, direction in ((0, min(5, len(track) - 1), -1), (-1, -min(6, len(track)), 1)):
                spells.append(self._lead(times[end], boxes[end], times[inner], boxes[inner], direction))
        self._spells = np.concatenate(spells)
        self._spells = self._spells[np.argsort(self._spells[:, 0])]
        self._starts = self._spells[:, 0].copy()
        self._longest = (self._spells[:, 1] - self._starts).max(initial=0)

    @staticmethod
    def _hull(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.concatenate([np.minimum(first, second)[..., :2], np.maximum(first, second)[..., 2:]], -1)

    def _lead(self, time: float, box: np.ndarray, inner_time: float, inner: np.ndarray, direction: int) -> np.ndarray:
        velocity = (centres_of(box) - centres_of(inner)) / ((time - inner_time) or math.inf)
        seconds = np.linspace(0, LEAD, 11)[:, None]
        ahead = around(centres_of(box) + direction * seconds * velocity, sizes_of(box) * (1 + seconds))[1:]
        limits = np.sort(time + direction * np.hstack([seconds[:-1], seconds[1:]]))
        return np.hstack([limits, self._hull(ahead, box)])

    def __call__(self, time: float) -> np.ndarray:
        first, end = np.searchsorted(self._starts, [time - self._longest - 1e-6, time], "right")
        return self._spells[first:end][self._spells[first:end, 1] >= time, 2:]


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
    video, tracker, rows = VideoFile(source), Tracker(), bytearray()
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
            boxes = found / scale(frame)
            rows += np.column_stack([tracker(boxes, frame.time), np.full(len(boxes), frame.time), boxes]).tobytes()
    sightings = np.frombuffer(rows).reshape(-1, 6)
    coverage = Coverage(sightings)

    def edit(frame: Frame) -> np.ndarray:
        pixels = frame.pixels.copy()  # the decoder may still need the original
        cover.apply(pixels, coverage(frame.time) * scale(frame))
        return pixels

    rewrite(video, target, edit, encoding)
    return int(sightings[:, 0].max(initial=0))
