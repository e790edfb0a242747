"""Writing a copy of a photo or a video with its faces covered."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from facesweep.detector import Detector, ModelSource, load
from facesweep.io.folders import is_video
from facesweep.io.images import MOST_PIXELS, check_size, opened, pixels_of, upright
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

# In other formats a further image is a preview, a depth map or a second eye, and is dropped.
_FORMATS_WITH_FRAMES = ("GIF", "PNG", "WEBP", "AVIF", "TIFF")


@dataclass(frozen=True)
class Redactor:
    detector: Detector
    options: Options
    cover: Cover

    def _covered(self, page: Image.Image, keeps_alpha: bool, threads: int) -> tuple[Image.Image, int]:
        pixels = np.array(pixels_of(page))
        boxes = self.detector.run(pixels, self.options, threads).xyxy
        if not (keeps_alpha and page.has_transparency_data):
            self.cover.apply(pixels, boxes)
            return Image.fromarray(pixels), len(boxes)
        # Transparent pixels have colours too, and an editor can bring them back.
        layers = np.asarray(page.convert("RGBA"))
        pixels, alpha = layers[..., :3] * (layers[..., 3:] > 0), layers[..., 3].copy()
        faint = self.detector.run(pixels, self.options, threads).xyxy
        self.cover.apply(pixels, np.vstack([boxes, faint]))
        for region in self.cover.regions(np.vstack([boxes, faint]), *page.size):
            alpha[region] = 255
        return Image.fromarray(np.dstack([pixels, alpha])), max(len(boxes), len(faint))

    def _redact_photo(self, source: Path, target: Output, threads: int) -> int:
        keeps_alpha = picture_format(target.path) != "JPEG"
        pages, durations, count, area = [], [], 0, 0
        with opened(source) as image:
            settings: dict[str, Any] = {"loop": image.info["loop"]} if "loop" in image.info else {}
            if image.mode in ("RGB", "RGBA", "L") and image.info.get("icc_profile"):
                settings["icc_profile"] = image.info["icc_profile"]
            for frame in ImageSequence.Iterator(image) if image.format in _FORMATS_WITH_FRAMES else [image]:
                area += frame.width * frame.height
                check_size(*frame.size)
                if area > 4 * MOST_PIXELS:
                    raise ValueError(f"its frames add up to more than {4 * MOST_PIXELS // 10**6} megapixels")
                page, faces = self._covered(upright(frame), keeps_alpha, threads)
                pages.append(page)
                durations.append(frame.info.get("duration", 0))
                count += faces
        if len(pages) > 1 and any(durations):
            settings |= {"duration": durations} | ({"disposal": 2} if target.path.suffix.lower() == ".gif" else {})
        write_picture(pages, target, **settings)
        return count

    def __call__(self, source: Path, path: Path, threads: int = 1, overwrite: bool = False) -> int:
        target = Output(path, overwrite, InputFiles([source]))
        target.check()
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
    options = redaction_options(min_size, threshold, rotations)
    redactor = Redactor(load(model), options, Cover(style, margin))
    return redactor(Path(source), Path(output), thread_count(threads), overwrite)
