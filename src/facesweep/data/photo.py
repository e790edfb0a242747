"""A labelled photo, as training and evaluation take it."""

from dataclasses import dataclass, field, replace

import numpy as np

from facesweep.io.images import ImageSource


def _no_boxes() -> np.ndarray:
    return np.empty((0, 4))


@dataclass(frozen=True, eq=False)
class Photo:
    source: ImageSource
    boxes: np.ndarray = field(default_factory=_no_boxes)
    """Rows of left, top, right and bottom, in the image as it is displayed."""
    ignored: np.ndarray = field(default_factory=_no_boxes)
    """Regions that count as neither object nor background."""
    is_crop: bool = False
    """A crop holds one object and no background."""

    def keeping(self, kept: np.ndarray) -> "Photo":
        """The same photo with only the boxes that a mask keeps. The others become ignored regions."""
        return replace(self, boxes=self.boxes[kept], ignored=np.vstack([self.ignored, self.boxes[~kept]]))
