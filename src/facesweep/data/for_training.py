"""Choosing the photos to train on and those to calibrate on, so that no photo is both."""

import hashlib
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from facesweep.data.classes import ClassChoice
from facesweep.data.labels import ALL_SPLITS, Folder, LabelledSet, Labels, LabelSource, load_labels, log_skipped
from facesweep.data.photo import Photo, image_size
from facesweep.data.readers.names import TEST, TRAIN, VALIDATION, folded
from facesweep.errors import DataError
from facesweep.io.text import listed

log = logging.getLogger(__name__)


def _path_of(photo: Photo) -> Path | None:
    return Path(photo.source).resolve() if isinstance(photo.source, str | os.PathLike) else None


def _length(photo: Photo) -> object:
    """Quick to find, and the same for copies of an image."""
    if isinstance(photo.source, str | os.PathLike):
        with suppress(OSError):  # it is reported when it is decoded
            return Path(photo.source).stat().st_size
    if isinstance(photo.source, np.ndarray):
        return photo.source.shape
    return len(photo.source) if isinstance(photo.source, bytes) else None


def _content(photo: Photo) -> object:
    source = photo.source
    if isinstance(source, str | os.PathLike):
        with suppress(OSError):
            source = Path(source).read_bytes()
    if isinstance(source, bytes | np.ndarray):
        return hashlib.sha256(source if isinstance(source, bytes) else source.tobytes()).digest()
    return id(source)


def _without_copies(photos: Sequence[Photo], others: Sequence[Photo]) -> list[Photo]:
    lengths = [_length(photo) for photo in photos]
    shared = set(lengths).intersection(map(_length, others))
    contents = {_content(photo) for photo in others if _length(photo) in shared}
    pairs = zip(photos, lengths, strict=True)
    return [photo for photo, length in pairs if length not in shared or _content(photo) not in contents]


def _without_split(labels: Labels, paths: set[Path], split: str) -> Labels | None:
    """None if nothing would be left: small sets often name one folder for every split."""
    photos = [photo for photo in labels.photos if _path_of(photo) not in paths]
    if photos and len(photos) < len(labels.photos):
        log.warning(f"Left {len(labels.photos) - len(photos):,} images out of {labels.name}: they are in {split} too.")
    return replace(labels, photos=photos) if photos else None


def _own_splits(labelled: LabelledSet, split: str | None, wants_validation: bool) -> tuple[Labels, Labels | None]:
    """The split to train on, and any validation split."""
    name = labelled.choose(split, [TRAIN])
    if split is None and name == TEST:
        raise DataError(f"{labelled.path}: it has only a test split. To train on that, add --split test")
    others = [] if name == ALL_SPLITS else [other for other in labelled.splits if other != name]
    training, *rest = map(log_skipped, labelled.read(name, *[VALIDATION] * (wants_validation and VALIDATION in others)))
    validation = rest[0] if rest and rest[0].photos else None
    if TEST in others:
        tested = labelled.image_paths(TEST)
        training = _without_split(training, tested, TEST) or training
        validation = validation and _without_split(validation, tested, TEST)
    if validation is not None:
        apart = _without_split(training, set(filter(None, map(_path_of, validation.photos))), VALIDATION)
        training, validation = (training, None) if apart is None else (apart, validation)
    if name:
        log.info(f"Training on {training.name}" + (f", and calibrating on {validation.name}." if validation else "."))
    return training, validation


def _as_crop(photo: Photo) -> Photo:
    """An image among the positives is one object, unless it has boxes of its own."""
    if len(photo.boxes):
        return photo
    return Photo(photo.source, np.array([[0.0, 0.0, *image_size(photo)]]), is_crop=True)


def _without_empty_classes(labels: Labels) -> Labels:
    """A class that only another split has would get an output that learns nothing."""
    counts = labels.class_counts()
    empty = [name for name in labels.class_names if not counts[name]]
    if not counts or not empty:
        return labels
    log.warning(listed("Left out these classes, which have no objects to learn from:", empty))
    return replace(labels, class_names=tuple(name for name in labels.class_names if counts[name]))


def _with_learned_classes(checked: Labels, learned: Sequence[str]) -> Labels:
    """Held-out labels, with their classes spelt as those that are learned. The others become background."""
    if not learned:
        checked.require_one_class("the labels to train on name no class")
    if len(learned) <= 1 and len(checked.class_names) <= 1:  # one class on each side, under any names
        return checked
    spellings = {folded(name): name for name in learned}
    renamed = {name: name if name in learned else spellings.get(folded(name)) for name in checked.class_names}
    name = checked.name or "held_out"
    if not any(renamed.values()) and any(len(photo.boxes) for photo in checked.photos):
        raise DataError(f"{name}: it has none of the classes that are learned: {', '.join(learned[:30])}")
    if others := [each for each in checked.class_counts() if not renamed.get(each)]:
        log.warning(listed(f"These classes of {name} are not learned, so they count as background:", others))
    photos = [photo.with_classes(renamed) for photo in checked.photos]
    return replace(checked, photos=photos, label="", class_names=tuple(learned))


def training_labels(
    labels: LabelSource | None,
    positives: LabelSource | None = None,
    negatives: LabelSource | None = None,
    held_out: LabelSource | None = None,
    class_name: ClassChoice = None,
    split: str | None = None,
    images: Folder = None,
) -> tuple[Labels, Labels | None]:
    """The labels to train on, and those to calibrate on, which are None if the caller has to set some aside."""
    if labels is None and positives is None:
        raise ValueError("there is nothing to train on: give labels, or positives and negatives")
    main, checked = Labels([]), None
    if isinstance(labels, Labels):
        main = load_labels(labels, class_name, split)
    elif labels is not None:
        main, checked = _own_splits(LabelledSet(labels, class_name, images), split, held_out is None)
    crops = load_labels(positives, class_name, default_splits=[TRAIN]) if positives else Labels([])
    scenes = load_labels(negatives, class_name, default_splits=[TRAIN], is_background=True) if negatives else Labels([])
    photos = [*main.photos, *map(_as_crop, crops.photos), *scenes.photos]
    if held_out is not None:
        checked = load_labels(held_out, class_name, images=images, default_splits=[VALIDATION])
        count, photos = len(photos), _without_copies(photos, checked.photos)
        if not photos:
            raise DataError(
                f"there is nothing left to train on, as every photo is also in {checked.name or 'held_out'}"
            )
        if len(photos) < count:
            log.info(f"Left {count - len(photos):,} images out of training, as they are held out.")
    described = next((part for part in (crops, scenes) if len(part.class_names) > 1), main if main.photos else crops)
    training = _without_empty_classes(replace(described, photos=photos, label=main.label or crops.label))
    return training, checked and _with_learned_classes(checked, training.class_names)
