"""Drawing positives and hard negatives from labelled photos."""
