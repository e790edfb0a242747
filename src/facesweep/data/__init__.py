"""Labelled photos, as training and evaluation take them."""
