"""A labelled photo, as training and evaluation take it."""

from dataclasses import dataclass, field, replace

import numpy as np

from facesweep.io.images import ImageSource


def _no_boxes() -> np.ndarray:
    return np.empty((0, 4))


@dataclass(frozen=True, eq=False)
class Photo:
    """An image and the boxes of the objects in it.

    Attributes:
        source: Any image that `detect` takes.
        boxes: `(n, 4)`: left, top, right and bottom, in the image as it is displayed.
        ignored: Likewise, regions that count as neither object nor background.
        is_crop: Whether it holds one object and no background.
    """

    source: ImageSource
    boxes: np.ndarray = field(default_factory=_no_boxes)
    ignored: np.ndarray = field(default_factory=_no_boxes)
    is_crop: bool = False

    def keeping(self, kept: np.ndarray) -> "Photo":
        """The same photo with only the boxes that a mask keeps. The others become ignored regions."""
        return replace(self, boxes=self.boxes[kept], ignored=np.vstack([self.ignored, self.boxes[~kept]]))
