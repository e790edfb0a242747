"""Whole jobs: many photos, video and redaction."""
