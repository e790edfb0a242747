"""Choosing faces to leave visible. A kept face loses its own cover, and never makes a hole in another's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from facesweep.boxes import areas_of, clipped, from_xywh, shared_areas
from facesweep.errors import DataError
from facesweep.redaction.plan import Plan, groups_of

type KeepChoices = Iterable[int | Sequence[float]]
_MEAN_SHARE, _LEAST_SHARE = 3 / 4, 1 / 3
_SHORTEST_STAY = 3.0
"""Seconds. Someone who passes through a region may be detected only there."""


def _region(choice: Any) -> tuple[float, ...]:
    region = np.asarray(choice, float) if isinstance(choice, Sequence | np.ndarray) else np.empty(0)
    if region.shape != (4,) or not np.isfinite(region).all() or region[2:].min() <= 0:
        raise ValueError(f"keep takes faces' numbers, and regions of x, y, width and height, not {choice!r}")
    return tuple(from_xywh(region).tolist())


@dataclass(frozen=True)
class Keep:
    numbers: tuple[int, ...] = ()
    regions: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def of(cls, choices: KeepChoices) -> Self:
        given: list[Any] = list(choices)
        numbers = {int(choice) for choice in given if isinstance(choice, Integral)}
        regions = {_region(choice) for choice in given if not isinstance(choice, Integral)}
        return cls(tuple(sorted(numbers)), tuple(sorted(regions)))

    def _stays_in_a_region(self, plan: Plan, face: np.ndarray) -> bool:
        frames, times = plan.frames[face["frame"]], plan.frames["time"]
        if plan.is_timed and np.ptp(frames["time"]) < min(_SHORTEST_STAY, np.ptp(times)):
            return False
        boxes = clipped(face["box"], *frames["size"].max(0))
        shares = shared_areas(boxes, np.array(self.regions)) / areas_of(boxes).clip(1e-9)[:, None]
        return bool(((shares.mean(0) >= _MEAN_SHARE) & (shares.min(0) >= _LEAST_SHARE)).any())

    def apply(self, plan: Plan) -> Plan:
        rows = plan.rows.copy()
        if missing := [number for number in self.numbers if number not in rows["number"]]:
            raise DataError(f"it has no face number {missing[0]} to keep. A report or saved boxes give the numbers")
        rows["is_kept"] |= np.isin(rows["number"], self.numbers)
        for places in groups_of(rows, "number") if self.regions else []:
            rows["is_kept"][places] |= self._stays_in_a_region(plan, rows[places])
        return Plan(plan.frames, rows)
