"""Finding a fern's tests among samples of equal weight, where weighing a split is counting bits."""

from collections.abc import Callable

import numpy as np

from facesweep.simd import BYTE_LANES, bits, count_bits, item, kernel, load, reinterpret
from facesweep.threads import map_threads, spans

Proposals = Callable[[int, np.ndarray | None], np.ndarray]
"""Gives a number of tests (row a, row b, threshold): random ones, or ones near the tests that it is given."""


@kernel
def _split_costs(
    rows: np.ndarray, tests: np.ndarray, leaves: np.ndarray, words: int, passed: np.ndarray, costs: np.ndarray
) -> None:
    """Real AdaBoost's loss if a test split every leaf, on the first `words` vectors of each class.

    `leaves` is (leaves, classes, vectors): a bit for each sample that is in the leaf. `passed` gets the last test's.
    """
    sizes = passed[2]
    for leaf in range(len(leaves)):
        for label in range(2):
            size = 0
            for word in range(words):
                size += count_bits(leaves[leaf, label, word])
            sizes[2 * leaf + label] = size
    class_size = leaves.shape[2] * BYTE_LANES
    for number in range(len(tests)):
        a, b, threshold = tests[number, 0] * rows.shape[1], tests[number, 1] * rows.shape[1], tests[number, 2]
        for label in range(2):
            for word in range(words):
                start = label * class_size + word * BYTE_LANES
                difference = load(rows, a + start, BYTE_LANES) - load(rows, b + start, BYTE_LANES)
                passed[label, word] = bits(reinterpret(difference, np.int8) > threshold)
        costs[number] = 0
        for leaf in range(len(leaves)):
            no = yes = 0
            first = 2 * leaf * leaves.shape[2]
            for word in range(words):
                no += count_bits(item(passed, word) & item(leaves, first + word))
                yes += count_bits(item(passed, passed.shape[1] + word) & item(leaves, first + leaves.shape[2] + word))
            rest = (sizes[2 * leaf] - no + 1.0) * (sizes[2 * leaf + 1] - yes + 1.0)
            costs[number] += np.sqrt((no + 1.0) * (yes + 1.0)) + np.sqrt(rest)


def find_tests(rows: np.ndarray, class_size: int, depth: int, propose: Proposals, threads: int) -> np.ndarray:
    """Choose tests one by one, on (features, samples) bytes: `class_size` of each class, in random order.

    Many tests are tried on a part of the samples, then the best and their neighbours on all.
    """
    words = class_size // BYTE_LANES
    leaves = np.full((1, 2, words), -1, np.int64)

    def weigh(tests: np.ndarray, used: int) -> tuple[np.ndarray, np.ndarray]:
        costs, passed = np.empty(len(tests)), np.empty((3, max(words, 1 << depth)), np.int64)
        _split_costs(rows, tests, leaves, used, passed, costs)
        return costs, passed[:2, :words]

    def best(tests: np.ndarray, used: int, count: int) -> np.ndarray:
        parts = map_threads(lambda span: weigh(tests[span], used)[0], spans(len(tests), len(tests) // 2 + 1), threads)
        return tests[np.argsort(np.concatenate(parts), kind="stable")[:count]]

    chosen = []
    leaves &= weigh(np.array([[0, 0, -1]]), words)[1]  # only as many bits as a vector has lanes
    for _ in range(depth):
        tests = best(propose(3000, None), max(words // 6, 1), 150)
        for kept in (16, 6, 1):
            tests = best(np.vstack([tests, propose(200, tests[:16])]), words, kept)
        chosen.append(tests[0])
        passed = weigh(tests, words)[1]
        leaves = np.stack([leaves & ~passed, leaves & passed], 1).reshape(-1, 2, words)
    return np.array(chosen)
