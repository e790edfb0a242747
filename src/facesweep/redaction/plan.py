"""The boxes to cover in one photo or video, frame by frame, each with the number of its face."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from facesweep.boxes import from_xywh, to_xywh
from facesweep.io.results import Record

FRAME = np.dtype([("time", float), ("size", int, 2)])
"""A still or a page has the time NaN."""
ROW = np.dtype([("frame", int), ("number", int), ("box", float, 4), ("score", float), ("is_kept", bool)])
"""A box without its margin. The number 0 and the score NaN mean that it has none."""


def as_rows(frame: Any, boxes: np.ndarray, numbers: Any = 0, scores: Any = math.nan) -> np.ndarray:
    """Boxes are rounded as a file will hold them, so that the file gives the same picture."""
    rows, xywh = np.zeros(len(boxes), ROW), to_xywh(np.asarray(boxes, float)).round(1)
    xywh[:, 2:] = xywh[:, 2:].clip(0.1)
    rows["frame"], rows["number"], rows["box"], rows["score"] = frame, numbers, from_xywh(xywh), scores
    return rows


def groups_of(rows: np.ndarray, field: str) -> list[np.ndarray]:
    """The places of the rows that have each value of a field."""
    order = np.argsort(rows[field], kind="stable")
    return np.split(order, np.flatnonzero(np.diff(rows[field][order])) + 1) if len(rows) else []


def _as_detection(row: np.void) -> Record:
    box = dict(zip(("x", "y", "width", "height"), to_xywh(row["box"]).round(1).tolist(), strict=True))
    score = {} if math.isnan(row["score"]) else {"score": round(float(row["score"]), 6)}
    return box | score | {"track": int(row["number"])}


@dataclass(frozen=True, eq=False)
class Plan:
    frames: np.ndarray
    rows: np.ndarray
    """In the order of their frames."""

    @property
    def is_timed(self) -> bool:
        """Whether it is of a video or an animation."""
        return not math.isnan(self.frames["time"][0])

    def count(self, is_kept: bool = False) -> int:
        """Of the faces that are covered, or kept."""
        return len(np.unique(self.rows["number"][self.rows["is_kept"] == is_kept]))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.rows["frame"], np.arange(len(self.frames) + 1))

    def in_frame(self, frame: int) -> np.ndarray:
        return self.rows[self._starts[frame] : self._starts[frame + 1]]

    def covered(self, frame: int) -> np.ndarray:
        rows = self.in_frame(frame)
        return rows[~rows["is_kept"]]

    def records(self, name: str) -> Iterator[Record]:
        """What is covered, as `facesweep detect` writes it. Kept faces are there too, to hold their numbers."""
        for number, (time, (width, height)) in enumerate(self.frames):
            place: Record = {"frame": number} if self.is_timed or len(self.frames) > 1 else {}
            place |= {"time": round(float(time), 6)} if self.is_timed else {}
            faces = {"detections": list(map(_as_detection, self.covered(number)))}
            if kept := [_as_detection(row) for row in self.in_frame(number) if row["is_kept"]]:
                faces["kept"] = kept
            yield {"image": name, **place, "width": int(width), "height": int(height), **faces}
