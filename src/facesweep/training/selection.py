"""Choosing the objects that a weak method can learn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facesweep.boxes import centres_of
from facesweep.imaging.warp import as_channels, make_frames
from facesweep.methods.base import LOWEST_MARGIN, Model
from facesweep.photo import Photo
from facesweep.pyramid import Octaves
from facesweep.training.sampling import Sampler, nominal_heights


def most_typical(photos: Sequence[Photo], judge: Model, share: float, sampler: Sampler) -> list[Photo]:
    """The photos with only the share of their objects that `judge` scores best. The others become ignored regions."""
    window = judge.window

    def margins(photo: Photo, _: np.random.Generator) -> np.ndarray:
        frames = make_frames(centres_of(photo.boxes), nominal_heights(photo.boxes, window) / window.object_height)
        patches = as_channels(Octaves(sampler.pixels(photo)).patches(frames, window.width, window.height))[..., 0]
        return np.maximum(judge.margins(patches) + judge.margins(patches[:, :, ::-1]), LOWEST_MARGIN)

    judged = sampler.map(margins, photos, np.random.default_rng(0))
    lowest = np.quantile(np.concatenate(judged), 1 - share)
    return [
        replace(photo, boxes=photo.boxes[m >= lowest], ignored=np.vstack([photo.ignored, photo.boxes[m < lowest]]))
        for photo, m in zip(photos, judged, strict=True)
    ]
