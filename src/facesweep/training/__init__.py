"""Training: sampling, hard negative mining, boosting and calibration. It needs the `train` extra."""
