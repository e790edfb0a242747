"""Running a model over labelled photos, or reading another tool's detections, and measuring the result."""

import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from facesweep.data.classes import ClassChoice
from facesweep.data.labels import Folder, Labels, LabelSource, load_labels
from facesweep.detector import Detector, ModelSource, load
from facesweep.errors import FacesweepError
from facesweep.evaluation.classes import with_labelled_classes
from facesweep.evaluation.coco import coco_precisions
from facesweep.evaluation.files import read_detections
from facesweep.evaluation.matching import Scored, fitted, match
from facesweep.evaluation.measures import Evaluation
from facesweep.executors import in_order
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import DEFAULT_THRESHOLD, Options, Size, thread_count
from facesweep.pipeline import options_for
from facesweep.scan.pyramid import count_windows


def _run(detector: Detector, labels: Labels, options: Options, threads: int) -> tuple[list[Scored], int | None]:
    """Each photo's detections, and the number of windows scanned."""
    detections, windows = [], 0
    for _, outcome in in_order(
        partial(detector.run, options=options), (photo.source for photo in labels.photos), threads
    ):
        if isinstance(outcome, FacesweepError):
            raise outcome
        if outcome.classes is None:  # known at the first photo, so it is not left until the last
            labels.require_one_class(f"{detector.name} finds only one class")
        detections.append(Scored(outcome.xyxy, outcome.scores, outcome.classes))
        sizes = options.size_range(*outcome.image_size, detector.model.sizes)
        windows += count_windows(*outcome.image_size, detector.model.window, *sizes)
    return detections, None if options.rotations else windows


def evaluate(
    labels: LabelSource,
    model: ModelSource = DEFAULT_MODEL,
    *,
    detections: str | os.PathLike[str] | None = None,
    class_name: ClassChoice = None,
    split: str | None = None,
    images: Folder = None,
    iou: float = 0.5,
    fit: bool = False,
    min_size: Size | None = None,
    max_size: Size | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    threads: int | None = None,
    rotations: bool = False,
    bgr: bool = False,
) -> Evaluation:
    """Measure a model, or another tool's detections, against labels.

    Args:
        labels: A file or folder that `read_labels` reads, or `Labels`.
        model: Anything that `load` takes.
        detections: A file of JSON lines as `facesweep detect` writes them, or of COCO's results, to measure in place
            of the model.
        class_name, images: As in `read_labels`.
        split: The split to measure on. By default it is the test split, or else the validation split.
        iou: The intersection over union with an object from which a detection is a true positive.
        fit: First move and scale all boxes alike, to the labels' convention.
        threshold: The score at which recall and precision are given. The curves cover every score.
        min_size, max_size, threads, rotations, bgr: As in `Detector.detect`, for the model.

    Returns:
        The figures and curves.

    Raises:
        DataError: The labels or the detections cannot be used.

    Example:
        >>> photo = facesweep.Photo(facesweep.sample_photo(), np.array([[178, 62, 272, 178]]))
        >>> facesweep.evaluate(facesweep.Labels([photo])).average_precision
        1.0

    References:
        - Everingham et al., "The PASCAL Visual Object Classes (VOC) Challenge", IJCV 2010.
        - Lin et al., "Microsoft COCO: Common Objects in Context", ECCV 2014.
    """
    if not 0 < iou <= 1 or not math.isfinite(threshold):
        raise ValueError(f"iou must be above 0 and at most 1, and the threshold a number, not {iou} and {threshold}")
    labels = load_labels(labels, class_name, split, images)
    photos = labels.photos
    if detections is None:
        detector = load(model)
        options = options_for(
            detector.model, min_size, max_size=max_size, threshold=threshold, rotations=rotations, bgr=bgr
        )
        name = detector.name
        predictions, windows = _run(detector, labels, replace(options, threshold=0), thread_count(threads))
    else:
        name, predictions, windows = Path(detections).name, read_detections(Path(detections), labels), None
    predictions = with_labelled_classes(name, predictions, labels)
    predictions = fitted(photos, predictions) if fit else predictions
    scenes, coco = sum(not photo.is_crop for photo in photos), coco_precisions(photos, predictions)
    return Evaluation(name, match(photos, predictions, iou), scenes, threshold, windows, iou, fit, predictions, coco)
