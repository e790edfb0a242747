"""Photos as networks can learn from them: large ones reduced, and crops pasted into backgrounds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from facesweep.boxes import sizes_of
from facesweep.data.photo import Photo, image_size
from facesweep.io.images import read_reduced
from facesweep.threads import map_threads
from facesweep.training.run import Run

_DETAIL = 48
"""The side of a square with as many pixels as a network can use of an object."""
_WORTH_REDUCING = 600_000
_PASTED = 1500, 6000
"""The fewest and the most objects that are pasted."""
_SLOTS = 4
"""Across and down a scene."""
_OBJECT_SHARE = 0.4
_BACKGROUNDS = 600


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


def _reduced(photo: Photo, usual: float, path: Path) -> Photo:
    """Decoding a camera's whole photo in each round would take far longer than learning from it."""
    pixels = math.prod(image_size(photo))
    reduction = min(_spare_detail(photo.boxes).min() if len(photo.boxes) else usual, (pixels / _WORTH_REDUCING) ** 0.5)
    if reduction < 1.5:
        return photo
    picture, scale = _picture(photo, reduction)
    picture.save(path, quality=95, subsampling=0)
    return replace(_moved(photo, scale), source=path)


def _piece(backgrounds: Sequence[Image.Image], size: np.ndarray, random: np.random.Generator) -> Image.Image:
    """Some part of a background, at some scale."""
    picture = backgrounds[int(random.integers(len(backgrounds)))]
    extent = np.minimum(size * np.exp(random.uniform(-0.5, 1)), picture.size)
    corner = random.random(2) * (picture.size - extent)
    return picture.resize(tuple(size), Image.Resampling.BILINEAR, (*corner, *np.minimum(corner + extent, picture.size)))


def _paste(scene: Image.Image, picture: Image.Image, corner: np.ndarray, random: np.random.Generator) -> None:
    """With a soft edge that lies at no fixed place, so that it does not give the box away."""
    pixels, (width, height) = np.asarray(picture), picture.size
    rim = np.rint(0.35 * min(width, height)).astype(int)
    ramps = []
    for side in (height, width):
        places, (before, after) = np.arange(-rim, side + rim) + 0.5, random.uniform(0.1, 1, 2) * rim
        ramps.append(
            (np.minimum(places + before, side + after - places) / (random.uniform(0.3, 0.6) * rim + 1)).clip(0, 1)
        )
    widened = Image.fromarray(np.pad(pixels, [(rim, rim), (rim, rim), (0, 0)], "symmetric"))
    scene.paste(widened, tuple(corner - rim), Image.fromarray((255 * np.outer(*ramps)).astype(np.uint8)))


def _scene(
    crops: Sequence[Photo], backgrounds: Sequence[Image.Image], aspect: float, random: np.random.Generator
) -> Photo:
    """Background is pasted as objects are, so that a seam tells nothing."""
    usual = _DETAIL * np.array([aspect, 1]) / math.sqrt(aspect)
    slot = np.ceil(usual + 0.9 * usual.min()).astype(int)
    scene, pasted = Image.new("RGB", tuple(slot * _SLOTS)), []
    for piece in np.ndindex(_SLOTS + 1, _SLOTS + 1):
        scene.paste(_piece(backgrounds, slot, random), tuple(slot * piece - slot // 2))
    waiting = list(crops)
    for place in random.permutation(list(np.ndindex(_SLOTS, _SLOTS))):
        crop, fit = waiting.pop() if waiting else None, usual * random.uniform(0.7, 1.1)
        if crop is None:
            picture = _piece(backgrounds, np.ceil(fit).astype(int), random)
        else:
            picture, scale = _picture(crop, float((image_size(crop) / fit).max()))
        corner = slot * place + (random.random(2) * np.maximum(slot - picture.size, 0)).astype(int)
        _paste(scene, picture.convert("RGB"), corner, random)
        if crop is not None:
            pasted.append(_moved(crop, scale, corner))
    boxes = np.concatenate([crop.boxes for crop in pasted])
    names = [[""] * len(crop.boxes) if crop.classes is None else crop.classes for crop in pasted]
    return Photo(np.asarray(scene), boxes, classes=np.concatenate(names))


def as_scenes(run: Run) -> list[Photo]:
    """The run's photos, in which every object has surroundings, and no more pixels than a network can use."""
    photos, threads, random = run.sampler.photos, run.sampler.threads, np.random.default_rng(run.seed)
    crops, scenes = [photo for photo in photos if photo.is_crop], [photo for photo in photos if not photo.is_crop]
    usual = float(np.quantile(_spare_detail(np.concatenate([photo.boxes for photo in photos])), 0.1))
    scenes = map_threads(
        lambda number: _reduced(scenes[number], usual, run.folder / f"{number}.jpg"), range(len(scenes)), threads
    )
    if not crops:
        return scenes

    def background(photo: Photo) -> Image.Image:
        picture = _picture(photo, max(1, max(image_size(photo)) / 640))[0].convert("RGB")
        for box in np.vstack([photo.boxes, photo.ignored]) * picture.width / image_size(photo)[0]:
            picture.paste("grey", tuple(box.astype(int)))
        return picture

    backgrounds = map_threads(
        background, [scenes[index] for index in random.permutation(len(scenes))[:_BACKGROUNDS]], threads
    )
    order = np.resize(
        random.permutation(len(crops)), int(np.clip(3 * len(crops), _PASTED[0], max(_PASTED[1], len(crops))))
    )
    groups = np.array_split(order, math.ceil(len(order) / (_OBJECT_SHARE * _SLOTS**2)))

    def compose(job: tuple[np.ndarray, np.random.Generator]) -> Photo:
        return _scene([crops[index] for index in job[0]], backgrounds, run.shape.aspect, job[1])

    return [*scenes, *map_threads(compose, list(zip(groups, random.spawn(len(groups)), strict=True)), threads)]
