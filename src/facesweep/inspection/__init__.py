"""Saying what a model is, and drawing what it learned."""

from facesweep.inspection.facts import describe
from facesweep.inspection.portrait import portray

__all__ = ["describe", "portray"]
