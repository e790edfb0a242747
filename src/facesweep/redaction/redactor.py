"""Redacting one photo or video: planning what to cover, writing the copy, and reviewing it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from facesweep.detector import Detector
from facesweep.io.appearance import Page, on_white, read_pages
from facesweep.io.folders import is_video
from facesweep.io.pictures import picture_format, write_picture
from facesweep.io.writing import Output
from facesweep.options import DEFAULT_QUALITY, REDACTION_THRESHOLD, Options
from facesweep.redaction import photos
from facesweep.redaction.covering import Cover
from facesweep.redaction.finding import faces_to_cover
from facesweep.redaction.keeping import Keep
from facesweep.redaction.plan import Plan
from facesweep.redaction.weighing import weighed_faces

if TYPE_CHECKING:
    from facesweep.redaction.given import FileBoxes
    from facesweep.redaction.review import Review


def _frames(source: Path) -> Iterator[np.ndarray]:
    if not is_video(source):
        return map(photos.seen_pixels, read_pages(source))
    from facesweep.io.video import VideoFile

    return (frame.pixels for frame in VideoFile(source).frames())


@dataclass(frozen=True)
class Redactor:
    detector: Detector
    options: Options
    cover: Cover
    quality: int | None = None
    """None for each format's default."""
    keeps_sound: bool = True

    def __post_init__(self) -> None:
        if self.quality not in (None, *range(1, 101)):
            raise ValueError(f"the quality must be a whole number from 1 to 100, not {self.quality}")

    def plan_pages(self, pages: list[Page], given: FileBoxes | None, keep: Keep, threads: int) -> Plan:
        detect = partial(weighed_faces, detector=self.detector, options=self.options, threads=threads)
        find = partial(faces_to_cover, detect=detect, threshold=self.options.threshold)
        return keep.apply(given.plan(photos.frames_of(pages)) if given else photos.find_in_pages(pages, find))

    def _photo(
        self, source: Path, target: Output, given: FileBoxes | None, keep: Keep, threads: int, is_finished: bool
    ) -> Plan:
        is_opaque = picture_format(target.path) == "JPEG"
        pages = [Page(on_white(picture) if is_opaque else picture, finer) for picture, finer in read_pages(source)]
        plan = self.plan_pages(pages, given, keep, threads)
        if not is_finished:
            # Each original is let go once it is covered.
            boxes = (plan.covered(number)["box"] for number in range(len(pages)))
            covered = [photos.covered_picture(pages.pop(0).picture, each, self.cover) for each in boxes]
            write_picture(covered, target, int(self.quality or DEFAULT_QUALITY))
        return plan

    def _video(
        self, source: Path, target: Output, given: FileBoxes | None, keep: Keep, threads: int, is_finished: bool
    ) -> Plan:
        from facesweep.io.video import Encoding, VideoFile, container_format
        from facesweep.redaction.video import find_in_video, frames_of, write_covered

        container_format(target.path)  # a wrong name should fail before the long work
        video, encoding = VideoFile(source), Encoding(self.quality or Encoding.quality, self.keeps_sound)
        plan = given.plan(frames_of(video)) if given else find_in_video(video, self.detector, self.options, threads)
        plan = keep.apply(plan)
        if not is_finished:
            write_covered(video, target, plan, self.cover, encoding)
        return plan

    def __call__(
        self,
        source: Path,
        target: Output,
        given: FileBoxes | None,
        keep: Keep,
        threads: int,
        is_finished: bool = False,
    ) -> Plan:
        """Write the copy, unless it is finished and only its plan is wanted."""
        return (self._video if is_video(source) else self._photo)(source, target, given, keep, threads, is_finished)

    def review(self, source: Path, plan: Plan, threads: int) -> Review:
        from facesweep.redaction.review import review

        threshold = min(self.options.threshold, REDACTION_THRESHOLD)
        lenient = replace(self.options, threshold=threshold, rotations=self.options.rotations and not plan.is_timed)
        detect = partial(weighed_faces, detector=self.detector, options=lenient, threads=threads)
        return review(plan, _frames(source), self.cover, detect)
