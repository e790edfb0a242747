"""What a verified model's networks need besides learning: mining, and a true scale for their angles."""

from dataclasses import replace

import numpy as np

from facesweep.boxes import centres_of
from facesweep.data.photo import Photo
from facesweep.imaging.warp import make_transforms
from facesweep.methods.ferns import Ferns
from facesweep.methods.network import Network, standardise
from facesweep.methods.verified import DEGREES_PER_UNIT, examine, propose
from facesweep.scan.pyramid import Octaves, Pyramid
from facesweep.scan.scanning import scan
from facesweep.scan.window import Window
from facesweep.training.networks.crops import Finder
from facesweep.training.sampling.sampler import Sampler, nominal_heights

_TEST_TURN = 20.0


def hard_negative_miner(ferns: Ferns, corrected: bool, network: Network | None) -> Finder:
    """Finds the ferns' proposals, weighted by how much they fool the network.

    A network that will be given `corrected` boxes gets half of them so.
    """
    aspect = ferns.window.aspect

    def find(pyramid: Pyramid, min_size: float) -> tuple[np.ndarray, np.ndarray]:
        boxes = propose(*scan(ferns, pyramid, min_size))
        if network is None:
            return boxes, np.ones(len(boxes))
        predictions = examine(network, pyramid, boxes, aspect)
        if corrected:
            boxes[::2] = predictions[::2, :4]
        # The surest hard negatives are often objects that lack a label, so their weight is capped.
        return boxes, 0.02 + np.exp(np.minimum(predictions[:, 4], -1))

    return find


def with_true_angles(network: Network, window: Window, sampler: Sampler) -> Network:
    """The network with its angle scaled to follow a known turn.

    It learns only from turns that we add to objects whose own tilt is unknown, and so answers with too small an angle.
    """

    def gains(photo: Photo, _: np.random.Generator) -> np.ndarray:
        octaves, steps = (
            Octaves(sampler.pixels(photo)),
            nominal_heights(photo.boxes, window) * network.context / network.side,
        )
        transforms = (make_transforms(centres_of(photo.boxes), steps, turn) for turn in (-_TEST_TURN, _TEST_TURN))
        first, second = (
            network.run(standardise(octaves.patches(rows, network.side, network.side))) for rows in transforms
        )
        return (first[:, 5] - second[:, 5]) * DEGREES_PER_UNIT / (2 * _TEST_TURN)

    gain = np.median(np.concatenate(sampler.map(gains, sampler.photos[::10], np.random.default_rng(0))))
    scales = np.array([1, 1, 1, 1, 1, 1 / gain], np.float32)
    return replace(network, head=network.head * scales, head_biases=network.head_biases * scales)
