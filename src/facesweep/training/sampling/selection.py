"""Choosing the objects that a weak method can learn."""

from collections.abc import Sequence

import numpy as np

from facesweep.boxes import centres_of, sizes_of
from facesweep.data.photo import Photo
from facesweep.imaging.warp import as_channels, make_transforms
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.scan.pyramid import Octaves
from facesweep.training.sampling.sampler import Sampler, nominal_heights


def most_typical(photos: Sequence[Photo], ranker: WindowModel, share: float, sampler: Sampler) -> list[Photo]:
    """The photos with only the share of their objects that `ranker` scores best. The others become ignored regions."""
    window = ranker.window

    def margins_in(photo: Photo, _: np.random.Generator) -> np.ndarray:
        transforms = make_transforms(
            centres_of(photo.boxes), nominal_heights(photo.boxes, window) / window.object_height
        )
        patches = as_channels(Octaves(sampler.pixels(photo)).patches(transforms, window.width, window.height))[..., 0]
        return np.maximum(ranker.margins(patches) + ranker.margins(patches[:, :, ::-1]), LOWEST_MARGIN)

    ranked = sampler.map(margins_in, photos, np.random.default_rng(0))
    lowest = np.quantile(np.concatenate(ranked), 1 - share)
    return [photo.keeping(margins >= lowest) for photo, margins in zip(photos, ranked, strict=True)]


def large_enough(photos: Sequence[Photo], height: float) -> list[Photo]:
    """The photos without the objects that are lower than `height`, though never without more than half of them."""
    heights = [sizes_of(photo.boxes)[:, 1] for photo in photos]
    lowest = min(height, np.median(np.concatenate(heights)))
    return [photo.keeping(each >= lowest) for photo, each in zip(photos, heights, strict=True)]
