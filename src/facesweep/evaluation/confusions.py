"""Which objects the false positives lie on."""

from collections import Counter

import numpy as np

from facesweep.boxes import overlaps
from facesweep.evaluation.matching import Matches

NOTHING = ""
"""In place of a class: the background as what is there, or a miss as what was found."""


def confusions(matches: Matches, threshold: float, least_overlap: float) -> Counter[tuple[str, str]]:
    """How often each class was taken for each. An object that was missed is claimed by the best box that is on it."""
    objects, object_photos, false_positives, false_positive_photos = matches
    if objects.classes is None or false_positives.classes is None:
        return Counter()
    taken_for = np.where(objects.scores >= threshold, objects.classes, NOTHING).astype(object)
    counts = Counter[tuple[str, str]]()
    for index in np.argsort(-false_positives.scores, kind="stable")[: (false_positives.scores >= threshold).sum()]:
        name = str(false_positives.classes[index])
        near = np.arange(*np.searchsorted(object_photos, false_positive_photos[index] + np.arange(2)))
        missed = near[(taken_for[near] == NOTHING) & (objects.classes[near] != name)]
        table = overlaps(false_positives.boxes[[index]], objects.boxes[missed])[0]
        if table.max(initial=0) >= least_overlap:
            taken_for[missed[table.argmax()]] = name
        else:
            counts[NOTHING, name] += 1
    return counts + Counter(zip(objects.classes.tolist(), map(str, taken_for), strict=True))
