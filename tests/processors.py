"""Making a subprocess compile its kernels for another processor."""

import os

import pytest

from facesweep.simd.target import HAS_AVX2

_FEATURES = {"avx2": "+avx2", "portable": ""}


def environment_for(processor):
    """The processor is "native", "avx2" or "portable"."""
    if processor == "native":
        return dict(os.environ)
    if processor == "avx2" and not HAS_AVX2:
        pytest.skip("this processor has no AVX2")
    return os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": _FEATURES[processor]}
