import importlib
import sys

from benchmarks import DATA

NAMES = ("detectors", "faces", "speed", "redaction", "scaling", "opencv", "jobs", "training", "methods")

if not DATA.is_dir():
    sys.exit("The benchmarks need the research data. Lay it out as docs/data.md says, and name it in FACESWEEP_DATA.")
for name in sys.argv[1:] or NAMES:
    module, _, part = name.partition(".")
    if module not in NAMES:
        sys.exit(f"There is no benchmark '{module}'. Choose from: {', '.join(NAMES)}")
    getattr(importlib.import_module(f"benchmarks.{module}"), part or "main")()
