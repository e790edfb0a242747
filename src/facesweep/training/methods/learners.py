"""The learners that a cascade can be trained with, by name."""

from typing import Any

import numpy as np

from facesweep.learning.adaboost import AdaBoost

_BOOSTED: dict[str, dict[str, Any]] = {
    "trees": {"depth": 2, "criterion": "exponential", "real": True, "learning_rate": 0.6},
    "stumps": {"depth": 1, "criterion": "exponential", "real": True, "learning_rate": 0.8},
    "error-stumps": {"depth": 1, "criterion": "error"},
    "gini-stumps": {"depth": 1, "criterion": "gini"},
    "error-trees": {"depth": 2, "criterion": "error"},
    "gini-trees": {"depth": 2, "criterion": "gini"},
}
LEARNERS = (*_BOOSTED, "forest")


def make_learner(name: str, rounds: int, threads: int, random: np.random.Generator) -> Any:
    """Something with `fit_binned`, and then `trees`."""
    if name == "forest":
        from facesweep.learning.forest import RandomForest

        return RandomForest(rounds, threads=threads, seed=int(random.integers(1 << 31)))
    if name not in _BOOSTED:
        raise ValueError(f"there is no learner '{name}'; choose from {', '.join(LEARNERS)}")
    return AdaBoost(rounds, threads=threads, **_BOOSTED[name])
