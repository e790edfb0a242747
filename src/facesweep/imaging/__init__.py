"""Pixel work that every method shares: grey conversion, resizing and warping."""
