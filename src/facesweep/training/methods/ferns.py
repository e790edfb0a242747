"""Boosting ferns on gradient channels."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from facesweep.features.channels import CHANNELS, FINE_CHANNELS, cells_in, compute_channels, plane_size, valid_cells
from facesweep.learning.adaboost import leaf_values, reweighted
from facesweep.learning.fern_search import find_tests
from facesweep.methods.ferns import LOWEST_SUM, TESTS, VOTES_PER_UNIT, Ferns
from facesweep.scan.window import Window
from facesweep.simd import kernel, padded_copy, padded_empty, transpose
from facesweep.threads import map_threads, spans
from facesweep.training.methods.stages import Samples, Schedule, draw_by_weight, joined, train_stages
from facesweep.training.run import Run


@kernel
def _gather_columns(cells: np.ndarray, starts: np.ndarray, rows: np.ndarray, span: slice) -> None:
    """Turn the samples at `starts[span]` into columns. Both they and their features come in sixteens."""
    pitch = rows.shape[1]
    for block in range(span.start, span.stop, 64):
        for feature in range(0, len(rows), 16):
            for sample in range(block, block + 64, 16):
                transpose(cells, feature, starts, sample, rows, feature * pitch + sample, pitch, 16)


def _cells_of(patches: np.ndarray, threads: int) -> np.ndarray:
    """(patches, channels, rows, columns)."""
    count, height, width = patches.shape
    cells = padded_empty((count, CHANNELS, cells_in(height), cells_in(width)), np.uint8)

    def fill(span: slice) -> None:
        stacked = padded_copy(patches[span].reshape(-1, width))
        planes = padded_empty((CHANNELS, plane_size(*stacked.shape)), np.uint8)
        compute_channels(stacked, planes)
        cells[span] = planes[:, : cells[span, 0].size].reshape(CHANNELS, -1, *cells.shape[2:]).swapaxes(0, 1)

    map_threads(fill, spans(count, 256), threads)
    return cells


@dataclass(frozen=True)
class FernBooster:
    window: Window
    learning_rate: float = 0.7
    samples: int = 120_000
    searched: int = 12_288
    """How many samples of each class a fern's tests are chosen on: a multiple of 64."""

    @property
    def _shape(self) -> tuple[int, int, int]:
        return CHANNELS, cells_in(self.window.height), cells_in(self.window.width)

    def _single_stage(self, tests: np.ndarray, votes: np.ndarray) -> Ferns:
        stages = [len(tests)] if len(tests) else []
        return Ferns(
            window=self.window,
            cells=np.stack(np.unravel_index(tests[..., :2], self._shape), -1).astype(np.uint8),
            thresholds=tests[..., 2].astype(np.int8),
            votes=votes.astype(np.int8),
            stage_ends=np.array(stages, np.int32),
            stage_thresholds=np.full(len(stages), LOWEST_SUM, np.int16),
        )

    def _propose(self, random: np.random.Generator, count: int, near: np.ndarray | None) -> np.ndarray:
        rows: np.ndarray
        columns: np.ndarray
        if near is None:
            # Brightness is compared with brightness, and a gradient with any gradient; mostly close by.
            is_brightness = random.random((count, 1)) < 0.35
            channels = np.where(is_brightness, 0, random.integers(1, FINE_CHANNELS, (count, 2)))
            channels += FINE_CHANNELS * (random.random((count, 2)) < 0.5)
            reach = np.where(random.random((count, 1)) < 0.6, 2, max(self._shape[1:]) // 2)
            rows, columns = (
                random.integers(side, size=(count, 1)) + [0, 1] * random.integers(-reach, reach + 1)
                for side in self._shape[1:]
            )
            thresholds = random.integers(-6, 7, count)
        else:
            parents = near[random.integers(len(near), size=count)]
            channels, rows, columns = np.unravel_index(parents[:, :2], self._shape)
            moved = random.random((count, 2)) < 0.4
            rows, columns = (place + moved * random.integers(-1, 2, (count, 2)) for place in (rows, columns))
            channels = (channels + FINE_CHANNELS * (random.random((count, 2)) < 0.15)) % CHANNELS
            thresholds = (parents[:, 2] + random.integers(-3, 4, count)).clip(-127, 127)
        rows = rows.clip(0, valid_cells(self.window.height, channels) - 1)
        columns = columns.clip(0, valid_cells(self.window.width, channels) - 1)
        return np.column_stack([np.ravel_multi_index((channels, rows, columns), self._shape), thresholds])

    def empty(self) -> Ferns:
        return self._single_stage(np.empty((0, TESTS, 3), int), np.empty((0, 1 << TESTS)))

    def size(self, model: Ferns) -> int:
        return len(model.votes)

    def grow(self, samples: Samples, count: int, random: np.random.Generator, threads: int) -> Ferns:
        labels, weights = samples.labels, samples.weights
        cells = _cells_of(samples.patches, threads).reshape(len(labels), -1)
        features = cells.shape[1]
        rows = padded_empty((features + -features % 16, 2 * self.searched + 64), np.uint8)
        all_tests, all_votes = [], []
        for _ in range(count):
            drawn = [draw_by_weight(weights * (labels == label), self.searched, random) for label in (False, True)]
            starts = np.concatenate([random.permutation(indices) for indices in drawn]) * features
            map_threads(partial(_gather_columns, cells, starts, rows), spans(len(starts), 2048), threads)
            tests = find_tests(rows, self.searched, TESTS, partial(self._propose, random), threads)
            picked = cells.take(tests[:, :2].reshape(-1), axis=1).view(np.int8)
            places = (picked[:, ::2] - picked[:, 1::2] > tests[:, 2]) @ (1 << np.arange(TESTS))[::-1]
            votes = self.learning_rate * leaf_values(places, labels, weights, 1 << TESTS, real=True)
            votes = np.rint(votes * VOTES_PER_UNIT).clip(-127, 127)
            weights = reweighted(weights, labels, votes[places] / VOTES_PER_UNIT)
            all_tests.append(tests)
            all_votes.append(votes)
        return self._single_stage(np.array(all_tests), np.array(all_votes))

    def join(self, model: Ferns, addition: Ferns, threshold: float) -> Ferns:
        least_sum = max(np.ceil(threshold * VOTES_PER_UNIT), LOWEST_SUM)
        return replace(
            model,
            **joined(model, addition, Ferns.FERN_FIELDS),
            stage_ends=np.append(model.stage_ends, addition.stage_ends + len(model.votes)),
            stage_thresholds=np.append(model.stage_thresholds, np.int16(least_sum)),
        )


@dataclass(frozen=True)
class BoostedFerns:
    """A soft cascade of ferns on gradient channels."""

    size: int = 1024
    window: Window | None = None
    schedule: Schedule | None = None

    def fit(self, run: Run) -> Ferns:
        width, height = run.shape.object_size(520, shortest=10)
        border = 12 if run.shape.has_context else 2
        sides = (2 * round((side + border) / 2) for side in (width, height))
        window = self.window or Window(next(sides), next(sides), width, height, 2, 2**0.2)
        recalls = (0.97, 0.97, 0.975, 0.98, 0.985, 0.99)
        schedule = self.schedule or Schedule(self.size, recalls).fitted_to(run, window)
        samples = min(FernBooster.samples, 2 * schedule.objects)
        searched = min(FernBooster.searched, max(samples // 1024, 8) * 128)
        return train_stages(FernBooster(window, samples=samples, searched=searched), schedule, run)
