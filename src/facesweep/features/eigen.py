"""Eigenfaces, and projecting every window of an image onto them."""

from typing import NamedTuple

import numpy as np

from facesweep.simd import SHORT_LANES, Scratch, item, kernel, load, splat, store

_MID_GREY = 128  # taken off the pixels, so that float32 sums keep their precision
_planes, _sums = Scratch(np.float32), Scratch(np.float32)


def equalised(patches: np.ndarray) -> np.ndarray:
    """Each uint8 patch with its histogram made flat: a pixel becomes its mid-rank, from 0 to 255."""
    rows = patches.reshape(len(patches), patches[:1].size)
    slots = rows + 256 * np.arange(len(rows))[:, None]
    counts = np.bincount(slots.reshape(-1), minlength=256 * len(rows)).reshape(-1, 256)
    ranks = (np.cumsum(counts, 1) - counts / 2) * (255 / max(rows.shape[1], 1))
    return ranks.astype(np.float32).reshape(-1)[slots].reshape(patches.shape)


def standardised(patches: np.ndarray) -> np.ndarray:
    """Each patch with a mean of 0 and a variance of 1."""
    centred = patches.astype(np.float32) - patches.mean((1, 2), np.float32, keepdims=True)
    return centred / np.maximum(centred.std((1, 2), keepdims=True), 1e-3)


def eigenfaces(patches: np.ndarray, count: int) -> np.ndarray:
    """The first right singular vectors of the patches as they are, with no mean face taken off.

    Each is signed to agree with the mean patch, so the first one of ordinary pixels has a positive sum.
    """
    rows = patches.reshape(len(patches), -1).astype(np.float32)
    vectors = np.linalg.svd(rows if len(rows) < rows.shape[1] else rows.T @ rows, full_matrices=False)[2][:count]
    return (
        (vectors * np.where(vectors @ rows.mean(0) < 0, -1, 1)[:, None])
        .astype(np.float32)
        .reshape(-1, *patches.shape[1:])
    )


class Projections(NamedTuple):
    """A column for each window."""

    dots: np.ndarray
    """With each basis image."""
    means: np.ndarray
    deviations: np.ndarray


@kernel
def _project(planes: np.ndarray, offsets: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """`weights` is (groups, pixels, 4). The last row of `sums` gets the sums of squares."""
    groups, pixels, _ = weights.shape
    pitch = sums.shape[1]
    for origin in range(0, pitch, SHORT_LANES):
        for group in range(groups):
            a = b = c = d = splat(np.float32(0), SHORT_LANES)
            for pixel in range(pixels):
                values, first = load(planes, origin + item(offsets, pixel), SHORT_LANES), 4 * (group * pixels + pixel)
                a, b = a + values * item(weights, first), b + values * item(weights, first + 1)
                c = c + values * item(weights, first + 2)
                d = d + values * (splat(item(weights, first + 3), SHORT_LANES) if group < groups - 1 else values)
            store(sums, 4 * group * pitch + origin, a)
            store(sums, (4 * group + 1) * pitch + origin, b)
            store(sums, (4 * group + 2) * pitch + origin, c)
            store(sums, (4 * group + 3) * pitch + origin, d)


class Projector:
    def __init__(self, basis: np.ndarray) -> None:
        self._count, self._height, self._width = basis.shape
        self._basis = basis.reshape(len(basis), -1)
        # Unused rows fill the groups of four; the last two rows give the mean and the mean square.
        rows = np.zeros((self._count + 2 + -(self._count + 2) % 4, self._basis.shape[1]), np.float32)
        rows[: self._count], rows[-2] = self._basis, 1
        self._weights = np.ascontiguousarray(rows.reshape(-1, 4, rows.shape[1]).swapaxes(1, 2))

    def _finish(self, dots: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> Projections:
        means = sums / self._basis.shape[1]
        dots += _MID_GREY * self._basis.sum(1, keepdims=True)
        return Projections(dots, means + _MID_GREY, np.sqrt(np.maximum(squares / self._basis.shape[1] - means**2, 0)))

    def of_patches(self, patches: np.ndarray) -> Projections:
        rows = patches.reshape(len(patches), self._basis.shape[1]).astype(np.float32) - _MID_GREY
        return self._finish(self._basis @ rows.T, rows.sum(1), np.einsum("np,np->n", rows, rows))

    def of_windows(self, pixels: np.ndarray, stride: int) -> tuple[Projections, np.ndarray, np.ndarray]:
        """The projections, and each column's x and y. Columns whose x is negative are not windows."""
        height, width = pixels.shape
        # Each phase of the stride is a plane, read as one long row, so that neighbouring windows share a load.
        planes = _planes(stride, stride, -(-height // stride), -(-width // stride))
        planes.fill(0)
        for y, x in np.ndindex(stride, stride):
            phase = pixels[y::stride, x::stride]
            np.subtract(phase, np.float32(_MID_GREY), out=planes[y, x, : len(phase), : phase.shape[1]])
        ys, xs = np.indices((self._height, self._width)).reshape(2, -1)
        offsets = np.ravel_multi_index((ys % stride, xs % stride, ys // stride, xs // stride), planes.shape)
        count = (height - self._height) // stride * planes.shape[3] + (width - self._width) // stride + 1
        sums = _sums(4 * len(self._weights), count + -count % SHORT_LANES)
        _project(planes, offsets, self._weights, sums)
        ys, xs = (stride * place for place in np.divmod(np.arange(count), planes.shape[3]))
        projections = self._finish(sums[: self._count, :count], sums[-2, :count], sums[-1, :count])
        return projections, np.where(xs <= width - self._width, xs, -1), ys
