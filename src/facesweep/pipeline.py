"""The pipeline from an image to `Detections`, in steps, so that video can choose which views to scan."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from facesweep.boxes import clipped
from facesweep.detections import Detections
from facesweep.errors import ImageError
from facesweep.io.images import MOST_PIXELS, ImageSource, name_of, read_reduced
from facesweep.methods.base import Model
from facesweep.options import DEFAULT_MIN_SIZE, Options
from facesweep.scan.objects import Objects, best_of
from facesweep.scan.pyramid import Pyramid

_MOST_SCANNED = 4 * MOST_PIXELS


@dataclass(frozen=True, eq=False)
class Search:
    """One model's search of one image. Its `Objects` are in the pixels of the pyramid, which may be reduced."""

    model: Model
    options: Options
    pyramid: Pyramid
    image_size: tuple[int, int]

    @classmethod
    def of(cls, image: ImageSource, model: Model, options: Options, threads: int = 1) -> Self:
        """Decode the image, no larger than the smallest objects need, and check it against the limits."""
        object_height = model.window.object_height
        pixels, size = read_reduced(
            image, lambda *size: options.size_range(*size)[0] / max(DEFAULT_MIN_SIZE, object_height)
        )
        min_size, _ = options.size_range(*size)
        if size[0] * size[1] * (object_height / min_size) ** 2 > _MOST_SCANNED:
            raise ImageError(
                f"{name_of(image)}: a minimum size of {min_size:g} would enlarge it beyond the limit of "
                f"{_MOST_SCANNED // 10**6} megapixels"
            )
        is_bgr = options.bgr and isinstance(image, np.ndarray)
        return cls(model, options, Pyramid(pixels, is_bgr, threads, model.mean_grey), size)

    def view(self, degrees: float = 0.0, min_size_factor: float = 1.0) -> Objects:
        """The objects that are turned counter-clockwise by about `degrees`."""
        reduction = self.image_size[1] / self.pyramid.height
        min_size, max_size = (size / reduction for size in self.options.size_range(*self.image_size))
        threshold = max(self.options.threshold, self.options.turned_threshold) if degrees else self.options.threshold
        objects = self.model.find(self.pyramid, (min_size_factor * min_size, max_size), degrees, threshold)
        return objects.take(self.model.calibration.scores(objects.margins) >= threshold) if degrees else objects

    def detections(self, objects: Objects) -> Detections:
        """Scale to the image, calibrate, clip, filter and sort."""
        scale = np.divide(self.image_size, (self.pyramid.width, self.pyramid.height))
        boxes = clipped(objects.boxes * np.concatenate([scale, scale]), *self.image_size)
        scores = self.model.calibration.scores(objects.margins)
        kept = np.flatnonzero((scores >= self.options.threshold) & (boxes[:, 2:] > boxes[:, :2]).all(1))
        kept = kept[np.argsort(-scores[kept], kind="stable")]
        return Detections(
            boxes[kept],
            scores[kept],
            self.image_size,
            angles=objects.angles[kept] if self.options.rotations else None,
            landmarks=objects.landmarks[kept] * scale if self.model.landmark_names else None,
        )

    def run(self) -> Detections:
        """Scan every view that the options ask for."""
        if not self.options.rotations:
            return self.detections(self.view())
        return self.detections(best_of(map(self.view, self.model.view_angles)))
