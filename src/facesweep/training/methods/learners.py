"""The learners that a cascade can be trained with, by name."""

from typing import Any

import numpy as np

from facesweep.learning.adaboost import AdaBoost
from facesweep.methods.registry import BOOSTED_LEARNERS, LEARNERS


def make_learner(name: str, rounds: int, threads: int, random: np.random.Generator) -> Any:
    """Something with `fit_binned`, and then `trees`."""
    if name == "forest":
        from facesweep.learning.forest import RandomForest

        return RandomForest(rounds, threads=threads, seed=int(random.integers(1 << 31)))
    if name not in BOOSTED_LEARNERS:
        raise ValueError(f"there is no learner '{name}'; choose from {', '.join(LEARNERS)}")
    return AdaBoost(rounds, threads=threads, **BOOSTED_LEARNERS[name])
