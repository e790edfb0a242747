"""A replacement for OpenCV's CascadeClassifier that gives the same boxes.

import facesweep.opencv as cv2
faces = cv2.CascadeClassifier("haarcascade_frontalface_default.xml").detectMultiScale(bgr)
"""

from facesweep.opencv.classifier import CascadeClassifier, data, getNumThreads, groupRectangles, setNumThreads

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
    "setNumThreads",
]
