"""A labelled photo, as training and evaluation take it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from facesweep.io.images import ImageSource, displayed_size


def _no_boxes() -> np.ndarray:
    return np.empty((0, 4))


def _taken(column: np.ndarray | None, kept: np.ndarray) -> np.ndarray | None:
    return None if column is None else np.asarray(column)[kept]


@dataclass(frozen=True, eq=False)
class Photo:
    """An image and the boxes of the objects in it.

    Attributes:
        source: Any image that `detect` takes.
        boxes: `(n, 4)`: left, top, right and bottom, in the image as it is displayed.
        ignored: Likewise, regions that count as neither object nor background.
        is_crop: Whether it holds one object and no background.
        landmarks: `(n, k, 2)` points of each box, with NaN for a box that has none.
        classes: `(n,)` names, or None if the labels name no class.
        ignored_classes: The class that each ignored region is for, with "" for all. None means all.
        is_crowd: Whether each ignored region is a crowd of objects. None means that none is.
        image_id: Its id in a COCO file.
    """

    source: ImageSource
    boxes: np.ndarray = field(default_factory=_no_boxes)
    ignored: np.ndarray = field(default_factory=_no_boxes)
    is_crop: bool = False
    landmarks: np.ndarray | None = None
    classes: np.ndarray | None = None
    ignored_classes: np.ndarray | None = None
    is_crowd: np.ndarray | None = None
    image_id: int | str | None = None

    def _with_boxes(self, kept: np.ndarray) -> Photo:
        landmarks, classes = _taken(self.landmarks, kept), _taken(self.classes, kept)
        return replace(self, boxes=self.boxes[kept], landmarks=landmarks, classes=classes)

    def keeping(self, kept: np.ndarray) -> Photo:
        """The same photo with only the boxes that a mask keeps. The others become ignored regions, for all classes."""

        def extended(column: np.ndarray | None, value: object) -> np.ndarray | None:
            return None if column is None else np.append(column, np.full((~kept).sum(), value))

        return replace(
            self._with_boxes(kept),
            ignored=np.vstack([self.ignored, self.boxes[~kept]]),
            ignored_classes=extended(self.ignored_classes, ""),
            is_crowd=extended(self.is_crowd, False),
        )

    def with_classes(self, renamed: Mapping[str, str | None]) -> Photo:
        """The same photo with its classes renamed. Those that get no name become background."""

        def new_names(names: np.ndarray) -> np.ndarray:
            return np.array([renamed.get(name) or "" for name in names], str)

        photo = self
        if self.classes is not None:
            classes = new_names(self.classes)
            photo = replace(self, classes=classes)._with_boxes(classes != "")
        if self.ignored_classes is None:
            return photo
        classes = new_names(self.ignored_classes)
        kept = (classes != "") | np.isin(self.ignored_classes, [""])
        is_crowd = _taken(self.is_crowd, kept)
        return replace(photo, ignored=self.ignored[kept], ignored_classes=classes[kept], is_crowd=is_crowd)

    def of_class(self, name: str) -> Photo:
        return self.with_classes({name: name})


def classes_of(photos: Sequence[Photo]) -> np.ndarray:
    """Of all their boxes, with "" for a box that has none."""
    columns = (np.full(len(photo.boxes), "") if photo.classes is None else photo.classes for photo in photos)
    return np.concatenate([np.asarray(column, str) for column in columns])


def image_size(photo: Photo) -> tuple[int, int]:
    source = photo.source
    return (source.shape[1], source.shape[0]) if isinstance(source, np.ndarray) else displayed_size(source)
