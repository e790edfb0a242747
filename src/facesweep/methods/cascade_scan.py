"""The kernels that run a cascade of trees over integral images, a vector of windows at a time.

Neighbouring windows go through the first stages together, straight from the tables. When few of them are left, the
survivors wait in their next stage's queue. A full queue is packed, a window to a lane, and goes on in the same way.
"""

from typing import NamedTuple

import numpy as np

from facesweep.features.lbp import pattern_in_subset
from facesweep.features.sums import normaliser, patch_normalisers, weighted_areas
from facesweep.features.tables import Layout, pack_windows
from facesweep.simd import (
    LANES,
    Vector,
    bits,
    convert,
    count_bits,
    inline,
    item,
    kernel,
    load,
    lowest_bit,
    reinterpret,
    select,
    splat,
    store,
)

QUEUE_LENGTH = 2 * LANES
_EVEN_BITS = 0x5555_5555


class Program(NamedTuple):
    """A cascade as the kernels read it."""

    width: int
    height: int
    flatness: float
    cumulative: bool
    has_only_haar_stumps: bool
    weights: np.ndarray
    thresholds: np.ndarray
    subsets: np.ndarray
    steps: np.ndarray
    """For each node: its mark, the outcomes left and right, and whether it ends its tree.

    A window's place in a tree is one int32: a node's mark, which is a NaN's bits, or the bits of a leaf's value.
    """
    stage_starts: np.ndarray
    stage_thresholds: np.ndarray
    fewest_alive: np.ndarray
    """For each stage: a vector with fewer live windows than this puts them in the stage's queue."""
    packed_offsets: np.ndarray


class Queues(NamedTuple):
    """The windows that wait for each stage. Those after the last stage's are the hits, and have no limit."""

    counts: np.ndarray
    origins: np.ndarray
    normalisers: np.ndarray
    margins: np.ndarray
    lane_origins: np.ndarray
    lane_normalisers: np.ndarray
    lane_margins: np.ndarray


@inline
def _after_misses(missed: int, carry: int) -> int:
    """The windows that follow an evaluated miss, given that those are not evaluated themselves.

    In a run of misses every second one is evaluated, counted from the run's start.
    """
    missed &= ~carry
    run_starts = missed & ~(missed << 1)
    even_runs = missed & ~(missed + (run_starts & _EVEN_BITS))
    return ((even_runs & _EVEN_BITS) | (missed & ~even_runs & ~_EVEN_BITS)) << 1 | carry


@inline
def _is_below(
    program: Program, node: int, tables: np.ndarray, origin: int, offsets: np.ndarray, factors: Vector
) -> Vector:
    return weighted_areas(tables, origin, offsets, program.weights, node) * factors < item(program.thresholds, node)


@inline
def _as_leaves(places: Vector) -> Vector:
    return convert(reinterpret(places, np.float32), np.float64)


@inline
def _run_stage(
    program: Program, stage: int, tables: np.ndarray, origin: int, offsets: np.ndarray, factors: Vector, sums: Vector
) -> Vector:
    first, end = item(program.stage_starts, stage), item(program.stage_starts, stage + 1)
    steps, places = program.steps, splat(np.int32(0), LANES)
    if program.has_only_haar_stumps:  # the commonest case has a loop of its own, free of the others' branches
        for node in range(first, end):
            goes_left = _is_below(program, node, tables, origin, offsets, factors)
            sums += _as_leaves(select(goes_left, item(steps, 4 * node + 1), item(steps, 4 * node + 2)))
        return sums
    for node in range(first, end):
        if len(program.subsets):
            goes_left = pattern_in_subset(tables, origin, offsets, program.subsets, node)
        else:
            goes_left = _is_below(program, node, tables, origin, offsets, factors)
        outcomes = select(goes_left, item(steps, 4 * node + 1), item(steps, 4 * node + 2))
        places = select(places == item(steps, 4 * node), outcomes, places)
        if item(steps, 4 * node + 3):
            sums, places = sums + _as_leaves(places), splat(np.int32(0), LANES)
    return sums


@inline
def _enqueue(queues: Queues, stage: int, alive: int) -> None:
    while alive:
        lane, slot = lowest_bit(alive), stage * QUEUE_LENGTH + queues.counts[stage]
        queues.origins[slot] = queues.lane_origins[lane]
        queues.normalisers[slot] = queues.lane_normalisers[lane]
        queues.margins[slot] = queues.lane_margins[lane]
        queues.counts[stage] += 1
        alive &= alive - 1


@inline
def _drain(
    program: Program,
    queues: Queues,
    first_stage: int,
    fewest: int,
    tables: np.ndarray,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
) -> None:
    """Pack and advance every queue that holds `fewest` windows or more. Survivors only move to later queues."""
    stages = len(program.stage_thresholds)
    waiting_at = first_stage
    while waiting_at < stages:
        count = min(queues.counts[waiting_at], LANES)
        if count < fewest:
            waiting_at += 1
            continue
        queues.counts[waiting_at] -= count
        first = waiting_at * QUEUE_LENGTH + queues.counts[waiting_at]
        for lane in range(LANES):
            queues.lane_origins[lane] = queues.origins[first + min(lane, count - 1)]
        pack_windows(tables, layout, queues.lane_origins, 0, program.height, packed, packed_layout)
        factors, sums = load(queues.normalisers, first, LANES), load(queues.margins, first, LANES)
        alive, stage = (1 << count) - 1, waiting_at
        while True:
            so_far = sums if program.cumulative else splat(0.0, LANES)
            sums = _run_stage(program, stage, packed, 0, program.packed_offsets, factors, so_far)
            alive &= bits(sums >= item(program.stage_thresholds, stage))
            stage += 1
            # The last few windows of all go on where they are, unless others wait here to join them.
            goes_on_alone = stage < stages and alive != 0 and fewest == 1 and queues.counts[stage] == 0
            if count_bits(alive) < item(program.fewest_alive, stage) and not goes_on_alone:
                break
        store(queues.lane_normalisers, 0, factors)
        store(queues.lane_margins, 0, sums)
        _enqueue(queues, stage, alive)
        # A queue is served as soon as it is full, so that it always has room for another vector.
        waiting_at = stage if stage < stages and queues.counts[stage] >= LANES else first_stage


@kernel
def scan_tables(
    program: Program,
    queues: Queues,
    tables: np.ndarray,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
    offsets: np.ndarray,
    dense_stages: int,
    columns: int,
    rows: int,
    skip_after_miss: bool,
) -> None:
    """Put the windows that pass into the last queue. `offsets` locate the corners of the first `dense_stages`."""
    vectors = (columns + LANES - 1) // LANES
    skip_carry = 0
    for job in range(rows * vectors + 1):
        stage, fewest = 0, 1  # after the last vector, the queues are emptied
        if job < rows * vectors:
            row, column = job // vectors, job % vectors * LANES
            origin = row * layout.stride * layout.row_pitch + column
            alive = (1 << min(LANES, columns - column)) - 1
            factors, sums = splat(np.float32(1), LANES), splat(0.0, LANES)
            if not len(program.subsets):
                factors = normaliser(tables, layout, origin, program.width, program.height, program.flatness)
                alive &= bits(factors > 0)
            skipped, skip_carry = skip_carry if column else 0, 0
            while stage < dense_stages and count_bits(alive) >= item(program.fewest_alive, stage):
                so_far = sums if program.cumulative else splat(0.0, LANES)
                sums = _run_stage(program, stage, tables, origin, offsets, factors, so_far)
                passed = bits(sums >= item(program.stage_thresholds, stage))
                if skip_after_miss and stage == 0:
                    skipped = _after_misses(alive & ~passed, skipped)
                    alive, skip_carry = alive & ~skipped, skipped >> LANES
                alive &= passed
                stage += 1
            if not alive:
                continue
            for lane in range(LANES):
                queues.lane_origins[lane] = origin + lane
            store(queues.lane_normalisers, 0, factors)
            store(queues.lane_margins, 0, sums)
            _enqueue(queues, stage, alive)
            if queues.counts[stage] < LANES:
                continue
            fewest = LANES
        _drain(program, queues, stage, fewest, tables, layout, packed, packed_layout)


@kernel
def score_patches(
    program: Program,
    queues: Queues,
    tables: np.ndarray,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
    origins: np.ndarray,
) -> None:
    """As `scan_tables`, for the windows at `origins`, which fill whole vectors."""
    for first in range(0, len(origins), LANES):
        alive = (1 << LANES) - 1
        if not len(program.subsets):
            group, factors = origins[first : first + LANES], queues.lane_normalisers
            patch_normalisers(tables, layout, group, program.width, program.height, program.flatness, factors)
            alive &= bits(load(factors, 0, LANES) > 0)
        store(queues.lane_origins, 0, load(origins, first, LANES))
        store(queues.lane_margins, 0, splat(0.0, LANES))
        _enqueue(queues, 0, alive)
        _drain(program, queues, 0, LANES if first + LANES < len(origins) else 1, tables, layout, packed, packed_layout)
