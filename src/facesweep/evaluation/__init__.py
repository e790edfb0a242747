"""Measuring a detector against labels."""
