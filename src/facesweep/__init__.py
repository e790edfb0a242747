"""Fast face and object detection on an ordinary CPU.

>>> import facesweep
>>> len(facesweep.detect(facesweep.sample_photo()))
1
"""

import importlib
from typing import TYPE_CHECKING

from facesweep.errors import DataError, FacesweepError, ImageError, MissingExtraError, ModelError, OutputError
from facesweep.samples import sample_photo

__all__ = [
    "DataError",
    "Detection",
    "Detections",
    "Detector",
    "Evaluation",
    "FacesweepError",
    "FrameResult",
    "ImageError",
    "ImageResult",
    "Labels",
    "MissingExtraError",
    "ModelError",
    "OutputError",
    "Photo",
    "Tracker",
    "crop",
    "detect",
    "detect_many",
    "detect_video",
    "draw",
    "evaluate",
    "find_images",
    "load",
    "read_labels",
    "redact",
    "redact_image",
    "sample_photo",
    "train",
    "write_report",
]

# These are imported on first use, because most of them bring in Numba.
_MODULES = {
    "Detection": "detections",
    "Detections": "detections",
    "Detector": "detector",
    "Evaluation": "evaluation.measures",
    "FrameResult": "video.detection",
    "ImageResult": "batch.many",
    "Labels": "data.labels",
    "Photo": "data.photo",
    "Tracker": "video.tracking",
    "crop": "cropping",
    "detect": "detector",
    "detect_many": "batch.many",
    "detect_video": "video.detection",
    "draw": "drawing",
    "evaluate": "evaluation.running",
    "find_images": "io.folders",
    "load": "detector",
    "read_labels": "data.labels",
    "redact": "redaction.functions",
    "redact_image": "redaction.functions",
    "train": "training.train",
    "write_report": "evaluation.report",
}

if TYPE_CHECKING:
    from facesweep.batch.many import ImageResult, detect_many
    from facesweep.cropping import crop
    from facesweep.data.labels import Labels, read_labels
    from facesweep.data.photo import Photo
    from facesweep.detections import Detection, Detections
    from facesweep.detector import Detector, detect, load
    from facesweep.drawing import draw
    from facesweep.evaluation.measures import Evaluation
    from facesweep.evaluation.report import write_report
    from facesweep.evaluation.running import evaluate
    from facesweep.io.folders import find_images
    from facesweep.redaction.functions import redact, redact_image
    from facesweep.training.train import train
    from facesweep.video.detection import FrameResult, detect_video
    from facesweep.video.tracking import Tracker
else:  # a type checker that saw `__getattr__` would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'facesweep' has no attribute '{name}'")
        globals()[name] = getattr(importlib.import_module(f"facesweep.{_MODULES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *globals()})
