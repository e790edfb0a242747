"""Covering faces in video: one pass finds and follows them, and a second writes the copy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from facesweep.detections import Detections
from facesweep.detector import Detector
from facesweep.errors import FacesweepError
from facesweep.executors import in_order
from facesweep.io.video import Encoding, Frame, VideoFile, rewrite
from facesweep.io.writing import Output
from facesweep.options import Options
from facesweep.pipeline import Search
from facesweep.redaction.covering import Cover
from facesweep.redaction.finding import with_seam
from facesweep.redaction.following import Coverage, Sightings
from facesweep.redaction.numbering import Cuts, split_tracks
from facesweep.redaction.plan import FRAME, ROW, Plan, as_rows
from facesweep.redaction.turned import TURNED_SIZE_FACTOR, adds_a_face
from facesweep.scan.objects import best_of

_BLOCK_SECONDS = 0.25
_BLOCK_BYTES = 32 << 20


def _blocks(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    block: list[Frame] = []
    for frame in frames:
        if block and (frame.time - block[0].time > _BLOCK_SECONDS or len(block) * frame.pixels.nbytes > _BLOCK_BYTES):
            yield block
            block = []
        block.append(frame)
    yield block


def _find_in_block(detector: Detector, options: Options, block: list[Frame]) -> list[Detections]:
    """Every frame is scanned upright. Each turned view is tried on one frame, and on all if it shows a new face."""
    searches = [Search.of(frame.pixels, detector.model, options) for frame in block]
    views = [[search.view()] for search in searches]
    for turn, degrees in enumerate(detector.model.view_angles[1:] if options.rotations else []):
        tried = turn % len(block)
        view = searches[tried].view(degrees, TURNED_SIZE_FACTOR)
        if adds_a_face(view, best_of(views[tried], detector.model.crowding)):
            for frame, search in enumerate(searches):
                views[frame].append(view if frame == tried else search.view(degrees, TURNED_SIZE_FACTOR))
    in_seam = partial(detector.run, options=replace(options, rotations=False))
    found = (
        search.detections(best_of(each, detector.model.crowding)) for search, each in zip(searches, views, strict=True)
    )
    return [with_seam(each, frame.pixels, in_seam) for each, frame in zip(found, block, strict=True)]


def frames_of(video: VideoFile) -> np.ndarray:
    return np.fromiter(((frame.time, frame.pixels.shape[1::-1]) for frame in video.frames()), FRAME)


def find_in_video(video: VideoFile, detector: Detector, options: Options, threads: int) -> Plan:
    sightings, cuts, seen = Sightings(options.threshold), Cuts(), list[tuple[float, tuple[int, ...]]]()

    def scale(number: int) -> np.ndarray:
        """Tracks are in the first frame's pixels, so that they outlast a change of size."""
        return np.tile(np.divide(seen[number][1], seen[0][1]), 2)

    find = partial(_find_in_block, detector, options)
    for block, outcome in in_order(find, _blocks(video.frames()), threads, ahead=2):
        if isinstance(outcome, FacesweepError):
            raise outcome
        for frame, found in zip(block, outcome, strict=True):
            seen.append((frame.time, frame.pixels.shape[1::-1]))
            sightings.add(found, frame.time, scale(frame.number))
            cuts.add(frame.number, frame.pixels)
    tracks, glimpses = sightings.tracks()
    coverage, packed = Coverage(tracks, glimpses), bytearray()
    for number, (time, _) in enumerate(seen):
        numbers, boxes = coverage.by_track(time)
        packed += as_rows(number, boxes * scale(number), numbers).tobytes()
    rows = np.frombuffer(packed, ROW)
    rows["number"] = split_tracks(rows, cuts.frames, tracks[:, 0].max(initial=0))
    return Plan(np.array(seen, FRAME), rows)


def write_covered(video: VideoFile, target: Output, plan: Plan, cover: Cover, encoding: Encoding) -> None:
    def edit(frame: Frame) -> np.ndarray:
        pixels = frame.pixels.copy()  # the decoder may still need the original
        cover.apply(pixels, plan.covered(frame.number)["box"])
        return pixels

    rewrite(video, target, edit, encoding)
