"""Photos as networks can learn from them: large ones reduced, and crops pasted into backgrounds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from facesweep.boxes import sizes_of
from facesweep.data.photo import Photo, classes_of, image_size
from facesweep.io.images import read_reduced
from facesweep.io.writing import Output
from facesweep.threads import map_threads
from facesweep.training.run import Run
from facesweep.training.sampling.photos import some_of

_DETAIL = 48
"""The side of a square with as many pixels as a network can use of an object."""
_WORTH_REDUCING = 600_000
_FEWEST_PASTED = 1500
_SLOTS = 4
"""Across and down a scene."""
_OBJECT_SHARE = 0.4
_BACKGROUNDS, _BACKGROUND_SIDE = 600, 640


def _spare_detail(boxes: np.ndarray) -> np.ndarray:
    return np.sqrt(sizes_of(boxes).prod(1)) / _DETAIL


def _moved(photo: Photo, scale: np.ndarray, corner: np.ndarray | float = 0.0) -> Photo:
    """Its labels, scaled across and down and then shifted."""
    boxes, ignored = ((each.reshape(-1, 2, 2) * scale + corner).reshape(-1, 4) for each in (photo.boxes, photo.ignored))
    landmarks = None if photo.landmarks is None else photo.landmarks * scale + corner
    return replace(photo, boxes=boxes, ignored=ignored, landmarks=landmarks)


def _picture(photo: Photo, reduction: float) -> tuple[Image.Image, np.ndarray]:
    """The photo that many times smaller, and its exact scale."""
    pixels, size = read_reduced(photo.source, lambda *_: reduction)
    width, height = (max(round(side / reduction), 1) for side in size)
    return Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR), np.divide((width, height), size)


def _saved(picture: Image.Image, path: Path) -> Path:
    """On disk, so that memory does not grow with the data."""
    with Output(path, overwrite=True).draft() as draft:
        picture.save(draft, "JPEG", quality=95, subsampling=0)
    return path


def _reduced(photo: Photo, usual: float, path: Path) -> Photo:
    """Decoding a camera's whole photo in each round would take far longer than learning from it."""
    pixels = math.prod(image_size(photo))
    reduction = min(_spare_detail(photo.boxes).min() if len(photo.boxes) else usual, (pixels / _WORTH_REDUCING) ** 0.5)
    if reduction < 1.5:
        return photo
    picture, scale = _picture(photo, reduction)
    return replace(_moved(photo, scale), source=_saved(picture, path))


def _piece(backgrounds: Sequence[Image.Image], size: np.ndarray, random: np.random.Generator) -> Image.Image:
    """Some part of a background, at some scale."""
    picture = backgrounds[int(random.integers(len(backgrounds)))]
    extent = np.minimum(size * np.exp(random.uniform(-0.5, 1)), picture.size)
    corner = random.random(2) * (picture.size - extent)
    return picture.resize(tuple(size), Image.Resampling.BILINEAR, (*corner, *np.minimum(corner + extent, picture.size)))


def _ramp(side: int, rim: int, random: np.random.Generator) -> np.ndarray:
    """Opacity along a side and its rims."""
    places, (before, after) = np.arange(-rim, side + rim) + 0.5, random.uniform(0.1, 1, 2) * rim
    return (np.minimum(places + before, side + after - places) / (random.uniform(0.3, 0.6) * rim + 1)).clip(0, 1)


def _paste(scene: Image.Image, picture: Image.Image, corner: np.ndarray, random: np.random.Generator) -> None:
    """With a soft edge that lies at no fixed place, so that it does not give the box away."""
    rim = round(0.35 * min(picture.size))
    opacity = np.outer(_ramp(picture.height, rim, random), _ramp(picture.width, rim, random))
    widened = np.pad(np.asarray(picture.convert("RGB")), [(rim, rim), (rim, rim), (0, 0)], "symmetric")
    scene.paste(Image.fromarray(widened), tuple(corner - rim), Image.fromarray((255 * opacity).astype(np.uint8)))


def _scene(
    crops: Sequence[Photo], backgrounds: Sequence[Image.Image], usual_size: np.ndarray, random: np.random.Generator
) -> tuple[Image.Image, list[Photo]]:
    """A picture, and each crop's labels in it. Background is pasted as objects are, so that a seam tells nothing."""
    slot = np.ceil(usual_size + 0.9 * usual_size.min()).astype(int)
    scene, pasted = Image.new("RGB", tuple(slot * _SLOTS)), []
    for piece in np.ndindex(_SLOTS + 1, _SLOTS + 1):
        scene.paste(_piece(backgrounds, slot, random), tuple(slot * piece - slot // 2))
    for place, crop in zip_longest(random.permutation(list(np.ndindex(_SLOTS, _SLOTS))), crops):
        size = usual_size * random.uniform(0.7, 1.1)
        if crop is None:
            picture = _piece(backgrounds, np.ceil(size).astype(int), random)
        else:
            picture, scale = _picture(crop, float((image_size(crop) / size).max()))
        corner = slot * place + (random.random(2) * np.maximum(slot - picture.size, 0)).astype(int)
        _paste(scene, picture, corner, random)
        if crop is not None:
            pasted.append(_moved(crop, scale, corner))
    return scene, pasted


def _background(photo: Photo) -> Image.Image:
    picture, scale = _picture(photo, max(1, max(image_size(photo)) / _BACKGROUND_SIDE))
    picture, labels = picture.convert("RGB"), _moved(photo, scale)
    for box in np.vstack([labels.boxes, labels.ignored]).astype(int).tolist():
        picture.paste("grey", tuple(box))
    return picture


def _pasted(crops: Sequence[Photo], scenes: Sequence[Photo], run: Run) -> list[Photo]:
    random, threads, aspect = np.random.default_rng(run.seed), run.sampler.threads, run.shape.aspect
    backgrounds = map_threads(_background, some_of(scenes, _BACKGROUNDS, random), threads)
    # Enlarged objects would stand out by their blur.
    side = np.clip(np.median([math.prod(image_size(crop)) for crop in crops]) ** 0.5, _DETAIL / 2, _DETAIL)
    order = np.resize(random.permutation(len(crops)), max(len(crops), _FEWEST_PASTED))
    groups = np.array_split(order, math.ceil(len(order) / (_OBJECT_SHARE * _SLOTS**2)))

    def compose(number: int) -> Photo:
        chosen, random = [crops[index] for index in groups[number].tolist()], np.random.default_rng([run.seed, number])
        scene, parts = _scene(chosen, backgrounds, side * np.array([aspect, 1]) / math.sqrt(aspect), random)
        unmarked = np.full((1, len(run.naming.landmarks), 2), np.nan)
        points = [unmarked.repeat(len(part.boxes), 0) if part.landmarks is None else part.landmarks for part in parts]
        return Photo(
            _saved(scene, run.folder / f"pasted-{number}.jpg"),
            np.concatenate([part.boxes for part in parts]),
            landmarks=np.concatenate(points),
            classes=classes_of(parts),
        )

    return map_threads(compose, range(len(groups)), threads)


def as_scenes(run: Run) -> list[Photo]:
    """The run's photos, in which every object has surroundings, and no more pixels than a network can use."""
    photos = run.sampler.photos
    crops, scenes = [photo for photo in photos if photo.is_crop], [photo for photo in photos if not photo.is_crop]
    usual = float(np.quantile(_spare_detail(np.concatenate([photo.boxes for photo in photos])), 0.1))

    def reduce(number: int) -> Photo:
        return _reduced(scenes[number], usual, run.folder / f"reduced-{number}.jpg")

    scenes = map_threads(reduce, range(len(scenes)), run.sampler.threads)
    return [*scenes, *_pasted(crops, scenes, run)] if crops else scenes
