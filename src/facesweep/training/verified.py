"""Mining for the two networks of a verified model, through the steps that come before each."""

import numpy as np

from facesweep.methods.ferns import Ferns
from facesweep.methods.network import Network
from facesweep.methods.verified import examine, propose, shortlist
from facesweep.pyramid import Pyramid
from facesweep.scanning import scan
from facesweep.training.crops import Finder

# Lower than detection's floor, so that the judge meets more kinds of background than it has to.
_MINING_FLOOR = -4.0


def mistake_finder(ferns: Ferns, screen: Network | None, learner: Network | None) -> Finder:
    """Finds the boxes that reach a network after the ferns and the screen, weighted by how much they fool it."""
    aspect = ferns.window.object_width / ferns.window.object_height

    def find(pyramid: Pyramid, min_size: float) -> tuple[np.ndarray, np.ndarray]:
        boxes = propose(*scan(ferns, pyramid, min_size))
        if screen is not None:
            boxes = shortlist(examine(screen, pyramid, boxes, aspect), _MINING_FLOOR)
        if learner is None:
            return boxes, np.ones(len(boxes))
        # The surest mistakes are often objects that lack a label, so their weight is capped.
        return boxes, 0.03 + np.exp(np.minimum(examine(learner, pyramid, boxes, aspect)[:, 4], -1))

    return find
