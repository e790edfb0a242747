"""Comparing the results of two CascadeClassifiers."""

import numpy as np


def rows(*columns):
    return sorted(map(tuple, np.column_stack(columns).tolist())) if len(columns[0]) else []


def assert_same(ours, theirs, image, **settings):
    """Compares all three calls, and returns the number of boxes."""
    assert type(theirs).__module__ == "cv2"
    expected = rows(*theirs.detectMultiScale2(image, **settings))
    assert rows(*ours.detectMultiScale2(image, **settings)) == expected, settings
    weighed = (each.detectMultiScale3(image, outputRejectLevels=True, **settings) for each in (ours, theirs))
    assert rows(*next(weighed)) == rows(*next(weighed)), settings
    return len(expected)
