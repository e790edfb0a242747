"""Vectors for Numba and the kernel decorators: all that touches LLVM."""

from facesweep.simd.buffers import Scratch, padded_copy, padded_empty, read_only
from facesweep.simd.bytewise import add_partial_products, average, completed, look_up, order_for_long_runs, run_ends
from facesweep.simd.compiler import inline, kernel, subroutine
from facesweep.simd.floats import FLOATS_PER_WORD, add_float_products
from facesweep.simd.lanes import every, last_lane, running_sum, tile, triples, without_every
from facesweep.simd.memory import (
    WIDE_RUN_BYTES,
    gather,
    item,
    load,
    load_triples,
    scatter,
    splat_each,
    store,
    transpose,
    transpose_wide,
)
from facesweep.simd.target import BYTE_LANES, HAS_AVX512, HAS_DOT_PRODUCT, LANES, REGISTER_LANES, SHORT_LANES
from facesweep.simd.vector import (
    Vector,
    bits,
    convert,
    count_bits,
    lane_numbers,
    lowest_bit,
    maximum,
    minimum,
    reinterpret,
    select,
    splat,
    square_root,
    total,
)
