"""Operations on bytes that processors have one instruction for. Each has a portable form with the same result."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from facesweep.simd.target import HAS_AVX2, HAS_AVX512, HAS_DOT_PRODUCT, LANES
from facesweep.simd.vector import INT32, call, instruction, repeat, shuffle

INT16 = ir.IntType(16)
_SHORTS = ir.VectorType(INT16, 2 * LANES)


def _in_parts(builder: Any, parts: int, operation: Callable[..., Any], *vectors: Any) -> Any:
    """Apply an instruction to each of the registers that wide vectors consist of."""
    if parts == 1:
        return operation(*vectors)

    def half(which: int) -> Any:
        sizes = [vector.type.count // 2 for vector in vectors]
        halves = (shuffle(builder, v, v, range(which * n, which * n + n)) for v, n in zip(vectors, sizes, strict=True))
        return _in_parts(builder, parts // 2, operation, *halves)

    low, high = half(0), half(1)
    return shuffle(builder, low, high, range(2 * low.type.count))


@instruction
def average(typing: Any, first: Any, second: Any) -> Any:
    """The mean of unsigned bytes, rounded up."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = (builder.zext(value, ir.VectorType(INT16, first.count)) for value in values)
        one = repeat(builder, INT16(1), first.count)
        return builder.trunc(builder.lshr(builder.add(builder.add(left, right), one), one), values[0].type)

    return first(first, second), emit


def _portable_look_up(builder: Any, table: Any, indices: Any) -> Any:
    # LLVM turns this pattern into the processor's table instruction where it has one.
    found = ir.Constant(table.type, ir.Undefined)
    for lane in map(INT32, range(16)):
        entry = builder.extract_element(table, builder.extract_element(indices, lane))
        found = builder.insert_element(found, entry, lane)
    return found


@instruction
def look_up(typing: Any, tables: Any, indices: Any) -> Any:
    """Each run of 16 indices, from 0 to 15, picks bytes from the same run of `tables`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if HAS_AVX2:
            name = "llvm.x86.avx512.pshuf.b.512" if HAS_AVX512 else "llvm.x86.avx2.pshuf.b"
            return call(builder, name, values[0].type, *values)
        return _in_parts(builder, tables.count // 16, lambda *pair: _portable_look_up(builder, *pair), *values)

    return tables(tables, indices), emit


def _add_neighbours(builder: Any, vector: Any, lane: Any) -> Any:
    count = vector.type.count
    halves = (shuffle(builder, vector, vector, range(first, count, 2)) for first in (0, 1))
    return builder.add(*(builder.sext(half, ir.VectorType(lane, count // 2)) for half in halves))


def _add_products(builder: Any, partial: Any, inputs: Any, weights: Any) -> Any:
    if HAS_DOT_PRODUCT:
        operands = (builder.bitcast(operand, partial.type) for operand in (inputs, weights))
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", partial.type, partial, *operands)
    if HAS_AVX2:
        name = "llvm.x86.avx512.pmaddubs.w.512" if HAS_AVX512 else "llvm.x86.avx2.pmadd.ub.sw"
        pairs = call(builder, name, _SHORTS, inputs, weights)
    else:
        wide = (builder.sext(operand, ir.VectorType(INT16, 4 * LANES)) for operand in (inputs, weights))
        pairs = _add_neighbours(builder, builder.mul(*wide), INT16)
    return builder.bitcast(builder.add(builder.bitcast(partial, _SHORTS), pairs), partial.type)


def _complete(builder: Any, partial: Any) -> Any:
    if HAS_DOT_PRODUCT:
        return partial
    halves = builder.bitcast(partial, _SHORTS)
    if HAS_AVX2:
        name = "llvm.x86.avx512.pmaddw.d.512" if HAS_AVX512 else "llvm.x86.avx2.pmadd.wd"
        return call(builder, name, partial.type, halves, repeat(builder, INT16(1), 2 * LANES))
    return _add_neighbours(builder, halves, INT32)


def by_register(operation: Callable[..., Any], sums: Any) -> Any:
    return lambda context, builder, _, values: _in_parts(
        builder, sums.count // LANES, lambda *parts: operation(builder, *parts), *values
    )


@instruction
def add_partial_products(typing: Any, partial: Any, inputs: Any, weights: Any) -> Any:
    """Add to each int32 lane the products of four inputs (0 to 127) and four int8 weights, for `completed` to read.

    Without HAS_DOT_PRODUCT a lane is two sums of 16 bits, of the first two products and of the last two, which saves
    widening each product. The caller must complete them before they can overflow.
    """
    return partial(partial, inputs, weights), by_register(_add_products, partial)


@instruction
def completed(typing: Any, partial: Any) -> Any:
    """The sums of partial products, which are the same on every processor."""
    return partial(partial), by_register(_complete, partial)


@instruction
def add_dot_products(typing: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """Add to each int32 lane the dot product of four inputs (0 to 127) and any four int8 weights."""

    def add(builder: Any, so_far: Any, *operands: Any) -> Any:
        if HAS_DOT_PRODUCT:
            return _add_products(builder, so_far, *operands)
        return builder.add(so_far, _complete(builder, _add_products(builder, so_far.type(None), *operands)))

    return sums(sums, inputs, weights), by_register(add, sums)
