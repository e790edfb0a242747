"""Writing a copy of a photo or a video with its faces covered."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from facesweep.detector import Detector, ModelSource, load
from facesweep.io.addresses import refuse_address
from facesweep.io.appearance import on_white, read_pages, with_pixels
from facesweep.io.folders import is_video
from facesweep.io.pictures import picture_format, write_picture
from facesweep.io.writing import InputFiles, Output
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import (
    REDACTION_MIN_SIZE,
    REDACTION_THRESHOLD,
    Options,
    Size,
    Style,
    redaction_options,
    thread_count,
)
from facesweep.redaction.covering import Cover
from facesweep.redaction.finding import faces_to_cover


@dataclass(frozen=True)
class Redactor:
    detector: Detector
    options: Options
    cover: Cover

    def _boxes(self, pixels: np.ndarray, threads: int) -> np.ndarray:
        detect = partial(self.detector.run, options=self.options, threads=threads)
        return faces_to_cover(pixels, detect).xyxy

    def _covered(self, page: Image.Image, finer: np.ndarray | None, threads: int) -> tuple[Image.Image, int]:
        layers = np.array(page)
        seen = np.asarray(on_white(page)) if page.has_transparency_data else layers
        boxes = self._boxes(seen if finer is None else finer, threads)
        if not page.has_transparency_data:
            self.cover.apply(layers, boxes)
            return with_pixels(page, layers), len(boxes)
        # Transparent pixels have colours too, and an editor can bring them back.
        layers[..., :-1] *= layers[..., -1:] > 0
        colours = layers[..., 0] if page.mode == "LA" else layers[..., :3]
        faint = self._boxes(colours, threads)
        self.cover.apply(colours, np.vstack([boxes, faint]))
        for region in self.cover.regions(np.vstack([boxes, faint]), *page.size):
            layers[..., -1][region] = 255
        return with_pixels(page, layers), max(len(boxes), len(faint))

    def _redact_photo(self, source: Path, target: Output, threads: int) -> int:
        is_opaque = picture_format(target.path) == "JPEG"
        covered = [
            self._covered(on_white(page) if is_opaque else page, finer, threads) for page, finer in read_pages(source)
        ]
        write_picture([page for page, _ in covered], target)
        return sum(faces for _, faces in covered)

    def __call__(self, source: Path, target: Output, threads: int = 1) -> int:
        if not is_video(source):
            return self._redact_photo(source, target, threads)
        from facesweep.redaction.video import redact_video

        return redact_video(self.detector, self.options, self.cover, source, target, threads)


def redact(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    model: ModelSource = DEFAULT_MODEL,
    *,
    style: Style = Cover.style,
    margin: float = Cover.margin,
    min_size: Size = REDACTION_MIN_SIZE,
    threshold: float = REDACTION_THRESHOLD,
    rotations: bool = True,
    threads: int | None = None,
    overwrite: bool = False,
) -> int:
    """Write a copy of a photo or a video with its faces covered and no metadata. Nothing is written if anything fails.

    No detector finds every face: look through the result.

    Args:
        source: A photo, or with the `video` extra a video.
        output: The copy, in the format that its suffix says.
        model: Anything that `load` takes.
        style: `"solid"` black, `"pixelate"` or `"blur"`.
        margin: Covered beyond each side, as a share of the box.
        min_size, threshold, rotations, threads: As in `Detector.detect`, with defaults that favour recall.
        overwrite: Replace a file that exists. The source is never replaced.

    Returns:
        The number of faces covered; in video, of tracks.

    Raises:
        ImageError: The source cannot be read.
        OutputError: The copy cannot be written, or would replace a file that it may not.

    Example:
        >>> facesweep.redact(facesweep.sample_photo(), "public.jpg", style="blur", threshold=0.5)
        1
    """
    refuse_address(source)
    options = redaction_options(min_size, threshold, rotations)
    redactor = Redactor(load(model), options, Cover(style, margin))
    target = Output(Path(output), overwrite, InputFiles([source]))
    target.check()
    return redactor(Path(source), target, thread_count(threads))
