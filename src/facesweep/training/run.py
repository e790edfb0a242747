"""What a training method is given, and the checkpoints that let a run go on after it was stopped."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from facesweep.io.writing import Output
from facesweep.methods.base import Model
from facesweep.models.model_file import read_model, write_model
from facesweep.training.sampling.sampler import Sampler
from facesweep.training.shape import Shape

Kind = TypeVar("Kind", bound=Model)


@dataclass(frozen=True)
class Run:
    sampler: Sampler
    shape: Shape
    folder: Path
    """For checkpoints."""
    seed: int = 0
    deadline: float = math.inf

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def save(self, model: Model, step: int) -> None:
        write_model(model, Output(self.folder / f"{model.kind}-{step:05}.npz", overwrite=True))
        (self.folder / f"{model.kind}-{step - 1:05}.npz").unlink(missing_ok=True)

    def restore(self, fresh: Kind) -> tuple[Kind, int]:
        """The last checkpoint of this kind of model and its step, or else `fresh` and 0."""
        path = max(self.folder.glob(f"{fresh.kind}-[0-9]*.npz"), default=None)
        if path is None:
            return fresh, 0
        model = read_model(path)
        assert isinstance(model, type(fresh))
        return model, int(path.stem.rpartition("-")[2])


class Method(Protocol):
    """A way to learn a model: a frozen dataclass of its settings. Those left at None are chosen from the data."""

    def fit(self, run: Run) -> Model: ...
