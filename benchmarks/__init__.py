"""Accuracy, speed and memory, beside the peers. Run them with `python -m benchmarks [NAME...]`."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("FACESWEEP_DATA", ROOT.parent / "shared" / "data")).resolve()
"""The folder of research data, which docs/data.md describes."""
