"""Moving vectors from and to contiguous arrays.

An index counts elements from the array's start, whatever its shape. It is neither checked nor wrapped.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types

from facesweep.simd.target import HAS_AVX512
from facesweep.simd.vector import INT32, INT64, VectorType, instruction, repeat, shuffle

WIDE_RUN_BYTES = 32 if HAS_AVX512 else 16
"""The most of each row that can be transposed within the registers."""


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1, typ=kind)


def _write(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def _places(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> list[Any]:
    """The addresses of `array[base + offsets[first + piece]]`, for the arguments (array, base, offsets, first)."""
    origin = _address(context, builder, kinds[0], *values[:2])
    table = _address(context, builder, kinds[2], *values[2:4])
    return [builder.gep(origin, [builder.load(builder.gep(table, [INT64(piece)]))]) for piece in range(count)]


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, low, high, range(2 * low.type.count)) for low, high in pairs]
    return parts[0]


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
def load_triples(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` runs of three elements, such as RGB pixels, each in four lanes of which the last repeats the third."""
    runs = count.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Two overlapping halves, as LLVM moves single bytes where a length is no power of two.
        start, half = _address(context, builder, array, *values[:2]), VectorType(array.dtype, 2 * runs)
        halves = (_read(builder, builder.gep(start, [INT64(at)]), context.get_value_type(half)) for at in (0, runs))
        order = (lane // 4 * 3 + min(lane % 4, 2) + runs * (lane >= half.count) for lane in range(4 * runs))
        return shuffle(builder, next(halves), next(halves), order)

    return VectorType(array.dtype, 4 * runs)(array, types.int64, count), emit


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
        piece_type = ir.VectorType(ir.IntType(word_bits), words)
        places = _places(context, builder, signature.args, values, pieces.literal_value)
        parts = [_read(builder, place, piece_type) for place in places]
        if words == 1:
            joined = ir.Constant(ir.VectorType(piece_type.element, len(parts)), ir.Undefined)
            for lane, part in enumerate(parts):
                joined = builder.insert_element(joined, builder.extract_element(part, INT32(0)), INT32(lane))
            parts = [joined]
        return builder.bitcast(_joined(builder, parts), context.get_value_type(result))

    return result(array, types.int64, offsets, types.int64, pieces, length), emit


@instruction
def splat_each(typing: Any, array: Any, base: Any, offsets: Any, first: Any, pieces: Any, length: Any) -> Any:
    """As `gather`, but each run repeats its first element."""
    result = VectorType(array.dtype, pieces.literal_value * length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = _places(context, builder, signature.args, values, pieces.literal_value)
        return _joined(builder, [repeat(builder, builder.load(place), length.literal_value) for place in places])

    return result(array, types.int64, offsets, types.int64, pieces, length), emit


@instruction
def scatter(typing: Any, array: Any, base: Any, offsets: Any, first: Any, pieces: Any, vector: Any) -> Any:
    """Cut a vector into `pieces` runs, and store them where `gather` would read them."""
    length = vector.count // pieces.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for piece, place in enumerate(_places(context, builder, signature.args, values, pieces.literal_value)):
            lanes = range(piece * length, (piece + 1) * length)
            _write(builder, place, shuffle(builder, values[5], values[5], lanes))

    signature = types.void(array, types.int64, offsets, types.int64, pieces, vector)
    return (signature, emit) if vector.lane == array.dtype else None


def _transposed(builder: Any, runs: list[Any], side: int) -> Iterator[Any]:
    """The columns of rows, in squares of `side`. The steps stay within 128 bits, where shuffles are cheap."""
    lanes, squares = len(runs), runs[0].type.count // side

    def zipped(first: Any, second: Any, half: int) -> Any:
        order = (lane - lane % side + half * side // 2 + lane % side // 2 + lanes * (lane % 2) for lane in range(lanes))
        return shuffle(builder, first, second, order)

    joined = [_joined(builder, runs[row::side]) for row in range(side)]
    for square in range(squares):
        own = [lane for lane in range(squares * lanes) if lane // side % squares == square]
        rows = [shuffle(builder, row, row, own) for row in joined]
        for _ in range(side.bit_length() - 1):
            rows = [zipped(rows[row // 2], rows[(row + side) // 2], row % 2) for row in range(side)]
        yield from rows


def _transposing(run_bytes: int) -> Any:
    def transpose(
        typing: Any, source: Any, base: Any, offsets: Any, first: Any, target: Any, start: Any, pitch: Any, count: Any
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            destination = _address(context, builder, target, *values[4:6])
            kind = context.get_value_type(VectorType(source.dtype, 8 * run_bytes // source.dtype.bitwidth))
            places = _places(context, builder, signature.args, values, count.literal_value)
            runs = [_read(builder, place, kind) for place in places]
            for column, vector in enumerate(_transposed(builder, runs, 128 // source.dtype.bitwidth)):
                _write(builder, builder.gep(destination, [builder.mul(values[6], INT64(column))]), vector)

        index = types.int64
        return types.void(source, index, offsets, index, target, index, index, count), emit

    return instruction(transpose)


transpose = _transposing(16)
"""Copy 16 bytes from each of `count` rows: `target[start + column * pitch + row]` gets that of the row's start.

A row starts at `source[base + offsets[first + row]]`.
"""
transpose_wide = _transposing(WIDE_RUN_BYTES)
