"""Running a model over labelled photos, or reading another tool's detections, and measuring the result."""

import json
import math
import operator
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from facesweep.boxes import from_xywh
from facesweep.data.labels import Labels, load_labels
from facesweep.data.photo import Photo
from facesweep.data.readers.entries import numbers, read_text
from facesweep.data.readers.locating import comparable
from facesweep.detector import Detector, ModelSource, load
from facesweep.errors import DataError, FacesweepError
from facesweep.evaluation.matching import Scored, fitted, match
from facesweep.evaluation.measures import Evaluation
from facesweep.executors import in_order
from facesweep.io.images import name_of
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import DEFAULT_MIN_SIZE, DEFAULT_THRESHOLD, Options, Size, thread_count
from facesweep.scan.pyramid import count_windows


def _run(
    detector: Detector, photos: Sequence[Photo], options: Options, threads: int
) -> tuple[list[Scored], int | None]:
    """Each photo's detections, and the number of windows scanned."""
    detections, windows = [], 0
    for _, outcome in in_order(partial(detector.run, options=options), (photo.source for photo in photos), threads):
        if isinstance(outcome, FacesweepError):
            raise outcome
        detections.append(Scored(outcome.xyxy, outcome.scores))
        windows += count_windows(*outcome.image_size, detector.model.window, *options.size_range(*outcome.image_size))
    return detections, None if options.rotations else windows


def _shared_length(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, first, second)))


def read_detections(path: Path, photos: Sequence[Photo]) -> list[Scored]:
    """JSON lines as `facesweep detect` writes them. An image is the labelled one whose path ends most like its own."""
    by_name = defaultdict(list)
    for number, photo in enumerate(photos):
        parts = comparable(Path(name_of(photo.source)).absolute())
        by_name[parts[-1]].append((number, parts[::-1]))
    rows: dict[int, list[list[float]]] = {}
    try:
        lines = read_text(path).split("\n")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None
    for line_number, line in enumerate(lines, 1):
        try:
            if not line.strip():
                continue
            record = json.loads(line)
            wanted = comparable(record["image"])[::-1]
            likeness = {number: _shared_length(parts, wanted) for number, parts in by_name[wanted[0]]}
            best = [number for number, length in likeness.items() if length == max(likeness.values())]
            if len(best) != 1:
                raise ValueError(f"'{record['image']}' {'could be several of' if best else 'is not in'} the labels")
            if best[0] in rows:
                raise ValueError(f"'{record['image']}' has an earlier line too")
            keys = "x", "y", "width", "height", "score"
            rows[best[0]] = [numbers([row[key] for key in keys]) for row in record["detections"]]
        except json.JSONDecodeError:
            raise DataError(f"{path}, line {line_number}: expected a JSON object on each line") from None
        except (ValueError, TypeError, LookupError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise DataError(f"{path}, line {line_number}: {cause}") from None
    tables = (np.reshape(rows.get(number, []), (-1, 5)) for number in range(len(photos)))
    return [Scored(from_xywh(table[:, :4]), table[:, 4]) for table in tables]


def evaluate(
    labels: str | os.PathLike[str] | Labels,
    model: ModelSource = DEFAULT_MODEL,
    *,
    detections: str | os.PathLike[str] | None = None,
    class_name: str | None = None,
    iou: float = 0.5,
    fit: bool = False,
    min_size: Size = DEFAULT_MIN_SIZE,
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
        detections: A file of JSON lines as `facesweep detect` writes them, to measure in place of the model.
        class_name: The class to use, if the labels have several.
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
    """
    if not 0 < iou <= 1 or not math.isfinite(threshold):
        raise ValueError(f"iou must be above 0 and at most 1, and the threshold a number, not {iou} and {threshold}")
    photos = load_labels(labels, class_name).photos
    if detections is None:
        detector = load(model)
        options = Options(min_size=min_size, max_size=max_size, threshold=threshold, rotations=rotations, bgr=bgr)
        name = detector.name
        predictions, windows = _run(detector, photos, replace(options, threshold=0), thread_count(threads))
    else:
        name, predictions, windows = Path(detections).name, read_detections(Path(detections), photos), None
    matches = match(photos, fitted(photos, predictions) if fit else predictions, iou)
    return Evaluation(name, matches, sum(not photo.is_crop for photo in photos), threshold, windows)
