"""Running a facesweep model behind OpenCV's interface."""

import numpy as np

from facesweep.boxes import to_xywh
from facesweep.detector import Detector
from facesweep.opencv.windows import Size


def detect_rectangles(
    detector: Detector, pixels: np.ndarray, smallest: Size, largest: Size, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Whole-number rows of x, y, width and height at the model's default threshold, and their scores.

    Only the limits' heights count: scripts give square ones, and our boxes are narrower than OpenCV's.
    """
    # OpenCV never enlarges an image, so scripts pass tiny sizes to mean no limit.
    min_size, max_size = max(smallest[1], detector.model.sizes.smallest), largest[1] if all(largest) else np.inf
    if not pixels.size or max_size < min_size:
        return np.empty((0, 4), np.int64), np.empty(0)
    found = detector.detect(pixels, min_size=min_size, max_size=max_size, threads=threads, bgr=True)
    rectangles = to_xywh(np.rint(found.xyxy).astype(np.int64))
    kept = (smallest[1] <= rectangles[:, 3]) & (rectangles[:, 3] <= max_size)
    return rectangles[kept], found.scores[kept]
