"""The result types."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, overload

import numpy as np

from facesweep.boxes import to_xywh


class Detection(NamedTuple):
    """One object, in pixels from the top-left corner of the image as it is displayed.

    Attributes:
        x: The left side of its box.
        y: The top of its box.
        width: Of its box.
        height: Of its box.
        score: From 0 to 1.
        angle: Degrees counter-clockwise, or None without `rotations`.
        track: Its number in a video, or None.
        landmarks: A `(k, 2)` array of x and y, or None for a model without them.
        class_name: Its class, or None for a model of one class.
    """

    x: float
    y: float
    width: float
    height: float
    score: float
    angle: float | None = None
    track: int | None = None
    landmarks: np.ndarray | None = None
    class_name: str | None = None

    # A tuple can neither compare nor hash an array that it holds.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and _hashable(self) == _hashable(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(_hashable(self))


def _hashable(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(tuple(value.flat) if isinstance(value, np.ndarray) else value for value in values)


def _as_json(field: str, value: Any) -> tuple[str, Any]:
    if field == "class_name":
        return "class", value
    if field == "landmarks":
        return field, value.round(1).tolist()
    return field, round(value, 6 if field == "score" else 1)


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one image, best first, as parallel arrays.

    It has a length and can be iterated. An integer index gives one `Detection`; a slice, a mask or a list of indices
    gives `Detections`.

    Attributes:
        xyxy: `(n, 4)`: left, top, right and bottom, in pixels of the image as it is displayed, clipped to it.
        scores: `(n,)`, from 0 to 1. 0.5 is the model's operating point; a score is not a probability.
        image_size: Width and height.
        angles: `(n,)` degrees counter-clockwise, from -180 to 180, or None without `rotations`.
        tracks: `(n,)` numbers that stay with each object from frame to frame, or None outside video.
        landmarks: `(n, k, 2)`: x and y of the points that `Detector.landmark_names` names, or None for a model
            without them. They are not clipped to the image.
        classes: `(n,)` names, spelt as they were labelled, or None for a model of one class.

    Example:
        >>> faces = facesweep.detect(facesweep.sample_photo())
        >>> faces[faces.scores > 0.8].xywh.shape
        (1, 4)
    """

    xyxy: np.ndarray
    scores: np.ndarray
    image_size: tuple[int, int]
    angles: np.ndarray | None = None
    tracks: np.ndarray | None = None
    landmarks: np.ndarray | None = None
    classes: np.ndarray | None = None

    @property
    def xywh(self) -> np.ndarray:
        """`(n, 4)`: left, top, width and height."""
        return to_xywh(self.xyxy)

    def to_dict(self) -> dict[str, Any]:
        """The detections as plain values for `json.dumps`, rounded as the command writes them.

        Returns:
            A JSON line of `facesweep detect` without its `"image"`: `"width"`, `"height"` and `"detections"`.

        Example:
            >>> result = facesweep.detect(facesweep.sample_photo()).to_dict()
            >>> result["width"], list(result["detections"][0])[:5]
            (512, ['x', 'y', 'width', 'height', 'score'])
        """
        rows = [
            dict(_as_json(field, value) for field, value in detection._asdict().items() if value is not None)
            for detection in self
        ]
        return {"width": self.image_size[0], "height": self.image_size[1], "detections": rows}

    def __len__(self) -> int:
        return len(self.scores)

    @overload
    def __getitem__(self, index: int | np.integer) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray | list[Any]) -> Self: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return next(iter(self[[index]]))
        xyxy, scores = self.xyxy[index], self.scores[index]
        optional = self.angles, self.tracks, self.landmarks, self.classes
        angles, tracks, landmarks, classes = (None if column is None else column[index] for column in optional)
        return replace(
            self, xyxy=xyxy, scores=scores, angles=angles, tracks=tracks, landmarks=landmarks, classes=classes
        )

    def __iter__(self) -> Iterator[Detection]:
        nothing, columns = [None] * len(self), (self.scores, self.angles, self.tracks, self.classes)
        scores, angles, tracks, classes = (nothing if column is None else column.tolist() for column in columns)
        rest = zip(scores, angles, tracks, nothing if self.landmarks is None else self.landmarks, classes, strict=True)
        for (left, top, right, bottom), others in zip(self.xyxy.tolist(), rest, strict=True):
            yield Detection._make((left, top, right - left, bottom - top, *others))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections) and (self.image_size, list(self)) == (other.image_size, list(other))

    def __repr__(self) -> str:
        rows = [f"({d.x:.0f}, {d.y:.0f}) {d.width:.0f}×{d.height:.0f} {d.score:.2f}" for d in self[:5]]
        if self.classes is not None:
            rows = [f"{name} {row}" for name, row in zip(self.classes, rows, strict=False)]
        return f"<Detections: {'; '.join(rows) or 'none'}{f'; {len(self) - 5} more' * (len(self) > 5)}>"


def each_of(detections: Detections | Detection) -> list[Detection]:
    return [detections] if isinstance(detections, Detection) else list(detections)
