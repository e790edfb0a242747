"""Saying what a model is, and drawing what it learned."""

from facesweep.inspection.facts import describe
from facesweep.inspection.visualisation import visualise

__all__ = ["describe", "visualise"]
