"""What the processor that Numba compiles for can do.

Numba's own NUMBA_CPU_NAME and NUMBA_CPU_FEATURES settings are honoured, which is how the tests reach each path.
"""

import platform

from numba import config
from numba.core.codegen import get_host_cpu_features

_features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(feature[1:] for feature in _features.split(",") if feature.startswith("+"))

HAS_NEON = platform.machine().lower() in ("aarch64", "arm64")
HAS_AVX2 = "avx2" in FEATURES
HAS_AVX512 = "avx512bw" in FEATURES
HAS_SSSE3 = HAS_AVX2 or "ssse3" in FEATURES
# LLVM lists no features for Apple's processors, all of which have the dot product.
_IS_APPLE = HAS_NEON and platform.system() == "Darwin" and config.CPU_NAME is None
HAS_DOT_PRODUCT = _IS_APPLE or "dotprod" in FEATURES or (HAS_AVX2 and bool(FEATURES & {"avx512vnni", "avxvnni"}))
HAS_BFLOAT16 = HAS_AVX512 and "avx512bf16" in FEATURES

# Lanes of a vector of 8-, 16- and 32-bit numbers. On 128-bit processors LLVM uses a pair of registers.
BYTE_LANES = 64 if HAS_AVX512 else 32
SHORT_LANES = BYTE_LANES // 2
LANES = BYTE_LANES // 4
REGISTER_LANES = LANES if HAS_AVX2 else 4
"""Of 32 bits, for kernels that must count their registers."""
