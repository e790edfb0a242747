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
    from facesweep.detections import Detection, Detections
    from facesweep.detector import Detector, detect, load
    from facesweep.drawing import crop, draw
    from facesweep.evaluation.measures import Evaluation
    from facesweep.evaluation.report import write_report
    from facesweep.evaluation.running import evaluate
    from facesweep.formats.folders import find_images
    from facesweep.formats.labels import Labels, read_labels
    from facesweep.jobs.batch import detect_many
    from facesweep.jobs.redaction import redact
    from facesweep.jobs.video import detect_video
    from facesweep.photo import Photo
    from facesweep.training.journey import train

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
    "Labels": "formats.labels",
    "Photo": "photo",
    "detect_many": "jobs.batch",
    "detect_video": "jobs.video",
    "evaluate": "evaluation.running",
    "find_images": "formats.folders",
    "read_labels": "formats.labels",
    "redact": "jobs.redaction",
    "train": "training.journey",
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
