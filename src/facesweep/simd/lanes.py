"""Moving values between the lanes of a vector."""

from typing import Any

from llvmlite import ir

from facesweep.simd.vector import INT32, VectorType, instruction, shuffle


@instruction
def every(typing: Any, vector: Any, step: Any, first: Any) -> Any:
    """`vector[first::step]`."""
    order = range(first.literal_value, vector.count, step.literal_value)
    result = VectorType(vector.lane, len(order))
    return result(vector, step, first), lambda context, builder, _, values: shuffle(builder, *values[:1] * 2, order)


@instruction
def triples(typing: Any, vector: Any, parity: Any) -> Any:
    """The even (0) or the odd (1) runs of three lanes, such as every second RGB pixel."""
    order = [lane for lane in range(vector.count) if lane // 3 % 2 == parity.literal_value]
    result = VectorType(vector.lane, len(order))
    return result(vector, parity), lambda context, builder, _, values: shuffle(builder, *values[:1] * 2, order)


@instruction
def tile(typing: Any, vector: Any, count: Any) -> Any:
    """A vector repeated to fill `count` lanes."""
    result = VectorType(vector.lane, count.literal_value)
    order = [lane % vector.count for lane in range(result.count)]
    return result(vector, count), lambda context, builder, _, values: shuffle(builder, *values[:1] * 2, order)


@instruction
def without_every(typing: Any, vector: Any, step: Any) -> Any:
    """A vector without the last lane of each `step`, such as RGBX pixels without their X."""
    order = [lane for lane in range(vector.count) if (lane + 1) % step.literal_value]
    result = VectorType(vector.lane, len(order))
    return result(vector, step), lambda context, builder, _, values: shuffle(builder, *values[:1] * 2, order)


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
