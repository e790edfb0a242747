"""Moving vectors from and to contiguous arrays.

An index counts elements from the array's start, whatever its shape. It is neither checked nor wrapped.
"""

from typing import Any

from llvmlite import ir
from numba import types

from facesweep.simd.vector import INT32, INT64, VectorType, instruction, shuffle


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1, typ=kind)


def _write(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


@instruction
def item(typing: Any, array: Any, index: Any) -> Any:
    """One element, without the test for a negative index that `array[index]` makes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values))

    return array.dtype(array, types.int64), emit


@instruction
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    result = VectorType(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(builder, _address(context, builder, array, *values[:2]), context.get_value_type(result))

    return result(array, types.int64, count), emit


@instruction
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _write(builder, _address(context, builder, array, *values[:2]), values[2])

    return (types.void(array, types.int64, vector), emit) if vector.lane == array.dtype else None


@instruction
def gather(typing: Any, array: Any, base: Any, offsets: Any, first: Any, pieces: Any, length: Any) -> Any:
    """Join `pieces` runs of `length` elements, which start at `base + offsets[first + piece]`.

    Separate loads are used because the gather instructions are slower on most processors.
    """
    result = VectorType(array.dtype, pieces.literal_value * length.literal_value)
    word_bits = min(64, array.dtype.bitwidth * length.literal_value)
    words = array.dtype.bitwidth * length.literal_value // word_bits

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        origin = _address(context, builder, array, *values[:2])
        table = _address(context, builder, offsets, *values[2:4])
        starts = (builder.load(builder.gep(table, [INT64(piece)])) for piece in range(pieces.literal_value))
        piece_type = ir.VectorType(ir.IntType(word_bits), words)
        parts = [_read(builder, builder.gep(origin, [start]), piece_type) for start in starts]
        if words == 1:
            joined = ir.Constant(ir.VectorType(piece_type.element, len(parts)), ir.Undefined)
            for lane, part in enumerate(parts):
                joined = builder.insert_element(joined, builder.extract_element(part, INT32(0)), INT32(lane))
            parts = [joined]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(builder, low, high, range(2 * low.type.count)) for low, high in pairs]
        return builder.bitcast(parts[0], context.get_value_type(result))

    return result(array, types.int64, offsets, types.int64, pieces, length), emit


@instruction
def transpose(
    typing: Any, source: Any, base: Any, offsets: Any, first: Any, target: Any, start: Any, pitch: Any, count: Any
) -> Any:
    """Copy a square: `target[start + column * pitch + row] = source[base + offsets[first + row] + column]`."""
    side = count.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        origin = _address(context, builder, source, *values[:2])
        table = _address(context, builder, offsets, *values[2:4])
        destination = _address(context, builder, target, *values[4:6])
        kind = context.get_value_type(VectorType(source.dtype, side))
        starts = (builder.load(builder.gep(table, [INT64(row)])) for row in range(side))
        rows = [_read(builder, builder.gep(origin, [offset]), kind) for offset in starts]
        for block in (1 << power for power in range(side.bit_length() - 1)):
            # Swap the two off-diagonal quarters of every square of twice this size.
            upper = [side + lane - block if lane & block else lane for lane in range(side)]
            lower = [side + lane if lane & block else lane + block for lane in range(side)]
            rows = [
                shuffle(builder, rows[row & ~block], rows[row | block], lower if row & block else upper)
                for row in range(side)
            ]
        for column, vector in enumerate(rows):
            _write(builder, builder.gep(destination, [builder.mul(values[6], INT64(column))]), vector)

    index = types.int64
    return types.void(source, index, offsets, index, target, index, index, count), emit
