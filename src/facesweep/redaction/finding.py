"""Which boxes in a picture are worth covering."""

from collections.abc import Callable

import numpy as np

from facesweep.boxes import areas_of, around, centres_of, sizes_of
from facesweep.detections import Detections
from facesweep.options import sure_score

_DOUBTFUL_SHARE = 0.014
"""Of a picture: what the doubtful boxes may take up together."""
_SCORE_POWER = 4
CLEAR_SCORE = 0.7
_MOST_ENLARGEMENT = 1.3
_PANORAMA_ASPECT = 1.95


def is_worth_covering(found: Detections, threshold: float) -> np.ndarray:
    """Every sure box, and the doubtful ones that are likeliest for their area, as far as they spoil nothing."""
    shares, is_worth = areas_of(found.xyxy) / np.prod(found.image_size), found.scores >= sure_score(threshold)
    doubtful = np.flatnonzero(~is_worth)
    doubtful = doubtful[np.argsort(-(found.scores**_SCORE_POWER / shares)[doubtful], kind="stable")]
    is_worth[doubtful] = np.cumsum(shares[doubtful]) <= _DOUBTFUL_SHARE
    return is_worth


def with_room_for_error(found: Detections) -> Detections:
    """Enlarge the boxes that are not clear faces, as far as they spoil nothing. Many hold only a part of their face."""
    is_unclear = found.scores < CLEAR_SCORE
    share = areas_of(found.xyxy[is_unclear]).sum() / np.prod(found.image_size)
    factor = np.clip(np.sqrt(_DOUBTFUL_SHARE / share), 1, _MOST_ENLARGEMENT) if share else 1
    enlarged = around(centres_of(found.xyxy), factor * sizes_of(found.xyxy))
    return Detections(np.where(is_unclear[:, None], enlarged, found.xyxy), found.scores, found.image_size)


def _may_wrap(pixels: np.ndarray) -> bool:
    """Whether its last column leads into its first. Unless it is as wide as a panorama, that must be striking."""
    height, width = pixels.shape[:2]
    if width < 16:
        return False
    before, last, first, after = pixels[:, [-2, -1, 0, 1]].swapaxes(0, 1).astype(float)
    seam, steps = np.abs(first - last).mean(), np.abs(last - before).mean() + np.abs(after - first).mean()
    if width >= _PANORAMA_ASPECT * height:
        return seam < 2 * steps + 5
    return seam < min(steps + 1, 0.4 * first.std(0).mean())


def with_seam(found: Detections, pixels: np.ndarray, detect: Callable[[np.ndarray], Detections]) -> Detections:
    """Add, at both edges, the faces that a panorama's seam splits. Their boxes reach beyond the picture."""
    if not _may_wrap(pixels):
        return found
    height, width = pixels.shape[:2]
    reach = min(height // 2 + 1, width // 2)
    joined = detect(np.hstack([pixels[:, -reach:], pixels[:, :reach]]))
    boxes, slack = joined.xyxy - (reach, 0, reach, 0), 0.25 * sizes_of(joined.xyxy)[:, 0]
    is_split = (boxes[:, 0] < slack) & (boxes[:, 2] > -slack)
    at_both_edges = boxes[is_split], boxes[is_split] + (width, 0, width, 0)
    scores = np.concatenate([found.scores, joined.scores[is_split], joined.scores[is_split]])
    return Detections(np.vstack([found.xyxy, *at_both_edges]), scores, found.image_size)


def faces_to_cover(pixels: np.ndarray, detect: Callable[[np.ndarray], Detections], threshold: float) -> Detections:
    found = with_seam(detect(pixels), pixels, detect)
    return with_room_for_error(found[is_worth_covering(found, threshold)])
