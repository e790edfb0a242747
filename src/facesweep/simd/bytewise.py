"""Operations on bytes that processors have one instruction for. Each has a portable form with the same result."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from facesweep.simd.target import HAS_DOT_PRODUCT, HAS_NEON, HAS_SSSE3, REGISTER_LANES
from facesweep.simd.vector import INT32, call, instruction, repeat, shuffle

INT16 = ir.IntType(16)
_SHORTS = ir.VectorType(INT16, 2 * REGISTER_LANES)
_PSHUFB, _PMADDUBSW, _PMADDWD = {
    4: ("llvm.x86.ssse3.pshuf.b.128", "llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.sse2.pmadd.wd"),
    8: ("llvm.x86.avx2.pshuf.b", "llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
    16: ("llvm.x86.avx512.pshuf.b.512", "llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
}[REGISTER_LANES]
_ROOM = np.iinfo(np.int16).max // 127  # for inputs of up to 127
_LONGEST_RUN = 64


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


def by_register(operation: Callable[..., Any], result: Any) -> Any:
    parts = result.count * result.lane.bitwidth // (32 * REGISTER_LANES)
    return lambda context, builder, _, values: _in_parts(
        builder, parts, lambda *each: operation(builder, *each), *values
    )


def _look_up(builder: Any, table: Any, indices: Any) -> Any:
    if HAS_SSSE3 or HAS_NEON:
        return call(builder, "llvm.aarch64.neon.tbl1.v16i8" if HAS_NEON else _PSHUFB, table.type, table, indices)
    found = ir.Constant(table.type, ir.Undefined)
    for lane in map(INT32, range(16)):
        entry = builder.extract_element(table, builder.extract_element(indices, lane))
        found = builder.insert_element(found, entry, lane)
    return found


@instruction
def look_up(typing: Any, tables: Any, indices: Any) -> Any:
    """Each run of 16 indices, from 0 to 15, picks bytes from the same run of `tables`."""
    return tables(tables, indices), by_register(_look_up, tables)


def _widened_halves(builder: Any, vector: Any, lane: Any) -> list[Any]:
    """The even lanes and the odd ones."""
    count = vector.type.count
    halves = (shuffle(builder, vector, vector, range(first, count, 2)) for first in (0, 1))
    return [builder.sext(half, ir.VectorType(lane, count // 2)) for half in halves]


def _add_products(builder: Any, partial: Any, inputs: Any, weights: Any) -> Any:
    if HAS_DOT_PRODUCT and HAS_NEON:
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", partial.type, partial, inputs, weights)
    if HAS_DOT_PRODUCT:
        operands = (builder.bitcast(operand, partial.type) for operand in (inputs, weights))
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * REGISTER_LANES}", partial.type, partial, *operands)
    sums = builder.bitcast(partial, _SHORTS)
    if HAS_SSSE3:
        return builder.bitcast(builder.add(sums, call(builder, _PMADDUBSW, _SHORTS, inputs, weights)), partial.type)
    for factors in zip(*(_widened_halves(builder, operand, INT16) for operand in (inputs, weights)), strict=True):
        sums = builder.add(sums, builder.mul(*factors))  # NEON's SMLAL
    return builder.bitcast(sums, partial.type)


def _complete(builder: Any, partial: Any) -> Any:
    if HAS_DOT_PRODUCT:
        return partial
    halves = builder.bitcast(partial, _SHORTS)
    if HAS_SSSE3:
        return call(builder, _PMADDWD, partial.type, halves, repeat(builder, INT16(1), _SHORTS.count))
    if HAS_NEON:
        return call(builder, "llvm.aarch64.neon.saddlp.v4i32.v8i16", partial.type, halves)
    return builder.add(*_widened_halves(builder, halves, INT32))


@instruction
def add_partial_products(typing: Any, partial: Any, inputs: Any, weights: Any) -> Any:
    """Add to each int32 lane the products of four inputs (0 to 127) and four int8 weights, for `completed` to read.

    Without HAS_DOT_PRODUCT a lane is two sums of 16 bits, of the first two products and of the last two, which saves
    widening each product. The caller must complete them where `run_ends` says.
    """
    return partial(partial, inputs, weights), by_register(_add_products, partial)


@instruction
def completed(typing: Any, partial: Any) -> Any:
    """The sums of partial products, which are the same on every processor."""
    return partial(partial), by_register(_complete, partial)


def _demands(weights: np.ndarray) -> np.ndarray:
    """How far each row of weights can move each 16-bit sum, up and then down, for an input of 1."""
    even, odd = weights[:, ::2].astype(np.int32), weights[:, 1::2].astype(np.int32)
    return np.hstack([np.maximum(even, 0) + np.maximum(odd, 0), -np.minimum(even, 0) - np.minimum(odd, 0)])


def run_ends(weights: np.ndarray) -> list[int]:
    """Where to complete the partial products of rows of int8 weights, so that no input can overflow them."""
    if HAS_DOT_PRODUCT:
        return [len(weights)]
    demands, ends = _demands(weights), [0]
    while ends[-1] < len(weights):
        ends.append(ends[-1] + int((demands[ends[-1] : ends[-1] + _LONGEST_RUN].cumsum(0).max(1) <= _ROOM).sum()))
    return ends[1:]


def order_for_long_runs(weights: np.ndarray) -> list[int]:
    """An order of the rows that needs fewer `run_ends`: each run takes the nearby row that fills it least."""
    waiting = list(range(len(weights)))
    if HAS_DOT_PRODUCT:
        return waiting
    demands, order, used = _demands(weights), [], 0
    while waiting:
        peaks = (used + demands[waiting[:_LONGEST_RUN]]).max(1)
        fits = peaks.min() <= _ROOM
        order.append(waiting.pop(peaks.argmin() if fits else 0))
        used = used * fits + demands[order[-1]]
    return order
