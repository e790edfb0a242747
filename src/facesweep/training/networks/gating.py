"""Fitting the proposal network's gate, by least squares on its own margins."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from facesweep.data.photo import Photo
from facesweep.features.contrast import compute_contrast
from facesweep.imaging.warp import make_transforms
from facesweep.methods.convolution import CompiledNetwork, Gate
from facesweep.methods.network_cascade import NetworkCascade
from facesweep.methods.prediction import CELL, MARGIN
from facesweep.scan.pyramid import Pyramid
from facesweep.training.sampling.sampler import Sampler

_PATCHES = 600
_CELLS = 12
_RIDGE = 10.0


def with_gate(model: NetworkCascade, sampler: Sampler, lenience: float, seed: int) -> NetworkCascade:
    """The model with a gate that is fitted on patches of the levels that it scans."""
    proposer, window, random = model.proposer, model.window, np.random.default_rng(seed)
    field = proposer.layers[-1].weights.shape[:3]
    identity = np.eye(field[2], dtype=np.float32)
    trunk = CompiledNetwork(proposer.layers[:-1], identity, 0 * identity[0], 1)

    def look(photo: Photo, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        pyramid, side = Pyramid(sampler.pixels(photo)), _CELLS * CELL
        step = model.sizes.smallest / window.object_height * 2 ** (0.5 + random.exponential(0.7, 1))
        transforms = make_transforms(random.random((1, 2)) * (pyramid.width, pyramid.height), step)
        transforms[:, 2:4] *= window.squeeze
        channels = compute_contrast(pyramid.colour.patches(transforms, side, side))
        inputs = np.pad(trunk(channels)[0].astype(np.uint8).reshape(_CELLS, _CELLS, -1), [(1, 1), (1, 1), (0, 0)])
        margins = proposer.compiled(channels)[0][:, MARGIN].copy()
        return sliding_window_view(inputs, field).reshape(_CELLS**2, -1), margins

    photos = [sampler.photos[index] for index in np.resize(random.permutation(len(sampler.photos)), _PATCHES).tolist()]
    fields, margins = map(np.concatenate, zip(*sampler.map(look, photos, random), strict=True))
    with threadpool_limits(1):
        centred = fields - fields.mean(0)
        weights = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(centred.shape[1]), centred.T @ margins)
        scale = max(float(np.abs(weights).max()), 1e-12) / Gate.largest_weight(field)
        integers = np.rint(weights / scale).astype(np.int16)
        errors = margins - scale * (fields @ integers.astype(float))
    gate = Gate(integers.reshape(field), scale, float(errors.mean() + lenience * errors.std()))
    return replace(model, proposer=replace(proposer, gate=gate))
