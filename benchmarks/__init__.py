"""Accuracy, speed and memory, beside the peers. Run them with `python -m benchmarks [NAME...]`."""
