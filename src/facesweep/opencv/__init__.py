"""A replacement for OpenCV's CascadeClassifier that gives the same boxes.

import facesweep.opencv
facesweep.opencv.install()  # cv2.CascadeClassifier now works, on OpenCV 5 too
"""

import sys

from facesweep.opencv import data
from facesweep.opencv.classifier import CascadeClassifier, groupRectangles
from facesweep.opencv.threads import follow_threads_of, getNumThreads, setNumThreads

# OpenCV accepts these flags and ignores them, and so do we.
CASCADE_DO_CANNY_PRUNING = 1
CASCADE_SCALE_IMAGE = 2
CASCADE_FIND_BIGGEST_OBJECT = 4
CASCADE_DO_ROUGH_SEARCH = 8

__all__ = [
    "CASCADE_DO_CANNY_PRUNING",
    "CASCADE_DO_ROUGH_SEARCH",
    "CASCADE_FIND_BIGGEST_OBJECT",
    "CASCADE_SCALE_IMAGE",
    "CascadeClassifier",
    "data",
    "getNumThreads",
    "groupRectangles",
    "install",
    "setNumThreads",
]


def install() -> None:
    """Give the `cv2` module all that a cascade script uses, so that the script runs unchanged on OpenCV 5.

    It sets `cv2.CascadeClassifier` (replacing OpenCV's own, if there is one), `cv2.groupRectangles`, the `CASCADE_*`
    constants and `cv2.data.haarcascades`. From then on, cascades use as many threads as `cv2.setNumThreads` allows.

    Raises:
        ImportError: If OpenCV is not installed.
    """
    import cv2

    # Only the wheels have this module. It is changed in place, as a script may have imported it already.
    their_data = sys.modules.setdefault("cv2.data", data)
    vars(their_data).update(haarcascades=data.haarcascades)
    flags = {name: globals()[name] for name in __all__ if name.startswith("CASCADE_")}
    cv2.__dict__.update(flags, CascadeClassifier=CascadeClassifier, groupRectangles=groupRectangles, data=their_data)
    follow_threads_of(cv2.getNumThreads)
