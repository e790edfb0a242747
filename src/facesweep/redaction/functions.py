"""Redaction as a program calls it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from facesweep.detections import Detections
from facesweep.detector import ModelSource, load
from facesweep.errors import blaming
from facesweep.io.addresses import refuse_address
from facesweep.io.appearance import Page, callers_picture
from facesweep.io.images import ImageSource, is_deep, opened, read_pixels
from facesweep.io.writing import InputFiles, Output
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import REDACTION_THRESHOLD, Size, Style, redaction_options, thread_count
from facesweep.redaction.covering import Cover
from facesweep.redaction.keeping import Keep, KeepChoices
from facesweep.redaction.paperwork import Paperwork
from facesweep.redaction.photos import covered_picture
from facesweep.redaction.redactor import Redactor

if TYPE_CHECKING:
    from facesweep.redaction.given import FileBoxes

type FileName = str | os.PathLike[str]
type Boxes = Detections | np.ndarray | Sequence[Sequence[float]]


def _given(boxes: FileName | Boxes | None, source: ImageSource) -> FileBoxes | None:
    if boxes is None:
        return None
    from facesweep.redaction.given import BoxesFile, boxes_in_memory

    if not isinstance(boxes, str | os.PathLike):
        return boxes_in_memory(boxes)
    if not isinstance(source, str | os.PathLike):
        raise ValueError("a file of boxes names its images, so give the image by its path")
    file = BoxesFile(Path(boxes))
    with blaming(os.fspath(source)):
        return file.of(Path(source))


def redact(
    source: FileName,
    output: FileName,
    model: ModelSource = DEFAULT_MODEL,
    *,
    style: Style = Cover.style,
    margin: float = Cover.margin,
    ellipse: bool = False,
    boxes: FileName | Boxes | None = None,
    keep: KeepChoices = (),
    save_boxes: FileName | None = None,
    report: FileName | None = None,
    quality: int | None = None,
    sound: bool = True,
    min_size: Size | None = None,
    threshold: float = REDACTION_THRESHOLD,
    rotations: bool = True,
    threads: int | None = None,
    overwrite: bool = False,
) -> int:
    """Write a copy of a photo or a video with its faces covered and no metadata, whole or not at all.

    No detector finds every face: [look through the result](redacting.md#review-and-correct).

    Args:
        source: A photo, or with the `video` extra a video.
        output: The copy, in the format that its suffix says.
        model: Anything that `load` takes.
        style: `"solid"` black, `"pixelate"` or `"blur"`.
        margin: Covered beyond each side, as a share of the box.
        ellipse: Cover with ellipses, each of which still holds its whole box.
        boxes: Cover these and detect nothing: a file of saved boxes or labels, or for a single picture `Detections`
            or rows of left, top, right and bottom.
        keep: The faces to leave visible: their numbers, or regions as `(x, y, width, height)`.
        save_boxes: A file for what is covered, in JSON lines.
        report: An .html file for checking the result. It holds uncovered faces.
        quality: From 1 to 100. By default 92 for JPEG, WebP and AVIF, and 80 for video.
        sound: Whether a video keeps its sound.
        min_size, threshold, rotations, threads: As in `Detector.detect`, with defaults that favour recall. The
            minimum size is 16, or the model's own if that is smaller.
        overwrite: Replace files that exist. The source is never replaced.

    Returns:
        The number of faces covered; in video and animations, of tracks.

    Raises:
        ImageError: The source cannot be read.
        DataError: The boxes do not name the source or do not fit it, or no face has a number in `keep`.
        OutputError: A file cannot be written, or would replace one that it may not.

    Example:
        >>> facesweep.redact(facesweep.sample_photo(), "public.jpg", style="blur", threshold=0.5)
        1
    """
    refuse_address(source)
    detector = load(model)
    options = redaction_options(detector.model.sizes, min_size, threshold, rotations)
    cover = Cover(style, margin, ellipse)
    redactor, threads = Redactor(detector, options, cover, quality, sound), thread_count(threads)
    inputs = [Path(each) for each in (source, boxes, model) if isinstance(each, str | os.PathLike)]
    target, paperwork = Output(Path(output), overwrite, InputFiles(inputs)), Paperwork(Path(output), overwrite)
    target.check()
    if save_boxes is not None:
        paperwork.save_boxes_to(Path(save_boxes), inputs)
    if report is not None:
        paperwork.report_to(Path(report), inputs)
    with paperwork.writing():
        plan = redactor(Path(source), target, _given(boxes, source), Keep.of(keep), threads)
        paperwork.add(os.fspath(source), plan, None if report is None else redactor.review(Path(source), plan, threads))
    return plan.count()


def _page(image: ImageSource, bgr: bool, alpha: bool) -> Page:
    if isinstance(image, np.ndarray):
        return Page(callers_picture(image, bgr, alpha), None)
    with opened(image) as picture:  # once, as a stream cannot be read again
        return Page(callers_picture(picture, bgr, alpha), read_pixels(picture) if is_deep(picture) else None)


def redact_image(
    image: ImageSource,
    model: ModelSource = DEFAULT_MODEL,
    *,
    style: Style = Cover.style,
    margin: float = Cover.margin,
    ellipse: bool = False,
    boxes: FileName | Boxes | None = None,
    keep: KeepChoices = (),
    min_size: Size | None = None,
    threshold: float = REDACTION_THRESHOLD,
    rotations: bool = True,
    threads: int | None = None,
    bgr: bool = False,
    alpha: bool = False,
) -> Image.Image:
    """Cover the faces in an image, in memory. The image that is given stays as it is.

    Args:
        image: Anything that `detect` takes. Of several frames or pages, only the first is used.
        model, style, margin, ellipse, boxes, keep, min_size, threshold, rotations, threads: As in `redact`.
        bgr, alpha: As in `draw`.

    Returns:
        An upright copy in RGB or grey, whatever `bgr` is. Its `info` says how it looks, and holds no other metadata.

    Example:
        >>> facesweep.redact_image(facesweep.sample_photo()).getpixel((225, 120))
        (0, 0, 0)
    """
    detector = load(model)
    options = redaction_options(detector.model.sizes, min_size, threshold, rotations)
    cover = Cover(style, margin, ellipse)
    page, redactor = _page(image, bgr, alpha), Redactor(detector, options, cover)
    plan = redactor.plan_pages([page], _given(boxes, image), Keep.of(keep), thread_count(threads))
    return covered_picture(page.picture, plan.covered(0)["box"], cover)
