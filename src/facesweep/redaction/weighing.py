"""More evidence on a photo's doubtful boxes: a second scan, and the faces around them.

Evidence is a margin on the calibration's scale, so that 0 is a score of 0.5 for any model. The weights were chosen on
the WIDER FACE photos that `face` held out, on its masked training photos, and on pictures with no face.
"""

import math

import numpy as np

from facesweep.boxes import areas_of, centres_of, overlaps
from facesweep.detections import Detections
from facesweep.detector import Detector
from facesweep.options import Options
from facesweep.pipeline import Search
from facesweep.redaction.turned import turned_views
from facesweep.scan.objects import Objects, best_of
from facesweep.scan.suppression import Crowding
from facesweep.threads import spans

_SAME_FACE_OVERLAP = 0.35
_SECOND_CHANCE = 0.15
"""By how much the better of two scans flatters a box."""
_DISAGREEMENT_WEIGHT, _MOST_DISAGREEMENT = 0.35, 1.0
_COMPANY_WEIGHT, _COMPANION_EVIDENCE = 0.4, 0.4
_SIZE_SPREAD, _LEVEL_SPREAD = 0.35, 1.5  # in the logarithm of a size, and in sizes
_BEST_BOX_PRIOR = 0.3
"""A photo that is to be redacted probably has a face."""
_BOXES_AT_ONCE = 256  # a crowd has too many to compare all with all


def _evidence_in(scan: Objects, boxes: np.ndarray, overlap: float = _SAME_FACE_OVERLAP) -> np.ndarray:
    """What a scan made of each box; minus infinity if it saw nothing there."""
    evidence = np.empty(len(boxes))
    for span in spans(len(boxes), _BOXES_AT_ONCE):
        is_same = overlaps(boxes[span], scan.boxes) > overlap
        evidence[span] = np.where(is_same, scan.margins, -np.inf).max(1, initial=-np.inf)
    return evidence


def _company_of(boxes: np.ndarray, is_face: np.ndarray) -> np.ndarray:
    """For each box, about how many other faces are of its size and level with it, as people side by side are."""
    sizes, levels = np.sqrt(areas_of(boxes)).clip(1)[:, None], centres_of(boxes)[:, 1:]
    company = np.empty(len(boxes))
    for span in spans(len(boxes), _BOXES_AT_ONCE):
        larger, lower = np.log(sizes[span] / sizes[is_face].T), (levels[span] - levels[is_face].T) / sizes[span]
        company[span] = np.exp(-((larger / _SIZE_SPREAD) ** 2 + (lower / _LEVEL_SPREAD) ** 2) / 2).sum(1)
    return company - is_face


def weighed(views: list[Objects], second_scan: Objects, crowding: Crowding) -> Objects:
    """The objects of the first scan's views, upright first, and of a second scan. All margins are evidence."""
    objects = best_of([*views, second_scan], crowding)
    boxes, evidence = objects.boxes, objects.margins
    lesser = np.minimum(_evidence_in(views[0], boxes), _evidence_in(second_scan, boxes))
    change = _COMPANY_WEIGHT * np.log1p(_company_of(boxes, evidence >= _COMPANION_EVIDENCE))
    change -= _SECOND_CHANCE + _DISAGREEMENT_WEIGHT * (evidence - lesser).clip(0, _MOST_DISAGREEMENT)
    change += _BEST_BOX_PRIOR * (evidence == evidence.max(initial=-np.inf))
    # Whatever `detect` finds by default must still be covered.
    is_detected = (evidence >= 0) & (_evidence_in(best_of(views, crowding), boxes, overlap=0) >= 0)
    return objects._replace(margins=evidence + np.where(is_detected, change.clip(0), change))


def weighed_faces(pixels: np.ndarray, detector: Detector, options: Options, threads: int = 1) -> Detections:
    """As `Detector.run`, but it also scans halfway between its sizes, and its scores count all the evidence."""
    search, calibration = Search.of(pixels, detector.model, options, threads), detector.model.calibration
    upright, between = search.view(), search.view(min_size_factor=math.sqrt(detector.model.window.scale_step))
    scans = [upright, *turned_views(search, upright), between]
    *views, second_scan = (
        scan._replace(margins=(scan.margins - calibration.midpoint) * calibration.slope) for scan in scans
    )
    objects = weighed(views, second_scan, detector.model.crowding)
    return search.detections(objects._replace(margins=objects.margins / calibration.slope + calibration.midpoint))
