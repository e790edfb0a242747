"""Bilinear resizing of grey images, bit for bit as OpenCV's INTER_LINEAR_EXACT does it."""

import numpy as np

from facesweep.simd import (
    BYTE_LANES,
    SHORT_LANES,
    Scratch,
    Vector,
    convert,
    gather,
    inline,
    kernel,
    load,
    look_up,
    reinterpret,
    store,
)

_PIECES = BYTE_LANES // 16
_column_plan = Scratch(np.int32)


@inline
def _locate(position: int, step: float, size: int) -> tuple[int, int]:
    """The source pixel before a target pixel, and the weight of the next one in 256ths."""
    exact = min(max((position + 0.5) * step - 0.5, 0.0), size - 1.0)
    before = max(min(int(exact), size - 2), 0)
    return before, int(np.rint((exact - before) * 256))


@inline
def _blend_pairs(pairs: Vector, weight: Vector) -> Vector:
    neighbours = reinterpret(pairs, np.uint16)
    return convert((neighbours & 255) * (256 - weight) + (neighbours >> 8) * weight, np.int32)


@kernel
def _resize(
    source: np.ndarray, step_x: float, step_y: float, left: int, top: int, target: np.ndarray, plan: np.ndarray
) -> None:
    source_height, source_width = source.shape
    height, width = target.shape
    starts, piece_starts, weights, choices = plan[0], plan[1], plan[2], plan[3]
    # Up to a step of 2, eight neighbouring results come from 16 bytes, which one shuffle puts in order.
    shuffles = step_x <= 2 and source_width >= 16
    for x in range(plan.shape[1]):
        starts[x], weights[x] = _locate(left + x, step_x, source_width)
        piece_starts[x // 8] = min(starts[x & ~7], source_width - 16)
        choices[x] = (starts[x] - piece_starts[x // 8]) * 0x101 + 0x100
    for y in range(height):
        row, lower_weight = _locate(top + y, step_y, source_height)
        upper_row, lower_row = row * source_width, min(row + 1, source_height - 1) * source_width
        for x in range(0, width, SHORT_LANES):
            if shuffles:
                choice = reinterpret(convert(load(choices, x, SHORT_LANES), np.uint16), np.uint8)
                upper_pairs = look_up(gather(source, upper_row, piece_starts, x >> 3, _PIECES, 16), choice)
                lower_pairs = look_up(gather(source, lower_row, piece_starts, x >> 3, _PIECES, 16), choice)
            else:
                upper_pairs = gather(source, upper_row, starts, x, SHORT_LANES, 2)
                lower_pairs = gather(source, lower_row, starts, x, SHORT_LANES, 2)
            weight = convert(load(weights, x, SHORT_LANES), np.uint16)
            upper, lower = _blend_pairs(upper_pairs, weight), _blend_pairs(lower_pairs, weight)
            blended = (upper << 8) + (lower - upper) * lower_weight
            store(target, y * width + x, convert((blended + 32768) >> 16, np.uint8))


def resize_into(target: np.ndarray, source: np.ndarray, step_x: float, step_y: float, left: int, top: int) -> None:
    """Fill the padded array `target` with the part of the resized image that starts at (`left`, `top`).

    A step is the number of source pixels to a target pixel. Beyond its edges the source, which is read-only and at
    least 2 pixels wide, repeats its last pixel.
    """
    _resize(source, step_x, step_y, left, top, target, _column_plan(4, (target.shape[1] + 31) & ~31))
