"""Detecting and tracking in video."""
