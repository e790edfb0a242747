"""Giving detections the class names of the labels."""

import logging
from collections.abc import Sequence

import numpy as np

from facesweep.data.labels import Labels
from facesweep.data.readers.names import folded
from facesweep.errors import DataError
from facesweep.evaluation.matching import Scored

log = logging.getLogger(__name__)


def with_labelled_classes(source: str, detections: Sequence[Scored], labels: Labels) -> list[Scored]:
    """The detections of the chosen classes, merged as the labels are. With only one class, they have no `classes`."""
    if any(each.classes is None for each in detections):
        labels.require_one_class(f"{source} does not tell classes apart")
        return list(detections)
    columns = [np.asarray(each.classes).tolist() for each in detections]
    found = sorted({name for column in columns for name in column})
    renamed = {name: name for name in labels.class_names} | labels.renamed
    by_folded = {folded(name): new for name, new in renamed.items()}
    unknown = [name for name in found if folded(name) not in by_folded]
    if found and unknown == found:
        if len(found) == 1 and len(set(renamed.values())) <= 1:  # one class on each side, under any names
            return [each._replace(classes=None) for each in detections]
        raise DataError(
            f"{source} has the classes {', '.join(found[:30])}, and the labels have none of them: "
            + (", ".join(labels.class_names[:30]) or "they name no class")
            + ". Name or merge them with --class, as for training"
        )
    if unknown:
        log.warning(f"The labels do not have these classes of {source}, which are left out: {', '.join(unknown[:30])}")
    names = {name: renamed.get(name, by_folded.get(folded(name))) or "" for name in found}
    has_several = len(set(labels.class_names).union(filter(None, names.values()))) > 1
    kept = []
    for each, column in zip(detections, columns, strict=True):
        classes = np.array([names[name] for name in column], str)
        kept.append(each._replace(classes=classes if has_several else None).take(classes != ""))
    return kept
