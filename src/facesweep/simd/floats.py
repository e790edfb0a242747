"""Products of the narrowest floats that the processor multiplies quickly: two bfloat16 to a word, or one float32."""

from typing import Any

from facesweep.simd.bytewise import by_register
from facesweep.simd.target import HAS_BFLOAT16, REGISTER_LANES
from facesweep.simd.vector import call, instruction

FLOATS_PER_WORD = 2 if HAS_BFLOAT16 else 1


def _add_products(builder: Any, sums: Any, first: Any, second: Any) -> Any:
    if HAS_BFLOAT16:
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, first, second)
    factors = (builder.bitcast(words, sums.type) for words in (first, second))
    return call(builder, f"llvm.fmuladd.v{REGISTER_LANES}f32", sums.type, *factors, sums)


@instruction
def add_float_products(typing: Any, sums: Any, first: Any, second: Any) -> Any:
    """Add to each float32 lane the dot product of the floats in two uint32 words. Its rounding is the processor's."""
    return sums(sums, first, second), by_register(_add_products, sums)
