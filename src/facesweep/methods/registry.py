"""Where a method is registered: the class of its models, its trainers and their named settings.

Classes are given by name and imported on first use, so that the command's help loads neither NumPy nor Numba, and
detecting loads no trainer.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, get_args


class Trainer(NamedTuple):
    class_path: str
    """Of a frozen dataclass of settings that has `fit(run)`."""
    settings: Mapping[str, Any] = {}


class Kind(NamedTuple):
    class_path: str
    """Of a `Model` subclass."""
    trainers: Mapping[str, Trainer] = {}
    """By the name that `--method` takes."""


KINDS = {
    "ferns": Kind("facesweep.methods.ferns:Ferns", {"ferns": Trainer("facesweep.training.methods.ferns:BoostedFerns")}),
    "cascade": Kind(
        "facesweep.methods.cascade:Cascade",
        {
            "viola-jones": Trainer("facesweep.training.methods.cascade:ViolaJones"),
            "viola-jones-triangles": Trainer("facesweep.training.methods.cascade:ViolaJones", {"with_triangles": True}),
        },
    ),
    "hog": Kind("facesweep.methods.hog:Hog", {"hog": Trainer("facesweep.training.methods.hog:HogSvm")}),
    "eigenface": Kind(
        "facesweep.methods.eigenface:Eigenface",
        {"eigenface": Trainer("facesweep.training.methods.eigen:FirstEigenface")},
    ),
    "eigenboost": Kind(
        "facesweep.methods.eigenboost:EigenBoost",
        {"eigenboost": Trainer("facesweep.training.methods.eigen:BoostedEigenfaces")},
    ),
    "networks": Kind(
        "facesweep.methods.network_cascade:NetworkCascade",
        {"networks": Trainer("facesweep.training.networks.planning:Networks")},
    ),
    "verified": Kind("facesweep.methods.verified:Verified"),
}
"""By the `kind` that a model file holds."""
METHODS = {name: trainer for kind in KINDS.values() for name, trainer in kind.trainers.items()}
DEFAULT_METHOD = "networks"

BOOSTED_LEARNERS: dict[str, dict[str, Any]] = {
    "trees": {"depth": 2, "criterion": "exponential", "real": True, "learning_rate": 0.6},
    "stumps": {"depth": 1, "criterion": "exponential", "real": True, "learning_rate": 0.8},
    "error-stumps": {"depth": 1, "criterion": "error"},
    "gini-stumps": {"depth": 1, "criterion": "gini"},
    "error-trees": {"depth": 2, "criterion": "error"},
    "gini-trees": {"depth": 2, "criterion": "gini"},
}
"""The settings of `AdaBoost` for each weak learner of a cascade."""
LEARNERS = (*BOOSTED_LEARNERS, "forest")

type Normalisation = Literal["plain", "centred", "equalised"]
"""What is done to a patch P before it scores E·P / |P|: nothing, its mean is taken off, or it is equalised as well."""
NORMALISATIONS = get_args(Normalisation.__value__)
