"""Fast face and object detection on an ordinary CPU.

>>> import facesweep
>>> len(facesweep.detect(facesweep.sample_photo()))
1
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facesweep.errors import DataError, FacesweepError, ImageError, MissingExtraError, ModelError, OutputError

if TYPE_CHECKING:
    from facesweep.batch.many import detect_many
    from facesweep.data.labels import Labels, read_labels
    from facesweep.data.photo import Photo
    from facesweep.detections import Detection, Detections
    from facesweep.detector import Detector, detect, load
    from facesweep.drawing import crop, draw
    from facesweep.evaluation.measures import Evaluation
    from facesweep.evaluation.report import write_report
    from facesweep.evaluation.running import evaluate
    from facesweep.io.folders import find_images
    from facesweep.redaction.redactor import redact
    from facesweep.training.train import train
    from facesweep.video.detection import detect_video

# These are imported on first use, because most of them bring in Numba.
_MODULES = {
    "Detection": "detections",
    "Detections": "detections",
    "Detector": "detector",
    "crop": "drawing",
    "detect": "detector",
    "draw": "drawing",
    "load": "detector",
    "Evaluation": "evaluation.measures",
    "Labels": "data.labels",
    "Photo": "data.photo",
    "detect_many": "batch.many",
    "detect_video": "video.detection",
    "evaluate": "evaluation.running",
    "find_images": "io.folders",
    "read_labels": "data.labels",
    "redact": "redaction.redactor",
    "train": "training.train",
    "write_report": "evaluation.report",
}


def sample_photo() -> Path:
    """A bundled photo to try things on: NASA's public-domain portrait of the astronaut Eileen Collins."""
    return Path(__file__).parent / "samples" / "astronaut.jpg"


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'facesweep' has no attribute '{name}'")
    globals()[name] = getattr(importlib.import_module(f"facesweep.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*_MODULES, *globals()})
