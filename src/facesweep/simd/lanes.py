"""Moving values between the lanes of a vector."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from facesweep.simd.vector import INT32, VectorType, instruction, shuffle


def _picking(order: Sequence[int], vector: VectorType, *literals: Any) -> Any:
    """The signature and the code of an instruction that picks these lanes."""
    signature = VectorType(vector.lane, len(order))(vector, *literals)
    return signature, lambda context, builder, _, values: shuffle(builder, values[0], values[0], order)


@instruction
def every(typing: Any, vector: Any, step: Any, first: Any) -> Any:
    """`vector[first::step]`."""
    return _picking(range(first.literal_value, vector.count, step.literal_value), vector, step, first)


@instruction
def triples(typing: Any, vector: Any, parity: Any) -> Any:
    """The even (0) or the odd (1) runs of three lanes, such as every second RGB pixel."""
    return _picking([lane for lane in range(vector.count) if lane // 3 % 2 == parity.literal_value], vector, parity)


@instruction
def tile(typing: Any, vector: Any, count: Any) -> Any:
    """A vector repeated to fill `count` lanes."""
    return _picking([lane % vector.count for lane in range(count.literal_value)], vector, count)


@instruction
def without_every(typing: Any, vector: Any, step: Any) -> Any:
    """A vector without the last lane of each `step`, such as RGBX pixels without their X."""
    return _picking([lane for lane in range(vector.count) if (lane + 1) % step.literal_value], vector, step)


@instruction
def last_lane(typing: Any, vector: Any) -> Any:
    last = INT32(vector.count - 1)
    return vector.lane(vector), lambda context, builder, _, values: builder.extract_element(values[0], last)


@instruction
def running_sum(typing: Any, vector: Any) -> Any:
    """Each integer lane plus all the lanes before it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, zeros = values[0], ir.Constant(values[0].type, None)
        for distance in (1 << power for power in range(vector.count.bit_length() - 1)):
            order = range(vector.count - distance, 2 * vector.count - distance)
            sums = builder.add(sums, shuffle(builder, zeros, sums, order))
        return sums

    return vector(vector), emit
