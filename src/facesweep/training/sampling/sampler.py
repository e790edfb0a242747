"""Drawing training windows from photos: objects as a scan will meet them, and hard negatives."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facesweep.boxes import areas_of, centres_of, overlaps, shared_areas, sizes_of
from facesweep.data.photo import Photo
from facesweep.imaging.warp import as_channels, make_transforms
from facesweep.methods.base import WindowModel
from facesweep.scan.pyramid import Octaves, plan_tiles, with_surroundings
from facesweep.scan.scanning import hit_boxes
from facesweep.scan.suppression import suppress_non_maxima
from facesweep.scan.window import Window
from facesweep.threads import map_threads, spans, usable_cores
from facesweep.training.sampling.augmentation import Augmentation, varied
from facesweep.training.sampling.collage import with_collages
from facesweep.training.sampling.photos import PixelCache

_PHOTOS_AT_ONCE = 64
_MOST_PHOTOS_A_DRAW = 15_000


def nominal_heights(boxes: np.ndarray, window: Window) -> np.ndarray:
    """The height at which the window's object best stands for each box, whose shape may differ from it."""
    widths, heights = sizes_of(boxes).T
    return heights**0.75 * (widths / window.aspect) ** 0.25


def is_background(boxes: np.ndarray, photo: Photo, most_overlap: float = 0.25) -> np.ndarray:
    """Whether each box is clear of the photo's objects and lies mostly outside its ignored regions."""
    labelled = np.concatenate([photo.boxes, photo.ignored])
    inside_ignored = shared_areas(boxes, photo.ignored).max(1, initial=0) > 0.5 * areas_of(boxes)
    return (overlaps(boxes, labelled).max(1, initial=0) < most_overlap) & ~inside_ignored


def jittered_transforms(
    boxes: np.ndarray, window: Window, augmentation: Augmentation, random: np.random.Generator
) -> np.ndarray:
    """A transform for each box, as far from its place and size as the nearest scanned window may be."""
    count = len(boxes)
    steps = (
        nominal_heights(boxes, window) / window.object_height * window.scale_step ** random.uniform(-0.5, 0.5, count)
    )
    centres = centres_of(boxes) + random.uniform(-0.5, 0.5, (count, 2)) * window.stride * steps[:, None]
    transforms = make_transforms(centres, steps, random.normal(0, augmentation.tilt, count))
    sides = random.choice([-1, 1], count) if augmentation.mirror else 1
    transforms[:, 2:4] *= (sides * np.exp(random.normal(0, augmentation.stretch, count)))[:, None]
    return transforms


@dataclass
class Sampler:
    photos: Sequence[Photo]
    augmentation: Augmentation = field(default_factory=Augmentation)
    threads: int = field(default_factory=usable_cores)
    pixels: PixelCache = field(default_factory=PixelCache)

    def map[Result](
        self,
        function: Callable[[Photo, np.random.Generator], Result],
        photos: Sequence[Photo],
        random: np.random.Generator,
    ) -> list[Result]:
        """Each photo gets a generator of its own, so the results do not depend on the number of threads."""
        jobs = list(zip(photos, random.spawn(len(photos)), strict=True))
        return map_threads(lambda job: function(*job), jobs, self.threads)

    def objects(self, window: Window, count: int, random: np.random.Generator) -> np.ndarray:
        """About `count` grey patches of objects, drawn evenly and freshly varied."""
        photos = [photo for photo in self.photos if len(photo.boxes)]
        if len(photos) > _MOST_PHOTOS_A_DRAW:
            photos = [photos[index] for index in random.permutation(len(photos))[:_MOST_PHOTOS_A_DRAW]]
        each = count / sum(len(photo.boxes) for photo in photos)

        def cut(photo: Photo, random: np.random.Generator) -> np.ndarray:
            pixels, shift = with_surroundings(self.pixels(photo)) if photo.is_crop else (self.pixels(photo), 0)
            copies = (each + random.random(len(photo.boxes))).astype(int)
            transforms = jittered_transforms(photo.boxes.repeat(copies, 0) + shift, window, self.augmentation, random)
            patches = np.empty((len(transforms), window.height, window.width), np.uint8)
            lightings = min(math.ceil(each / 8), 8, len(transforms))
            for first in range(lightings):
                octaves = Octaves(varied(pixels, self.augmentation, random))
                warped = octaves.patches(transforms[first::lightings], window.width, window.height)
                patches[first::lightings] = as_channels(warped)[..., 0]
            return patches

        return np.concatenate(self.map(cut, photos, random))

    def _hard_negatives_in(
        self, model: WindowModel, photo: Photo, most: int, hardest: bool, random: np.random.Generator
    ) -> np.ndarray:
        window = model.window
        mirror = self.augmentation.mirror and random.random() < 0.5
        octaves = Octaves(varied(self.pixels(photo)[:, :: -1 if mirror else 1], self.augmentation, random))
        height, width = octaves.image.shape
        # Enlarged photos show the parts of large objects, and a random scale makes every pass see new windows.
        min_size = min(window.object_height, height, width / window.aspect) * random.uniform(0.7, 1.05)
        patches, ranks = [np.empty((0, window.height, window.width), np.uint8)], [np.empty(0)]
        for tile in plan_tiles(width, height, window, min_size):
            pixels = octaves.tile(tile)
            hits = model.scan(pixels)
            if not len(hits):
                continue
            share = max(most * tile.width * tile.height // (width * height), most // 4, 1)
            if hardest:
                hits = hits[np.argsort(-hits[:, 2], kind="stable")[: 50 * share]]
                hits = hits[
                    suppress_non_maxima(hit_boxes(window, [tile], [hits]), hits[:, 2], 0.6, 1.0)[2]
                ]  # only the peaks
            elif len(hits) > share:
                hits = hits[random.choice(len(hits), share, replace=False)]
            boxes = hit_boxes(window, [tile], [hits])
            if mirror:
                boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
            hits = hits[is_background(boxes, photo)][:most]
            xs, ys = hits[:, :2].astype(int).T
            patches.append(sliding_window_view(pixels, (window.height, window.width))[ys, xs])
            ranks.append(-hits[:, 2] if hardest else random.random(len(hits)))
        return np.concatenate(patches)[np.argsort(np.concatenate(ranks), kind="stable")[:most]]

    def hard_negatives(
        self,
        model: WindowModel,
        count: int,
        passes: float,
        random: np.random.Generator,
        deadline: float = math.inf,
        hardest: bool = False,
    ) -> np.ndarray:
        """Up to `count` grey patches of background that pass the model's real scan, in `passes` over the photos.

        Each photo gives a random few of its own, or its `hardest`.
        """
        # Where all objects come as crops, those are the only place to learn that a part is not the whole.
        has_scenes = any(len(photo.boxes) and not photo.is_crop for photo in self.photos)
        photos = [photo for photo in self.photos if not (photo.is_crop and has_scenes)]
        order = np.concatenate([random.permutation(len(photos)) for _ in range(math.ceil(passes))])
        scenes = (
            scene
            for span in spans(math.ceil(passes * len(photos)), len(photos))
            for scene in with_collages((photos[index] for index in order[span]), self.pixels)
        )
        each_pass = sum(1 for _ in with_collages(photos, self.pixels))
        most = math.ceil(count / min(each_pass * passes / 2, 6 * each_pass, 1000))
        mined: list[np.ndarray] = []
        for batch in itertools.batched(scenes, _PHOTOS_AT_ONCE, strict=False):
            mined += self.map(
                lambda photo, random: self._hard_negatives_in(model, photo, most, hardest, random), batch, random
            )
            if sum(map(len, mined)) >= count or time.monotonic() > deadline:
                break
        return np.concatenate(mined)[:count]
