"""Training: samples, mining and boosting. It needs the `train` extra."""

from facesweep.extras import require_extra

require_extra("train")
