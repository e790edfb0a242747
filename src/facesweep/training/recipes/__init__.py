"""How each bundled model is made. Run one with `python -m facesweep.training.recipes`."""
