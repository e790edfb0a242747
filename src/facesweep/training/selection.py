"""Choosing the objects that a weak method can learn."""

from collections.abc import Sequence

import numpy as np

from facesweep.boxes import centres_of, sizes_of
from facesweep.imaging.warp import as_channels, make_frames
from facesweep.methods.base import LOWEST_MARGIN, Model
from facesweep.photo import Photo
from facesweep.pyramid import Octaves
from facesweep.training.sampling import Sampler, nominal_heights


def most_typical(photos: Sequence[Photo], judge: Model, share: float, sampler: Sampler) -> list[Photo]:
    """The photos with only the share of their objects that `judge` scores best. The others become ignored regions."""
    window = judge.window

    def judgement(photo: Photo, _: np.random.Generator) -> np.ndarray:
        frames = make_frames(centres_of(photo.boxes), nominal_heights(photo.boxes, window) / window.object_height)
        patches = as_channels(Octaves(sampler.pixels(photo)).patches(frames, window.width, window.height))[..., 0]
        return np.maximum(judge.margins(patches) + judge.margins(patches[:, :, ::-1]), LOWEST_MARGIN)

    judged = sampler.map(judgement, photos, np.random.default_rng(0))
    lowest = np.quantile(np.concatenate(judged), 1 - share)
    return [photo.keeping(margins >= lowest) for photo, margins in zip(photos, judged, strict=True)]


def large_enough(photos: Sequence[Photo], height: float) -> list[Photo]:
    """The photos without the objects that are lower than `height`, though never without more than half of them."""
    heights = [sizes_of(photo.boxes)[:, 1] for photo in photos]
    lowest = min(height, np.median(np.concatenate(heights)))
    return [photo.keeping(each >= lowest) for photo, each in zip(photos, heights, strict=True)]
