"""Sliding a window over an image pyramid, and non-maximum suppression of what it accepts."""
