import importlib
import sys

NAMES = ("detectors", "faces", "scaling", "opencv", "jobs", "training", "methods")

for name in sys.argv[1:] or NAMES:
    module, _, part = name.partition(".")
    if module not in NAMES:
        sys.exit(f"There is no benchmark '{module}'. Choose from: {', '.join(NAMES)}")
    getattr(importlib.import_module(f"benchmarks.{module}"), part or "main")()
