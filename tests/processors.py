"""Making a subprocess compile its kernels for another processor."""

import os
import sys
from pathlib import Path

import pytest

from facesweep.simd.target import FEATURES

EMULATED = ("cortex-a72", "cortex-a76")
_ROOT = Path(__file__).parents[1]
_FEATURES = {"avx2": ["avx2"], "sse4": ["ssse3", "sse4.1", "sse4.2"], "portable": []}


def python_for(processor):
    if processor not in EMULATED:
        return [sys.executable]
    if not (_ROOT / ".venv/arm/ready").exists():
        pytest.skip(".ci/arm has not been set up")
    return [_ROOT / ".ci/arm", processor]


def environment_for(processor):
    if processor not in _FEATURES:
        return dict(os.environ)
    if not FEATURES.issuperset(_FEATURES[processor]):
        pytest.skip(f"this processor has no {processor}")
    features = ",".join(f"+{name}" for name in _FEATURES[processor])
    return os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
