"""A cascade's sums in fixed point, which is as exact as OpenCV's float64 and has twice the lanes to a register.

A number is two int32: whole units, and a fraction of one. Most leaves have no fraction, and so take one addition.
"""

from typing import NamedTuple, Self

import numpy as np

from facesweep.simd import Vector, bits, convert, inline, item

type Sums = tuple[Vector, Vector]
_MOST_UNITS = 0.99 * 2**31


class FixedPoint(NamedTuple):
    units: np.ndarray
    """For each stage, a power of two."""
    fraction_bits: int
    """Few enough that fractions add up without a carry."""

    @classmethod
    def for_sums(cls, greatest: np.ndarray, terms: int) -> Self:
        """For sums of so many terms, which stay within ±`greatest` at each stage."""
        return cls(np.ldexp(1.0, np.frexp(greatest / _MOST_UNITS)[1]), 30 - terms.bit_length())

    def split(self, units: np.ndarray) -> np.ndarray:
        """Pairs of int32. The whole part may wrap, which a sum within its range survives."""
        whole = np.trunc(units)
        pairs = np.stack([whole, np.ceil((units - whole) * 2**self.fraction_bits)], -1)
        return pairs.astype(np.int64).astype(np.int32, order="C")

    def split_thresholds(self, thresholds: np.ndarray) -> np.ndarray:
        return self.split((thresholds / self.units).clip(1 - 2**31, 2**31 - 1))

    def last_sums(self, wholes: np.ndarray, fractions: np.ndarray) -> np.ndarray:
        """In float64, after the last stage."""
        return (wholes + fractions / 2**self.fraction_bits) * (self.units[-1] if len(self.units) else 1)


@inline
def add_floats(sums: Sums, units: Vector, fraction_bits: int) -> Sums:
    whole = convert(units, np.int32)
    return sums[0] + whole, sums[1] + convert((units - convert(whole, np.float32)) * (1 << fraction_bits), np.int32)


@inline
def reaching(sums: Sums, thresholds: np.ndarray, stage: int, fraction_bits: int) -> int:
    """A bit for each lane whose sum is at least the stage's threshold."""
    return bits(sums[0] + (sums[1] - item(thresholds, 2 * stage + 1) >> fraction_bits) >= item(thresholds, 2 * stage))
