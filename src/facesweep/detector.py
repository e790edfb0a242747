"""The detector: a model, and the pipeline from an image to `Detections`."""

import itertools
import os
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from facesweep.boxes import clipped
from facesweep.detections import Detections
from facesweep.errors import ImageError
from facesweep.io.images import MOST_PIXELS, ImageSource, name_of, read_pixels, read_reduced
from facesweep.methods.base import LOWEST_MARGIN, Model, Objects
from facesweep.models.catalogue import DEFAULT_MODEL, locate_model
from facesweep.models.model_file import read_model, write_model
from facesweep.options import DEFAULT_MIN_SIZE, DEFAULT_THRESHOLD, Options, thread_count
from facesweep.scan.pyramid import Pyramid, with_surroundings
from facesweep.scan.rotations import find_turned
from facesweep.scan.scanning import find_objects

_MOST_SCANNED = 4 * MOST_PIXELS


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds one kind of object. It never changes, so threads may share it, and it pickles."""

    model: Model
    name: str = "model"

    def detect(
        self,
        image: ImageSource,
        *,
        min_size: float = DEFAULT_MIN_SIZE,
        max_size: float | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        threads: int | None = None,
        rotations: bool = False,
        bgr: bool = False,
    ) -> Detections:
        """Find the objects in a path, an encoded image's bytes, a Pillow image or an array.

        `min_size` and `max_size` are the object heights, in pixels, that the scan covers; they do not filter its
        output. Scores below `threshold` are dropped. `threads` defaults to every core, and never changes the result.
        `rotations` finds objects at any roll angle. `bgr` says that an array's channels are in OpenCV's order.
        """
        options = Options(min_size=min_size, max_size=max_size, threshold=threshold, rotations=rotations, bgr=bgr)
        return self.run(image, options, thread_count(threads))

    def run(self, image: ImageSource, options: Options, threads: int = 1) -> Detections:
        """`detect`, with its settings in one object."""
        object_height = self.model.window.object_height
        pixels, size = read_reduced(image, options.min_size / max(DEFAULT_MIN_SIZE, object_height))
        if size[0] * size[1] * (object_height / options.min_size) ** 2 > _MOST_SCANNED:
            raise ImageError(
                f"{name_of(image)}: a minimum size of {options.min_size:g} would enlarge it beyond the limit of "
                f"{_MOST_SCANNED // 10**6} megapixels"
            )
        pyramid = Pyramid(pixels, options.bgr and isinstance(image, np.ndarray), threads, self.model.mean_grey)
        reduction = size[1] / pyramid.height
        if reduction != 1:
            options = replace(options, min_size=options.min_size / reduction, max_size=options.largest / reduction)
        if options.rotations:
            found = find_turned(self.model, pyramid, options)
        else:
            found = find_objects(self.model, pyramid, options.min_size, options.largest)
        if size != (pyramid.width, pyramid.height):
            found = found._replace(boxes=found.boxes * np.tile((size[0] / pyramid.width, reduction), 2))
        return self.report(found, size, options)

    def report(self, found: Objects, size: tuple[int, int], options: Options) -> Detections:
        """Calibrate, clip, filter and sort what the model found."""
        boxes, scores = clipped(found.boxes, *size), self.model.calibration.scores(found.margins)
        kept = np.flatnonzero((scores >= options.threshold) & (boxes[:, 2:] > boxes[:, :2]).all(1))
        kept = kept[np.argsort(-scores[kept], kind="stable")]
        return Detections(boxes[kept], scores[kept], size, found.angles[kept] if options.rotations else None)

    def classify(self, crops: Iterable[ImageSource], *, bgr: bool = False) -> np.ndarray:
        """For each crop, a score from 0 to 1 that it shows the object, filling the crop's height. 0.5 divides them."""
        source, margins = iter(crops), [np.empty(0)]
        while batch := [self._framed(crop, bgr) for crop in itertools.islice(source, 256)]:
            margins.append(self.model.crop_margins(batch))
        calibration = replace(self.model.calibration, midpoint=self.model.calibration.crop_midpoint)
        return calibration.scores(np.maximum(np.concatenate(margins), LOWEST_MARGIN))

    def _framed(self, crop: ImageSource, bgr: bool) -> tuple[Pyramid, np.ndarray]:
        pixels = read_pixels(crop)
        pixels = pixels[:: 1 + min(pixels.shape[:2]) // 512, :: 1 + min(pixels.shape[:2]) // 512]
        surrounded, shift = with_surroundings(pixels)
        pyramid = Pyramid(surrounded, bgr and isinstance(crop, np.ndarray), mean_grey=self.model.mean_grey)
        return pyramid, np.array([0, 0, pixels.shape[1], pixels.shape[0]]) + shift

    def with_scale_step(self, scale_step: float | None) -> "Detector":
        """The same detector with another ratio between the sizes that it scans. Smaller is slower and finds more."""
        if scale_step is None:
            return self
        return Detector(replace(self.model, window=replace(self.model.window, scale_step=scale_step)), self.name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to an .npz file, whole or not at all."""
        write_model(self.model, Path(path))

    def __repr__(self) -> str:
        return f"<Detector {self.name}>"

    @cached_property
    def _pickled_model(self) -> bytes:
        return pickle.dumps(self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._pickled_model, self.name)


ModelSource: TypeAlias = str | os.PathLike[str] | Detector


@lru_cache(8)
def _unpickle(model: bytes, name: str) -> Detector:
    """A worker that is sent the same detector with every job prepares it once."""
    return Detector(pickle.loads(model), name)


@lru_cache(8)
def _read(path: Path, version: tuple[int, int, int]) -> Detector:
    if path.suffix.lower() == ".xml":
        from facesweep.opencv.cascade_xml import read_cascade

        return Detector(read_cascade(path), path.stem)
    return Detector(read_model(path), path.stem)


def load(name_or_path: ModelSource = DEFAULT_MODEL) -> Detector:
    """A bundled model, an .npz model file, an OpenCV .xml cascade, or a stock cascade such as "haarcascade_eye"."""
    if isinstance(name_or_path, Detector):
        return name_or_path
    path = locate_model(name_or_path)
    status = path.stat()
    return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))


def detect(image: ImageSource, model: ModelSource = DEFAULT_MODEL, **options: Any) -> Detections:
    """`load(model).detect(image, **options)`. The model is read once."""
    return load(model).detect(image, **options)
