"""Mining for the networks of a verified model."""

import numpy as np

from facesweep.methods.ferns import Ferns
from facesweep.methods.network import Network
from facesweep.methods.verified import examine, propose
from facesweep.pyramid import Pyramid
from facesweep.scanning import scan
from facesweep.training.crops import Finder


def mistake_finder(ferns: Ferns, corrected: bool, network: Network | None) -> Finder:
    """Finds the ferns' proposals, weighted by how much they fool the network.

    A network that will be given `corrected` boxes gets half of them so.
    """
    aspect = ferns.window.aspect

    def find(pyramid: Pyramid, min_size: float) -> tuple[np.ndarray, np.ndarray]:
        boxes = propose(*scan(ferns, pyramid, min_size))
        if network is None:
            return boxes, np.ones(len(boxes))
        verdicts = examine(network, pyramid, boxes, aspect)
        if corrected:
            boxes[::2] = verdicts[::2, :4]
        # The surest mistakes are often objects that lack a label, so their weight is capped.
        return boxes, 0.02 + np.exp(np.minimum(verdicts[:, 4], -1))

    return find
