"""Choosing an export's last threshold, so that OpenCV finds what the model finds.

We report an object whose best windows pool to the calibrated midpoint. OpenCV wants four similar hits, and how far the
fourth lies below the best depends on the model. So both scans are run on variations of the mean object that
the model carries.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from facesweep.boxes import from_xywh, overlaps
from facesweep.methods.cascade import Cascade
from facesweep.opencv.grouping import DEFAULT_EPS, DEFAULT_NEIGHBOURS, group
from facesweep.opencv.windows import DEFAULT_SCALE_FACTOR, find_rectangles
from facesweep.scan.pyramid import Pyramid
from facesweep.simd import padded_copy

_PROBES = 96
_RECALL = 0.99
_SAME_OBJECT = 0.4  # intersection over union
_LARGEST_SHIFT = 4
_VARIATION = 0.5  # as a share of the mean object's contrast: real objects have texture that their mean has lost


def _probes(mean_object: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Images of the mean object and its box, off the scan's grid, at the small sizes that get the fewest hits."""
    height, width = mean_object.shape
    surrounded = np.pad(mean_object, ((height, height), (width, width)), "edge")
    size, random = np.array(surrounded.shape[::-1]) - _LARGEST_SHIFT, np.random.default_rng(0)
    for scale in np.geomspace(1.2, 2.5, _PROBES):
        coarse = random.normal(0, _VARIATION * mean_object.std(), surrounded[::2, ::2].shape).astype(np.float32)
        varied = surrounded + np.asarray(Image.fromarray(coarse).resize((3 * width, 3 * height)))
        shift = random.uniform(0, _LARGEST_SHIFT, 2)
        image = Image.fromarray(varied.clip(0, 255).astype(np.uint8))
        image = image.resize(np.rint(size * scale).astype(int), box=(*shift, *shift + size))
        box = np.array([[width, height, 2 * width, 2 * height]]) - np.tile(shift, 2)
        yield padded_copy(np.asarray(image)), box * scale


def _our_margin(cascade: Cascade, image: np.ndarray, box: np.ndarray) -> float:
    found = cascade.find(Pyramid(image), (cascade.window.object_height, np.inf))
    return float(found.margins[overlaps(box, found.boxes)[0] > _SAME_OBJECT].max(initial=-np.inf))


def _opencv_margin(cascade: Cascade, image: np.ndarray, box: np.ndarray) -> float:
    """The highest last threshold at which OpenCV's default settings give a box on the object."""
    rectangles, margins = find_rectangles(cascade, image, DEFAULT_SCALE_FACTOR, (0, 0), (0, 0), threads=1)
    for threshold in np.unique(margins)[::-1]:
        passed = margins >= threshold
        grouped = group(rectangles[passed], margins[passed], DEFAULT_NEIGHBOURS, DEFAULT_EPS)[0]
        if (overlaps(box, from_xywh(grouped)) > _SAME_OBJECT).any():
            return float(threshold)
    return -np.inf


def last_threshold(cascade: Cascade) -> np.float32:
    """For a cumulative cascade: from its last stage's own threshold, up to its calibrated midpoint."""
    lowest = float(cascade.stage_thresholds[-1])
    probes = _probes(cascade.mean_object) if cascade.mean_object.size else ()
    pairs = [(_our_margin(cascade, *probe), _opencv_margin(cascade, *probe)) for probe in probes]
    # A weak object loses less margin than a strong one, so the loss is taken as a share of what lies above `lowest`.
    shares = [np.clip((theirs - lowest) / (ours - lowest), 0, 1) for ours, theirs in pairs if ours > lowest]
    share = np.quantile(shares, 1 - _RECALL) if shares else 0
    return np.float32(lowest + share * max(cascade.calibration.midpoint - lowest, 0))
