"""The trainer of each method."""
