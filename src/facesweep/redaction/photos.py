"""Finding and covering the faces in a photo's frames or pages."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from facesweep.boxes import overlaps
from facesweep.detections import Detections
from facesweep.io.appearance import Page, on_white, with_pixels
from facesweep.redaction.covering import Cover
from facesweep.redaction.numbering import Cuts, with_numbers
from facesweep.redaction.plan import FRAME, Plan, as_rows

_USUAL_MILLISECONDS = 100  # for which viewers show a frame that has no duration
_SAME_FACE_OVERLAP = 0.5


def frames_of(pages: Sequence[Page]) -> np.ndarray:
    pictures = [page.picture for page in pages]
    is_animated = len(pictures) > 1 and any("duration" in picture.info for picture in pictures)
    seconds = [(picture.info.get("duration") or _USUAL_MILLISECONDS) / 1000 for picture in pictures]
    frames = np.empty(len(pictures), FRAME)
    frames["time"] = np.cumsum([0, *seconds[:-1]]) if is_animated else math.nan
    frames["size"] = [picture.size for picture in pictures]
    return frames


def _layers(picture: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """A copy of its pixels, and a view of their colours."""
    layers = np.array(picture)
    if not picture.has_transparency_data:
        return layers, layers
    # Transparent pixels have colours too, and an editor can bring them back.
    layers[..., :-1] *= layers[..., -1:] > 0
    return layers, layers[..., 0] if picture.mode == "LA" else layers[..., :3]


def seen_pixels(page: Page) -> np.ndarray:
    return np.asarray(on_white(page.picture)) if page.finer is None else page.finer


def _rows_of(frame: int, page: Page, find: Callable[[np.ndarray], Detections]) -> np.ndarray:
    seen = find(seen_pixels(page))
    rows = as_rows(frame, seen.xyxy, scores=seen.scores)
    if not page.picture.has_transparency_data:
        return rows
    faint = find(_layers(page.picture)[1])
    faint = faint[overlaps(faint.xyxy, seen.xyxy).max(1, initial=0) < _SAME_FACE_OVERLAP]
    return np.concatenate([rows, as_rows(frame, faint.xyxy, scores=faint.scores)])


def find_in_pages(pages: Sequence[Page], find: Callable[[np.ndarray], Detections]) -> Plan:
    frames, cuts = frames_of(pages), Cuts()
    for number, page in enumerate(pages if len(pages) > 1 else ()):
        cuts.add(number, np.asarray(page.picture.convert("RGB")))
    rows = np.concatenate([_rows_of(number, page, find) for number, page in enumerate(pages)])
    return Plan(frames, with_numbers(rows, frames["time"], cuts.frames))


def covered_picture(picture: Image.Image, boxes: np.ndarray, cover: Cover) -> Image.Image:
    layers, colours = _layers(picture)
    cover.apply(colours, boxes)
    for region, inside in cover.parts(boxes, *picture.size) if picture.has_transparency_data else ():
        layers[..., -1][region][inside] = 255
    return with_pixels(picture, layers)
