"""The result type."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, overload

import numpy as np

from facesweep.boxes import to_xywh


class Detection(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    score: float
    angle: float | None = None
    track: int | None = None


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects found in one image, best first, as parallel arrays.

    An integer index gives one `Detection`; a slice, a mask or a list of indices gives `Detections`.
    """

    xyxy: np.ndarray
    """(n, 4): left, top, right and bottom, in pixels of the image as it is displayed."""
    scores: np.ndarray
    image_size: tuple[int, int]
    """Width and height."""
    angles: np.ndarray | None = None
    """Degrees counter-clockwise, from -180 to 180, if rotations were asked for."""
    tracks: np.ndarray | None = None
    """In video, a number that stays with each object from frame to frame."""

    @property
    def xywh(self) -> np.ndarray:
        """(n, 4): left, top, width and height."""
        return to_xywh(self.xyxy)

    def __len__(self) -> int:
        return len(self.scores)

    @overload
    def __getitem__(self, index: int | np.integer) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray | list[Any]) -> Self: ...
    def __getitem__(self, index: Any) -> Any:
        angles, tracks = (None if column is None else column[index] for column in (self.angles, self.tracks))
        if isinstance(index, int | np.integer):
            values = (*to_xywh(self.xyxy[index]), self.scores[index], angles, tracks)
            return Detection._make(None if value is None else value.item() for value in values)
        return replace(self, xyxy=self.xyxy[index], scores=self.scores[index], angles=angles, tracks=tracks)

    def __iter__(self) -> Iterator[Detection]:
        return (self[index] for index in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections) and (self.image_size, list(self)) == (other.image_size, list(other))

    def __repr__(self) -> str:
        rows = [f"({d.x:.0f}, {d.y:.0f}) {d.width:.0f}×{d.height:.0f} {d.score:.2f}" for d in self[:5]]
        return f"<Detections: {'; '.join(rows) or 'none'}{f'; {len(self) - 5} more' * (len(self) > 5)}>"
