"""Figures and curves from matched detections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from facesweep.boxes import sizes_of
from facesweep.evaluation.confusions import confusions
from facesweep.evaluation.matching import Matches, Scored

SIZE_LIMITS = (0, 24, 32, 48, 64, 96, 160, np.inf)


class Curve(NamedTuple):
    """Running totals after each detection, from the highest score down."""

    scores: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray


def ranked_curve(true_scores: np.ndarray, false_scores: np.ndarray) -> Curve:
    """Detections of equal score share their hits evenly, so that their order does not matter."""
    levels, level_of, counts = np.unique(-np.r_[true_scores, false_scores], return_inverse=True, return_counts=True)
    shares = np.bincount(level_of[: len(true_scores)], minlength=len(levels)) / counts
    true_positives = np.cumsum(shares.repeat(counts))
    return Curve(-levels.repeat(counts), true_positives, np.arange(1, len(true_positives) + 1) - true_positives)


def roc_area(object_scores: np.ndarray, background_scores: np.ndarray) -> float:
    """The area under a classifier's ROC curve: the chance that an object outscores a piece of background."""
    ordered = np.sort(background_scores)
    below = np.searchsorted(ordered, object_scores, "left") + np.searchsorted(ordered, object_scores, "right")
    return float(below.mean() / 2 / len(ordered))


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How one detector did on a labelled set. `evaluate` makes one.

    Attributes:
        name: Of the model, or of the file of detections.
        matches: Every labelled object with the score that found it, and every false positive.
        images: How many images there were, not counting crops.
        threshold: The score at which recall and precision are given.
        windows: How many windows were scanned, if that is known.
        iou: The overlap from which a detection was a true positive.
        is_fitted: Whether the boxes were first fitted to the labels' convention.
        detections: Those of each photo.
        coco_precisions: For each class, COCO's average precision at the overlaps 0.5, 0.55 and so on to 0.95.
    """

    name: str
    matches: Matches
    images: int
    threshold: float = 0.5
    windows: int | None = None
    iou: float = 0.5
    is_fitted: bool = False
    detections: Sequence[Scored] = field(default=(), repr=False)
    coco_precisions: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def objects(self) -> int:
        """How many objects are labelled."""
        return len(self.matches.objects.scores)

    @cached_property
    def curve(self) -> Curve:
        scores = self.matches.objects.scores
        return ranked_curve(scores[np.isfinite(scores)], self.matches.false_positives.scores)

    @cached_property
    def classes(self) -> dict[str, Evaluation]:
        """The evaluation of each class by its name, if there are several."""
        columns = self.matches.objects.classes, self.matches.false_positives.classes
        return {
            name: replace(
                self,
                name=name,
                matches=self.matches.of_class(name),
                detections=(),
                coco_precisions={key: row for key, row in self.coco_precisions.items() if key == name},
            )
            for name in sorted(
                {name for column in columns if column is not None for name in np.unique(column).tolist()}
            )
        }

    def _coco_mean(self, overlaps: int | slice) -> float | None:
        rows = list(self.coco_precisions.values())
        return float(np.mean([row[overlaps] for row in rows])) if rows else None

    @property
    def coco_average_precision(self) -> float | None:
        """COCO's AP as pycocotools gives it: the mean over the classes and over the overlaps from 0.5 to 0.95."""
        return self._coco_mean(slice(None))

    def confusions(self) -> dict[str, dict[str, int]]:
        """What each class was taken for at the threshold, if there are several.

        Returns:
            The counts by the labelled class, and then by the detected one. `""` is the background, or a miss.
        """
        table: dict[str, dict[str, int]] = {}
        for (labelled, detected), count in sorted(confusions(self.matches, self.threshold, self.iou).items()):
            table.setdefault(labelled, {})[detected] = count
        return table

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, with each precision raised to the best at any higher recall.

        With several classes, it is the mean over those that have objects.
        """
        if each_class := [each.average_precision for each in self.classes.values() if each.objects]:
            return float(np.mean(each_class))
        _, true_positives, false_positives = self.curve
        precision = np.maximum.accumulate((true_positives / (true_positives + false_positives))[::-1])[::-1]
        return float(precision @ np.diff(true_positives, prepend=0) / max(self.objects, 1))

    def recall_at(self, false_positives: float) -> float:
        """A point of the ROC curve.

        Args:
            false_positives: How many are allowed over all images. For a rate per image, multiply it by `images`.

        Returns:
            The highest recall that any threshold gives with no more than those.
        """
        within = self.curve.false_positives <= false_positives + 1e-6
        return float(self.curve.true_positives[within].max(initial=0) / max(self.objects, 1))

    def recall_by_size(self) -> dict[str, tuple[int, float]]:
        """For each range of heights that has objects, their number and their recall at the threshold."""
        heights, is_recalled = sizes_of(self.matches.objects.boxes)[:, 1], self.matches.objects.scores >= self.threshold
        groups = {
            f"{low}+" if high == np.inf else f"{low}-{high}": is_recalled[(heights >= low) & (heights < high)]
            for low, high in pairwise(SIZE_LIMITS)
        }
        return {name: (len(group), float(group.mean())) for name, group in groups.items() if len(group)}

    def figures(self) -> dict[str, Any]:
        """Every measure, as `facesweep evaluate --format json` gives them.

        Returns:
            The measures by name. Those that depend on a threshold are at `threshold`; undefined ones are None.
        """
        true_positives = int((self.matches.objects.scores >= self.threshold).sum())
        false_positives = int((self.matches.false_positives.scores >= self.threshold).sum())
        return {
            "name": self.name,
            "images": self.images,
            "objects": self.objects,
            "average_precision": self.average_precision if self.objects else None,
            "coco_average_precision": self.coco_average_precision,
            "coco_average_precision_50": self._coco_mean(0),
            "coco_average_precision_75": self._coco_mean(5),
            "iou": self.iou,
            "found_at_false_per_image": {str(rate): self.recall_at(rate * self.images) for rate in (0.01, 0.1, 0.5)},
            "found_at_false_detections": {str(count): self.recall_at(count) for count in (10, 31, 50, 95, 167)},
            "threshold": self.threshold,
            "found": true_positives,
            "false_detections": false_positives,
            "detection_rate": _share(true_positives, self.objects),
            "precision": _share(true_positives, true_positives + false_positives),
            "false_share_of_detections": _share(false_positives, true_positives + false_positives),
            "false_per_window": _share(false_positives, self.windows or 0),
            "false_per_image": _share(false_positives, self.images),
            "recall_by_size": {name: share for name, (_, share) in self.recall_by_size().items()},
            "objects_by_size": {name: count for name, (count, _) in self.recall_by_size().items()},
            "classes": {name: each.figures() for name, each in self.classes.items()},
            "confusions": self.confusions(),
        }

    def curves(self) -> dict[str, list[float]]:
        """The ROC and precision-recall curves.

        Returns:
            The lists `"threshold"`, `"recall"`, `"precision"` and `"false_detections"`, with a point for each score.
        """
        ends = np.flatnonzero(np.diff(self.curve.scores, append=-np.inf))
        scores, true_positives, false_positives = (column[ends] for column in self.curve)
        columns = (
            scores,
            true_positives / max(self.objects, 1),
            true_positives / (true_positives + false_positives),
            false_positives.round(),
        )
        names = "threshold", "recall", "precision", "false_detections"
        return {name: column.tolist() for name, column in zip(names, columns, strict=True)}
