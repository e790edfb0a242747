"""What a training method is given, and the checkpoints that let a run go on after it was stopped."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from facesweep.io.writing import Output
from facesweep.methods.base import Model
from facesweep.models.model_file import read_model, write_model
from facesweep.options import Sizes
from facesweep.training.naming import Naming
from facesweep.training.sampling.sampler import Sampler
from facesweep.training.shape import Shape


@dataclass(frozen=True)
class Run:
    sampler: Sampler
    shape: Shape
    folder: Path
    """For checkpoints."""
    seed: int = 0
    deadline: float = math.inf
    naming: Naming = Naming()
    sizes: Sizes = Sizes()
    """Those that the model will scan for."""

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def _files(self, kind: str, step: int) -> tuple[Path, Path]:
        return self.folder / f"{kind}-{step:05}.npz", self.folder / f"state-{step:05}.npz"

    def save(self, model: Model, step: int, **state: np.ndarray) -> None:
        """`state` is all else that the next step depends on."""
        model_file, state_file = self._files(model.kind, step)
        save_arrays(state_file, state)
        write_model(model, Output(model_file, overwrite=True))  # last, as it marks the step as done
        for path in self._files(model.kind, step - 1):
            path.unlink(missing_ok=True)

    def restore[Kind: Model](self, fresh: Kind, **state: np.ndarray) -> tuple[Kind, int, dict[str, np.ndarray]]:
        """The last checkpoint of this kind of model, its step and its state; or else `fresh`, 0 and `state`."""
        path = max(self.folder.glob(f"{fresh.kind}-[0-9]*.npz"), default=None)
        if path is None:
            return fresh, 0, state
        model, step = read_model(path), int(path.stem.rpartition("-")[2])
        assert isinstance(model, type(fresh))
        with np.load(self._files(fresh.kind, step)[1]) as arrays:
            return model, step, dict(arrays)


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with Output(path, overwrite=True).draft() as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


class Method(Protocol):
    """A way to learn a model: a frozen dataclass of its settings. Those left at None are chosen from the data."""

    def fit(self, run: Run) -> Model: ...
