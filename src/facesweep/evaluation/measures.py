"""Figures and curves from matched detections."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from facesweep.boxes import sizes_of
from facesweep.evaluation.matching import Matches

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
    """

    name: str
    matches: Matches
    images: int
    threshold: float = 0.5
    windows: int | None = None

    @property
    def objects(self) -> int:
        """How many objects are labelled."""
        return len(self.matches.objects.scores)

    @cached_property
    def curve(self) -> Curve:
        scores = self.matches.objects.scores
        return ranked_curve(scores[np.isfinite(scores)], self.matches.false_positives.scores)

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, with each precision raised to the best at any higher recall."""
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
