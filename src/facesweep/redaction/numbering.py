"""Numbering faces, so that one number means one person. A person may well have several."""

from collections.abc import Collection

import numpy as np

from facesweep.boxes import overlaps
from facesweep.redaction.plan import groups_of
from facesweep.video.tracking import Tracker

_MEETING_OVERLAP = 0.1
_STEADY_OVERLAP = 0.5
_SAMPLES = 32
_LEAST_CUT, _SURE_CUT = 8.0, 40.0  # mean changes, in grey levels
_CUT_FACTOR, _FADING = 3, 0.7


class Cuts:
    """Finds the frames that differ from the one before much more than the last few did."""

    def __init__(self) -> None:
        self.frames: set[int] = set()
        self._last: np.ndarray | None = None
        self._usual = _SURE_CUT

    def add(self, frame: int, pixels: np.ndarray) -> None:
        down, across = (np.arange(_SAMPLES) * side // _SAMPLES for side in pixels.shape[:2])
        samples = np.atleast_3d(pixels[down[:, None], across])[..., :3].astype(float)
        change = 0.0 if self._last is None else float(np.abs(samples - self._last).mean())
        if change > np.clip(_CUT_FACTOR * self._usual, _LEAST_CUT, _SURE_CUT):
            self.frames.add(frame)
        self._last, self._usual = samples, max(change, _FADING * self._usual)


def split_tracks(rows: np.ndarray, cuts: Collection[int], last_followed: float = np.inf) -> np.ndarray:
    """New numbers from 1, which change wherever a track could pass to another person.

    That is at a cut, at a jump, and where two tracks meet or part. Those after `last_followed` last only a frame.
    """
    numbers, count = np.zeros(len(rows), int), 0
    known: dict[int, tuple[int, int, set[int]]] = {}  # each track's last row, its frame, and the tracks that it met
    for places in groups_of(rows, "frame"):
        frame, tracks, boxes = int(rows["frame"][places[0]]), rows["number"][places], rows["box"][places]
        last = [known.get(track, (places[0], -2, set[int]())) for track in tracks.tolist()]
        steadiness = overlaps(boxes, rows["box"][[place for place, _, _ in last]]).diagonal()
        nearness = overlaps(boxes, boxes) * (tracks <= last_followed) * (tracks != tracks[:, None])
        for index, (last_place, last_frame, last_met) in enumerate(last):
            met = set(tracks[nearness[index] > _MEETING_OVERLAP].tolist())
            met |= last_met.intersection(tracks[nearness[index] > 0].tolist())
            is_same = last_frame == frame - 1 and frame not in cuts and met == last_met
            is_same = is_same and steadiness[index] >= _STEADY_OVERLAP
            count += not is_same
            numbers[places[index]] = numbers[last_place] if is_same else count
            known[int(tracks[index])] = places[index], frame, met
    return numbers


def with_numbers(rows: np.ndarray, times: np.ndarray, cuts: Collection[int] = (), first: int = 1) -> np.ndarray:
    """Number the rows that have no number: by track, or in stills from left to right."""
    rows, is_new = rows.copy(), rows["number"] == 0
    new, tracker = rows[is_new], Tracker()
    if np.isnan(times[0]):
        new["number"][np.lexsort((new["box"][:, 0], new["frame"]))] = 1 + np.arange(len(new))
    else:
        for places in groups_of(new, "frame"):
            new["number"][places] = tracker(new["box"][places], times[new["frame"][places[0]]])
        new["number"] = split_tracks(new, cuts)
    rows["number"][is_new] = new["number"] + first - 1
    return rows
