"""The kernels that run a cascade of trees over integral images, a vector of windows at a time.

Neighbouring windows go through the first stages together, straight from the tables. When few of them are left, the
survivors wait in their next stage's queue. A full queue is packed, a window to a lane, and goes on in the same way.
"""

from typing import Literal, NamedTuple

import numpy as np

from facesweep.features.lbp import large_cells, pattern_in_subset, small_cells
from facesweep.features.sums import narrow_weighted_areas, normaliser, patch_normalisers, sum_of_pieces, weighted
from facesweep.features.tables import WINDOWS, Layout, Tables, fill_tables, pack_windows
from facesweep.methods.fixed_point import Sums, add_floats, reaching
from facesweep.simd import (
    Vector,
    bits,
    count_bits,
    inline,
    item,
    kernel,
    lane_numbers,
    load,
    lowest_bit,
    reinterpret,
    select,
    splat,
    store,
    subroutine,
)

QUEUE_LENGTH = 2 * WINDOWS
_EVEN_BITS = 0x5555_5555


class Program(NamedTuple):
    """A cascade as the kernels read it."""

    width: int
    height: int
    flatness: float
    cumulative: bool
    has_patterns: Literal[True] | None
    """None is a type of its own, so areas get a kernel in which no pattern's code competes for the registers."""
    fraction_bits: int
    run_starts: np.ndarray
    """For each stage, the first node of each of its runs: stumps, stumps whose gain has a fraction, and the rest.

    Those stumps are narrow. They have loops of their own, free of the others' branches.
    """
    right_sums: np.ndarray
    left_gains: np.ndarray
    """In fixed point: the sum of a stage's stumps' right leaves, and what going left adds."""
    is_narrow: np.ndarray
    """For each node, whether its feature fits sixteen bits as it is. The others' areas are cut into pieces."""
    corner_starts: np.ndarray
    """For each node, where the corners of its three areas start in a list of offsets."""
    narrow_weights: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray
    subsets: np.ndarray
    steps: np.ndarray
    """For each node: its mark, the outcomes left and right, and whether it ends its tree.

    A window's place in a tree is one int32: a node's mark, which is a NaN's bits, or a leaf's float32 units.
    """
    stage_thresholds: np.ndarray
    fewest_alive: np.ndarray
    """For each stage: a vector with fewer live windows than this puts them in the stage's queue."""
    packed_offsets: np.ndarray


class Queues(NamedTuple):
    """The windows that wait for each stage. Those after the last stage's are the hits, and have no limit."""

    counts: np.ndarray
    origins: np.ndarray
    normalisers: np.ndarray
    wholes: np.ndarray
    fractions: np.ndarray
    lane_origins: np.ndarray
    """These hold the vector that is under way. In registers it would crowd out a stage's own numbers."""
    lane_normalisers: np.ndarray
    lane_wholes: np.ndarray
    lane_fractions: np.ndarray


@inline
def _after_misses(missed: int, carry: int) -> int:
    """The windows that follow an evaluated miss, given that those are not evaluated themselves.

    In a run of misses every second one is evaluated, counted from the run's start.
    """
    missed &= ~carry
    run_starts = missed & ~(missed << 1)
    even_runs = missed & ~(missed + (run_starts & _EVEN_BITS))
    return ((even_runs & _EVEN_BITS) | (missed & ~even_runs & ~_EVEN_BITS)) << 1 | carry


class _Source(NamedTuple):
    """Where a vector of windows is read from."""

    table: np.ndarray
    origin: int
    offsets: np.ndarray


@inline
def _narrow_value(program: Program, node: int, source: _Source) -> Vector:
    first = item(program.corner_starts, 3 * node)
    return narrow_weighted_areas(source.table, source.origin, source.offsets, first, program.narrow_weights, node)


@inline
def _narrow_in_subset(program: Program, node: int, source: _Source) -> Vector:
    cells = small_cells(source.table, source.origin, source.offsets, item(program.corner_starts, 3 * node))
    return pattern_in_subset(cells, program.subsets, node)


@inline
def _weighted_pieces(program: Program, node: int, area: int, source: _Source) -> Vector:
    first, end = item(program.corner_starts, 3 * node + area), item(program.corner_starts, 3 * node + area + 1)
    return weighted(sum_of_pieces(source.table, source.origin, source.offsets, first, end), program.weights, node, area)


@inline
def _value(program: Program, node: int, source: _Source) -> Vector:
    """Of any feature, before normalising. A pattern's is −1 if it is in the subset, and otherwise 0."""
    if program.has_patterns is not None:
        if item(program.is_narrow, node):
            return select(_narrow_in_subset(program, node, source), np.float32(-1), np.float32(0))
        first, end = item(program.corner_starts, 3 * node), item(program.corner_starts, 3 * node + 3)
        cells = large_cells(source.table, source.origin, source.offsets, first, end)
        return select(pattern_in_subset(cells, program.subsets, node), np.float32(-1), np.float32(0))
    if item(program.is_narrow, node):
        return _narrow_value(program, node, source)
    value = _weighted_pieces(program, node, 0, source) + _weighted_pieces(program, node, 1, source)
    if item(program.weights, 3 * node + 2) != 0:
        value += _weighted_pieces(program, node, 2, source)
    return value


@inline
def _gains(program: Program, node: int, part: int, goes_left: Vector) -> Vector:
    return select(goes_left, item(program.left_gains, 2 * node + part), np.int32(0))


@inline
def _sum_stage(program: Program, stage: int, source: _Source, factors: Vector) -> Sums:
    first, middle = item(program.run_starts, 3 * stage), item(program.run_starts, 3 * stage + 1)
    rest, end = item(program.run_starts, 3 * stage + 2), item(program.run_starts, 3 * stage + 3)
    wholes = splat(item(program.right_sums, 2 * stage), WINDOWS)
    fractions = splat(item(program.right_sums, 2 * stage + 1), WINDOWS)
    if program.has_patterns is not None:
        for node in range(first, middle):
            wholes += _gains(program, node, 0, _narrow_in_subset(program, node, source))
    else:
        for node in range(first, middle):
            goes_left = _narrow_value(program, node, source) * factors < item(program.thresholds, node)
            wholes += _gains(program, node, 0, goes_left)
        for node in range(middle, rest):
            goes_left = _narrow_value(program, node, source) * factors < item(program.thresholds, node)
            wholes += _gains(program, node, 0, goes_left)
            fractions += _gains(program, node, 1, goes_left)
    sums, steps, places = (wholes, fractions), program.steps, splat(np.int32(0), WINDOWS)
    for node in range(rest, end):
        goes_left = _value(program, node, source) * factors < item(program.thresholds, node)
        outcomes = select(goes_left, item(steps, 4 * node + 1), item(steps, 4 * node + 2))
        places = select(places == item(steps, 4 * node), outcomes, places) if item(steps, 4 * node) else outcomes
        if item(steps, 4 * node + 3):
            sums = add_floats(sums, reinterpret(places, np.float32), program.fraction_bits)
    return sums


@inline
def _run_stage(program: Program, stage: int, source: _Source, queues: Queues) -> int:
    """Update the lanes' sums, and give a bit for each window that passes."""
    wholes, fractions = _sum_stage(program, stage, source, load(queues.lane_normalisers, 0, WINDOWS))
    if program.cumulative and stage:
        wholes += load(queues.lane_wholes, 0, WINDOWS)
        fractions += load(queues.lane_fractions, 0, WINDOWS)
    store(queues.lane_wholes, 0, wholes)
    store(queues.lane_fractions, 0, fractions)
    return reaching((wholes, fractions), program.stage_thresholds, stage, program.fraction_bits)


@inline
def _clear(queues: Queues) -> None:
    """Patterns keep this normaliser, and a cascade with no stages these sums."""
    queues.counts[:] = 0
    queues.lane_normalisers[:], queues.lane_wholes[:], queues.lane_fractions[:] = 1, 0, 0


@inline
def _enqueue(queues: Queues, stage: int, alive: int) -> None:
    slot = stage * QUEUE_LENGTH + queues.counts[stage]
    queues.counts[stage] += count_bits(alive)
    while alive:
        lane = lowest_bit(alive)
        store(queues.origins, slot, load(queues.lane_origins, lane, 1))
        store(queues.normalisers, slot, load(queues.lane_normalisers, lane, 1))
        store(queues.wholes, slot, load(queues.lane_wholes, lane, 1))
        store(queues.fractions, slot, load(queues.lane_fractions, lane, 1))
        alive, slot = alive & alive - 1, slot + 1


@subroutine
def _drain(
    program: Program,
    queues: Queues,
    first_stage: int,
    fewest: int,
    tables: Tables,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
) -> None:
    """Pack and advance every queue that holds `fewest` windows or more. Survivors only move to later queues."""
    stages = len(program.stage_thresholds)
    waiting_at = first_stage
    while waiting_at < stages:
        count = min(queues.counts[waiting_at], WINDOWS)
        if count < fewest:
            waiting_at += 1
            continue
        queues.counts[waiting_at] -= count
        first = waiting_at * QUEUE_LENGTH + queues.counts[waiting_at]
        origins = select(lane_numbers(WINDOWS) < count, load(queues.origins, first, WINDOWS), queues.origins[first])
        store(queues.lane_origins, 0, origins)
        pack_windows(tables.narrow, layout, queues.lane_origins, 0, program.height, packed, packed_layout)
        store(queues.lane_normalisers, 0, load(queues.normalisers, first, WINDOWS))
        store(queues.lane_wholes, 0, load(queues.wholes, first, WINDOWS))
        store(queues.lane_fractions, 0, load(queues.fractions, first, WINDOWS))
        alive, stage = (1 << count) - 1, waiting_at
        while True:
            alive &= _run_stage(program, stage, _Source(packed, 0, program.packed_offsets), queues)
            stage += 1
            # The last few windows of all go on where they are, unless others wait here to join them.
            goes_on_alone = stage < stages and alive != 0 and fewest == 1 and queues.counts[stage] == 0
            if count_bits(alive) < item(program.fewest_alive, stage) and not goes_on_alone:
                break
        _enqueue(queues, stage, alive)
        # A queue is served as soon as it is full, so that it always has room for another vector.
        waiting_at = stage if stage < stages and queues.counts[stage] >= WINDOWS else first_stage


@inline
def _start_windows(
    program: Program, queues: Queues, source: _Source, dense_stages: int, alive: int, skips: int
) -> tuple[int, int]:
    """Take neighbouring windows as far as a queue. Gives its stage, and `skips` for the next vector of the row.

    That is 1 if its first window is to be passed over, 0 if not, and −1 if no window ever is.
    """
    stage, next_skips = 0, min(skips, 0)
    while stage < dense_stages and count_bits(alive) >= item(program.fewest_alive, stage):
        passed = _run_stage(program, stage, source, queues)
        if stage == 0 and skips >= 0:
            skipped = _after_misses(alive & ~passed, skips)
            alive, next_skips = alive & ~skipped, skipped >> WINDOWS
        alive &= passed
        stage += 1
    if alive:
        store(queues.lane_origins, 0, lane_numbers(WINDOWS) + source.origin)
        _enqueue(queues, stage, alive)
    return stage, next_skips


@kernel
def scan_images(
    program: Program,
    queues: Queues,
    tables: Tables,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
    offsets: np.ndarray,
    dense_stages: int,
    pixels: np.ndarray,
    shapes: np.ndarray,
    skip_after_miss: bool,
) -> None:
    """Put the windows that pass into the last queue. `offsets` locate the corners of the first `dense_stages`.

    The images lie end to end in `pixels`. They share the queues, so only the last one ends with part-filled vectors.
    """
    _clear(queues)
    narrow_start = 0
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        fill_tables(pixels, height, width, layout, tables, narrow_start)
        columns = (width - program.width) // layout.stride + 1
        last_y = height - program.height if columns > 0 else -1
        column = y = skips = 0
        while y <= last_y or image == len(shapes) - 1:
            stage, fewest = 0, 1  # after the last vector, the queues are emptied
            if y <= last_y:
                origin, alive = y * layout.row_pitch + column, (1 << min(WINDOWS, columns - column)) - 1
                if program.has_patterns is None:
                    factors = normaliser(tables.wide, layout, origin, program.width, program.height, program.flatness)
                    store(queues.lane_normalisers, 0, factors)
                    alive &= bits(factors > 0)
                skips = (skips if column else 0) if skip_after_miss else -1
                source = _Source(tables.narrow, narrow_start + origin, offsets)
                stage, skips = _start_windows(program, queues, source, dense_stages, alive, skips)
                column, y = (column + WINDOWS, y) if column + WINDOWS < columns else (0, y + layout.stride)
                if item(queues.counts, stage) < WINDOWS:
                    continue
                fewest = WINDOWS
            _drain(program, queues, stage, fewest, tables, layout, packed, packed_layout)
            if fewest == 1:
                return
        pixels, narrow_start = pixels[height * width :], narrow_start + (height + 1) * layout.row_pitch


@kernel
def score_patches(
    program: Program,
    queues: Queues,
    tables: Tables,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
    origins: np.ndarray,
) -> None:
    """As `scan_images`, for the windows at `origins`, which fill whole vectors."""
    _clear(queues)
    for first in range(0, len(origins), WINDOWS):
        group, factors = origins[first : first + WINDOWS], queues.lane_normalisers
        if program.has_patterns is None:
            patch_normalisers(tables.wide, layout, group, program.width, program.height, program.flatness, factors)
        store(queues.lane_origins, 0, load(group, 0, WINDOWS))
        _enqueue(queues, 0, bits(load(factors, 0, WINDOWS) > 0))
        _drain(
            program, queues, 0, WINDOWS if first + WINDOWS < len(origins) else 1, tables, layout, packed, packed_layout
        )
