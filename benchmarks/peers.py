"""Other detectors, each on one thread. `python -m benchmarks.peers PEER FOLDER` prints one's figures as JSON.

Nothing here imports facesweep, so that it also runs in a Python that has only OpenCV 5.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from benchmarks import DATA
from benchmarks.measures import Detect, curves

YUNET = DATA / "peers" / "yunet_n.onnx"
YUNET_DEFAULT_THRESHOLD = 0.6
_YUNET_CURVE_THRESHOLD = 0.2
_YUNET_STRIDES = (8, 16, 32)
_YUNET_SUPPRESSION_IOU = 0.3


def _cascade(path: str) -> Detect:
    model = cv2.CascadeClassifier(path)

    def detect(bgr: np.ndarray) -> np.ndarray:
        # The neighbour count ranks these detections better than the last stage's sum does.
        boxes, neighbours = model.detectMultiScale2(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), 1.1, 1, minSize=(24, 24))
        return np.column_stack([np.reshape(boxes, (-1, 4)), neighbours]).astype(float)

    return detect


def _dlib_hog() -> Detect:
    """With the image doubled once, so it finds faces from about 40 pixels."""
    import dlib

    model = dlib.get_frontal_face_detector()

    def detect(bgr: np.ndarray) -> np.ndarray:
        boxes, scores, _ = model.run(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), 1, -0.7)
        rows = [(box.left(), box.top(), box.width(), box.height()) for box in boxes]
        return np.column_stack([np.reshape(rows, (-1, 4)), scores])

    return detect


def _yunet_on_opencv(scale: float) -> Detect:
    """The larger YuNet, which finds faces from about 10 pixels of the scaled image."""
    model = cv2.FaceDetectorYN.create(str(YUNET), "", (320, 320), _YUNET_CURVE_THRESHOLD)

    def detect(bgr: np.ndarray) -> np.ndarray:
        if scale != 1:
            bgr = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        model.setInputSize(bgr.shape[1::-1])
        faces = model.detect(bgr)[1]
        return (
            np.empty((0, 5)) if faces is None else np.column_stack([faces[:, :4] / scale, faces[:, 14]]).astype(float)
        )

    return detect


def stock_yunet(threshold: float = _YUNET_CURVE_THRESHOLD) -> Detect:
    """The YuNet that OpenCV's zoo ships, with landmarks, on ONNX Runtime, which runs it faster than OpenCV does."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(YUNET.with_stem("yunet_s_dynamic"), options)

    def detect(bgr: np.ndarray) -> np.ndarray:
        height, width = bgr.shape[:2]
        padded = np.zeros((1, 3, *(side + -side % _YUNET_STRIDES[-1] for side in (height, width))), np.float32)
        padded[0, :, :height, :width] = bgr.transpose(2, 0, 1)
        outputs, levels = session.run(None, {"input": padded}), []
        for level, stride in enumerate(_YUNET_STRIDES):
            class_scores, objectness, boxes, points = (output[0] for output in outputs[level :: len(_YUNET_STRIDES)])
            scores = np.sqrt(class_scores[:, 0] * objectness[:, 0])
            kept = np.flatnonzero(scores > threshold)
            cells = np.column_stack(np.divmod(kept, padded.shape[3] // stride)[::-1])
            sizes = np.exp(boxes[kept, 2:])
            places = np.hstack([cells + boxes[kept, :2] - sizes / 2, sizes, np.tile(cells, 5) + points[kept]])
            levels.append(np.insert(places * stride, 4, scores[kept], 1))
        rows = np.vstack(levels)
        return rows[list(cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 4].tolist(), 0, _YUNET_SUPPRESSION_IOU))]

    return detect


CLASSIC_PEERS: dict[str, Callable[[], Detect]] = {
    "haar-default": lambda: _cascade(f"{cv2.data.haarcascades}haarcascade_frontalface_default.xml"),
    "haar-alt2": lambda: _cascade(f"{cv2.data.haarcascades}haarcascade_frontalface_alt2.xml"),
    "lbp": lambda: _cascade("/usr/share/opencv4/lbpcascades/lbpcascade_frontalface.xml"),  # Debian's opencv-data
    "dlib": _dlib_hog,
}
YUNETS_ON_OPENCV: dict[str, Callable[[], Detect]] = {
    "yunet-half": lambda: _yunet_on_opencv(0.5),
    "yunet": lambda: _yunet_on_opencv(1),
}
PEERS = CLASSIC_PEERS | YUNETS_ON_OPENCV | {"yunet-stock": stock_yunet}

if __name__ == "__main__":
    print(json.dumps(curves(PEERS[sys.argv[1]](), Path(sys.argv[2]))))
