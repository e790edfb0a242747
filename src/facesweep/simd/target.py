"""What the processor that Numba compiles for can do.

That is this processor, or the best of its levels that `facesweep compile` has prepared. Numba's own NUMBA_CPU_NAME and
NUMBA_CPU_FEATURES settings come before both, which is how the tests reach each path.
"""

import platform

from numba import config
from numba.core.codegen import get_host_cpu_features

from facesweep.simd.prepared import best_archive

HAS_NEON = platform.machine().lower() in ("aarch64", "arm64")
_listed = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_features = frozenset(feature[1:] for feature in _listed.split(",") if feature.startswith("+"))
# LLVM lists no features for Apple's processors, all of which have the dot product.
if HAS_NEON and platform.system() == "Darwin" and config.CPU_NAME is None:
    _features |= {"dotprod"}

ARCHIVE = best_archive(_features) if config.CPU_NAME is None and config.CPU_FEATURES is None else None
FEATURES = ARCHIVE.level.features if ARCHIVE else _features

HAS_AVX2 = "avx2" in FEATURES
HAS_AVX512 = "avx512bw" in FEATURES
HAS_SSSE3 = HAS_AVX2 or "ssse3" in FEATURES
HAS_DOT_PRODUCT = "dotprod" in FEATURES or (HAS_AVX2 and bool(FEATURES & {"avx512vnni", "avxvnni"}))
HAS_BFLOAT16 = HAS_AVX512 and "avx512bf16" in FEATURES

# Lanes of a vector of 8-, 16- and 32-bit numbers. On 128-bit processors LLVM uses a pair of registers.
BYTE_LANES = 64 if HAS_AVX512 else 32
SHORT_LANES = BYTE_LANES // 2
LANES = BYTE_LANES // 4
REGISTER_LANES = LANES if HAS_AVX2 else 4
"""Of 32 bits, for kernels that must count their registers."""
