"""Time as evidence: which of a video's boxes are faces, and where those are between and beyond their sightings."""

import math

import numpy as np

from facesweep.boxes import around, centres_of, sizes_of
from facesweep.detections import Detections
from facesweep.options import sure_score
from facesweep.redaction.finding import CLEAR_SCORE, is_worth_covering
from facesweep.video.tracking import Tracker

LEAD = 0.5
"""Seconds for which a followed face is covered before its first detection and after its last."""
_CHAIN_GAP = 0.3
_FEWEST_SIGHTINGS = 3
_SIGHTING = np.dtype([("chain", int), ("time", float), ("box", float, 4), ("is_worth", bool), ("evidence", int)])
_NO_GLIMPSES = np.empty((0, 5))


class Sightings:
    """Boxes that run on from frame to frame are a chain.

    A chain is followed if it has a clear face, or a few fair boxes that are worth covering. Then all its boxes count,
    however doubtful. Any other box that is worth covering is covered in its own frame.
    """

    def __init__(self, threshold: float) -> None:
        self._threshold, self._chains, self._rows = threshold, Tracker(_CHAIN_GAP), bytearray()

    def add(self, found: Detections, time: float, scale: np.ndarray) -> None:
        """Take in the next frame, whose boxes are divided by `scale`."""
        rows = np.empty(len(found), _SIGHTING)
        rows["time"], rows["box"] = time, found.xyxy / scale
        rows["is_worth"] = is_worth_covering(found, self._threshold)
        is_fair = rows["is_worth"] & (found.scores >= (self._threshold + sure_score(self._threshold)) / 2)
        rows["evidence"] = is_fair + _FEWEST_SIGHTINGS * (found.scores >= CLEAR_SCORE)
        rows["chain"] = self._chains(rows["box"], time)
        self._rows += rows.tobytes()

    def tracks(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of track, time and box for the followed faces, and rows of time and box for the others to cover."""
        rows = np.frombuffer(self._rows, _SIGHTING)
        evidence = np.bincount(rows["chain"], rows["evidence"])
        is_followed = evidence[rows["chain"]] >= _FEWEST_SIGHTINGS
        followed, glimpses, tracker = rows[is_followed], rows[rows["is_worth"] & ~is_followed], Tracker()
        frames = np.split(followed, np.flatnonzero(np.diff(followed["time"])) + 1) if len(followed) else []
        numbers = np.concatenate([np.empty(0), *(tracker(frame["box"], frame["time"][0]) for frame in frames)])
        return np.c_[numbers, followed["time"], followed["box"]], np.c_[glimpses["time"], glimpses["box"]]


class Coverage:
    """Where to cover at any time, given what `Sightings.tracks` gives.

    Between two detections of a track it is all the way from one to the other. Before the first and after the last it
    is the way that the face would go at its speed there, with more room the farther off that is.
    """

    def __init__(self, rows: np.ndarray, glimpses: np.ndarray = _NO_GLIMPSES) -> None:
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        spells = [np.c_[glimpses[:, :1], glimpses, rows[:, 0].max(initial=0) + 1 + np.arange(len(glimpses))]]
        for track in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1) if len(rows) else []:
            times, boxes = track[:, 1], track[:, 2:]
            own = [np.column_stack([times[:-1], times[1:], self._hull(boxes[:-1], boxes[1:])])]
            for end, inner, direction in ((0, min(5, len(track) - 1), -1), (-1, -min(6, len(track)), 1)):
                own.append(self._lead(times[end], boxes[end], times[inner], boxes[inner], direction))
            spells.append(np.insert(np.concatenate(own), 6, track[0, 0], 1))
        self._spells = np.concatenate(spells)
        self._spells = self._spells[np.argsort(self._spells[:, 0])]
        self._starts = self._spells[:, 0].copy()
        self._longest = (self._spells[:, 1] - self._starts).max(initial=0)

    @staticmethod
    def _hull(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.concatenate([np.minimum(first, second)[..., :2], np.maximum(first, second)[..., 2:]], -1)

    def _lead(self, time: float, box: np.ndarray, inner_time: float, inner: np.ndarray, direction: int) -> np.ndarray:
        velocity = (centres_of(box) - centres_of(inner)) / ((time - inner_time) or math.inf)
        seconds = np.linspace(0, LEAD, 11)[:, None]
        ahead = around(centres_of(box) + direction * seconds * velocity, sizes_of(box) * (1 + seconds))[1:]
        limits = np.sort(time + direction * np.hstack([seconds[:-1], seconds[1:]]))
        return np.hstack([limits, self._hull(ahead, box)])

    def by_track(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """The tracks that are covered, and a box for each. Each glimpse has a number after those of the tracks."""
        first, end = np.searchsorted(self._starts, [time - self._longest - 1e-6, time], "right")
        spells = self._spells[first:end][self._spells[first:end, 1] >= time]
        spells = spells[np.argsort(spells[:, 6])]
        tracks, starts = np.unique(spells[:, 6], return_index=True)
        return tracks, np.c_[np.minimum.reduceat(spells[:, 2:4], starts), np.maximum.reduceat(spells[:, 4:6], starts)]

    def __call__(self, time: float) -> np.ndarray:
        return self.by_track(time)[1]
