"""Mining hard negatives, and the boxes that objects really arrive in, through the cascade as it stands."""

from dataclasses import dataclass

import numpy as np

from facesweep.boxes import areas_of, around, centres_of, nominal_heights, overlaps, shared_areas, sizes_of
from facesweep.data.photo import Photo
from facesweep.methods.evidence import peaks_of
from facesweep.methods.network import refine
from facesweep.methods.network_cascade import LOWEST_WINDOW_MARGIN, NetworkCascade
from facesweep.methods.prediction import ANGLE, BOX, MARGIN
from facesweep.methods.proposals import scan_levels
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.window import Window
from facesweep.training.networks.subjects import BACKGROUND, Annotations, Subjects
from facesweep.training.sampling.photos import some_of
from facesweep.training.sampling.sampler import Sampler

_SQUARES_PER_PROPOSAL = 12  # of the smallest size
_RANDOM_WINDOWS = 4
_RANDOM_WEIGHT = 0.03
_WORTH_A_LOOK = 0.06
_LEAST_OVERLAP = 0.3
_MOST_TILT = 50


def _hardness(margins: np.ndarray) -> np.ndarray:
    # The surest false positives are often objects that lack a label, so the weight is capped.
    return np.exp(0.7 * np.minimum(margins, -0.5))


def _difficulty(margins: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """An object's weight: a few times more where it is missed or its box is wrong. Some cannot be learned at all."""
    return 1.25 - overlap * (0.5 + 0.5 * np.tanh(margins / 2))


@dataclass(frozen=True)
class _PhotoMiner:
    photo: Photo
    number: int
    objects: Subjects
    pyramid: Pyramid
    window: Window
    random: np.random.Generator

    def _subjects(self, boxes: np.ndarray, angles: np.ndarray, weights: np.ndarray, rows: np.ndarray | int) -> Subjects:
        sizes = nominal_heights(sizes_of(boxes), self.window.aspect)[:, None] * (self.window.aspect, 1)
        return Subjects(
            np.full(len(boxes), self.number), centres_of(boxes), sizes, angles, weights, np.full(len(boxes), rows)
        )

    def _is_background(self, boxes: np.ndarray) -> np.ndarray:
        is_ignored = overlaps(boxes, self.photo.ignored).max(1, initial=0) > 0.15
        is_ignored |= shared_areas(boxes, self.photo.ignored).max(1, initial=0) > 0.5 * areas_of(boxes)
        return (overlaps(boxes, self.photo.boxes).max(1, initial=0) < 0.25) & ~is_ignored & (not self.photo.is_crop)

    def _negatives(self, boxes: np.ndarray, angles: np.ndarray, weights: np.ndarray) -> Subjects:
        return self._subjects(boxes, angles, weights, BACKGROUND).take(self._is_background(boxes))

    def random_windows(self, degrees: float) -> Subjects:
        """Of any size, across the borders too, and one in or around an object. Proposals alone are too narrow."""
        size, random = np.array([self.pyramid.width, self.pyramid.height]), self.random
        heights = self.window.object_height * (1.4 * size.min() / self.window.object_height) ** random.random(
            _RANDOM_WINDOWS
        )
        centres = random.random((_RANDOM_WINDOWS, 2)) * size
        if len(self.photo.boxes):
            box = random.choice(self.photo.boxes)
            is_part = sizes_of(box)[1] > 3 * self.window.object_height and random.random() < 0.7
            heights[0] = sizes_of(box)[1] * random.uniform(*((0.3, 0.48) if is_part else (2.2, 3.5)))
            centres[0] = centres_of(box) + sizes_of(box) * random.uniform(-0.4, 0.4, 2)
        boxes = around(centres, heights[:, None] * (self.window.aspect, 1))
        return self._negatives(boxes, np.full(len(boxes), degrees), np.full(len(boxes), _RANDOM_WEIGHT))

    def through(self, model: NetworkCascade, degrees: float) -> list[list[Subjects]]:
        """For each stage, its negatives and its positives."""
        sizes = model.sizes.smallest * self.random.uniform(0.6, 1.2), np.inf
        windows = scan_levels(model.proposer, self.window, self.pyramid, sizes, degrees, LOWEST_WINDOW_MARGIN)
        proposals = peaks_of(windows, model.crowding)
        most = 8 + int(self.pyramid.width * self.pyramid.height / model.sizes.smallest**2 / _SQUARES_PER_PROPOSAL)
        wrong = proposals[self._is_background(proposals[:, BOX])][:most]
        weights = _hardness(wrong[:, MARGIN])

        in_view = np.flatnonzero(np.abs((self.objects.angles - degrees + 180) % 360 - 180) < _MOST_TILT)
        objects, truth = self.objects.take(in_view), self.photo.boxes[in_view]
        overlap = overlaps(truth, proposals[:, BOX])
        best = _difficulty(proposals[:, MARGIN], overlap).min(1, initial=_difficulty(np.zeros(1), np.zeros(1))[0])
        mined = [
            [self._negatives(wrong[:, BOX], wrong[:, ANGLE], weights), objects._replace(weights=objects.weights * best)]
        ]
        owners, matched = np.nonzero((overlap > _LEAST_OVERLAP) & (overlap == overlap.max(0, initial=0)))
        right, objects = proposals[matched], objects.take(owners)
        shares = objects.weights / np.bincount(owners)[owners]
        for network in model.refiners:
            given = wrong, right
            wrong, right = np.split(refine(network, self.pyramid, np.vstack(given), self.window), [len(wrong)])
            # What reaches a stage counts too, even if the stage is not fooled by it today.
            weights = 0.12 * weights + _hardness(wrong[:, MARGIN])
            difficulty = _difficulty(right[:, MARGIN], overlaps(truth[owners], right[:, BOX]).diagonal())
            positives = self._subjects(given[1][:, BOX], given[1][:, ANGLE], shares * difficulty, objects.boxes)
            has_stayed = overlaps(truth[owners], given[1][:, BOX]).diagonal() > _LEAST_OVERLAP
            mined.append([self._negatives(given[0][:, BOX], given[0][:, ANGLE], weights), positives.take(has_stayed)])
            goes_on = self.random.random(len(wrong)) * _WORTH_A_LOOK < weights
            wrong, weights = wrong[goes_on], np.maximum(weights[goes_on], _WORTH_A_LOOK)
        return mined


def mine(
    sampler: Sampler,
    annotations: Annotations,
    window: Window,
    model: NetworkCascade | None,
    stages: int,
    most_photos: int,
    random: np.random.Generator,
) -> list[Subjects]:
    """For each stage, boxes as they would reach it, weighted by how wrong it is about them.

    Each pass sees the photos at another scale and turn. With no model yet, there are only random windows.
    """
    numbers = {photo: number for number, photo in enumerate(sampler.photos)}

    def mine_photo(photo: Photo, random: np.random.Generator) -> list[Subjects]:
        objects = annotations.boxes.take(annotations.first_boxes[numbers[photo]] + np.arange(len(photo.boxes)))
        miner = _PhotoMiner(photo, numbers[photo], objects, Pyramid(sampler.pixels(photo)), window, random)
        degrees = 90 * random.choice(4, p=[0.79, 0.07, 0.07, 0.07]) + random.normal(0, 5)
        # The objects are listed with no weight, to say that this photo is one to learn from.
        windows = Subjects.joined([miner.random_windows(degrees), objects._replace(weights=0 * objects.weights)])
        if model is None:
            return [windows] * stages
        return [Subjects.joined([windows, *parts]) for parts in miner.through(model, degrees)]

    photos = some_of([photo for photo in sampler.photos if len(photo.boxes)], most_photos, random)
    photos += some_of([photo for photo in sampler.photos if not len(photo.boxes)], most_photos // 2, random)
    return [Subjects.joined(parts) for parts in zip(*sampler.map(mine_photo, photos, random), strict=True)]
