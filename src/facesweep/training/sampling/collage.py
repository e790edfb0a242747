"""Joining small images into large ones, which are far quicker to scan and hold many more windows."""

from collections.abc import Iterable, Iterator

import numpy as np

from facesweep.data.photo import Photo
from facesweep.training.sampling.photos import PixelCache

_SIDE = 512


def _joined(pieces: list[tuple[Photo, np.ndarray, int, int]]) -> Photo:
    if len(pieces) == 1:
        return pieces[0][0]
    height = max(top + len(pixels) for _, pixels, _, top in pieces)
    canvas = np.full((height, max(left + pixels.shape[1] for _, pixels, left, _ in pieces)), 128, np.uint8)
    for _, pixels, left, top in pieces:
        canvas[top : top + len(pixels), left : left + pixels.shape[1]] = pixels
    boxes = [photo.boxes + np.tile([left, top], 2) for photo, _, left, top in pieces]
    ignored = [photo.ignored + np.tile([left, top], 2) for photo, _, left, top in pieces]
    return Photo(canvas, np.concatenate(boxes), np.concatenate(ignored))


def with_collages(photos: Iterable[Photo], cache: PixelCache) -> Iterator[Photo]:
    """The photos, with the small ones laid in rows on shared canvases."""
    pieces: list[tuple[Photo, np.ndarray, int, int]] = []
    left = top = bottom = 0
    for photo in photos:
        if not cache.is_small(photo):
            yield photo
            continue
        pixels = cache(photo)
        if left > _SIDE:
            left, top = 0, bottom
        if top > _SIDE:
            yield _joined(pieces)
            pieces, top, bottom = [], 0, 0
        pieces.append((photo, pixels, left, top))
        left, bottom = left + pixels.shape[1], max(bottom, top + len(pixels))
    if pieces:
        yield _joined(pieces)
