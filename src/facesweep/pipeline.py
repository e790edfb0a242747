"""The pipeline from an image to `Detections`, in steps, so that video can choose which views to scan."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from facesweep.detections import Detections
from facesweep.errors import ImageError
from facesweep.io.images import MOST_PIXELS, ImageSource, name_of, read_reduced
from facesweep.methods.base import Model
from facesweep.options import DEFAULT_MIN_SIZE, Options, Size
from facesweep.scan.objects import Objects, best_of
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.suppression import rank
from facesweep.simd import kernel

_MOST_SCANNED = 4 * MOST_PIXELS
_TURNED_PHOTO_FACTOR = 3


@kernel
def _clip_and_rank(
    boxes: np.ndarray, scores: np.ndarray, width: int, height: int, least: float, kept: np.ndarray
) -> int:
    """Put first in `kept` the boxes that score enough and reach into the image, best first, and count them."""
    count = 0
    for index, box in enumerate(boxes):
        for edge in range(4):
            box[edge] = min(max(box[edge], 0), height if edge % 2 else width)
        if scores[index] >= least and box[2] > box[0] and box[3] > box[1]:
            kept[count], count = index, count + 1
    rank(scores, kept[:count])
    return count


def options_for(model: Model, min_size: Size | None, **settings: Any) -> Options:
    """`Options`, unless the maximum size is below the model's own minimum, when nothing could be found."""
    smallest, largest = model.sizes.smallest, settings.get("max_size")
    if min_size is None and not isinstance(largest, str | None) and largest < smallest:
        raise ValueError(
            f"the maximum size, {largest:g}, is below the minimum size, {round(smallest, 1):g}, "
            "which is the model's own. Give a lower minimum too"
        )
    return Options(min_size=min_size, **settings)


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
            image,
            lambda width, height: (
                options.size_range(width, height, model.sizes)[0] / max(DEFAULT_MIN_SIZE, object_height)
            ),
        )
        min_size, _ = options.size_range(*size, model.sizes)
        if size[0] * size[1] * (object_height / min_size) ** 2 > _MOST_SCANNED:
            raise ImageError(
                f"{name_of(image)}: a minimum size of {min_size:g} would enlarge it beyond the limit of "
                f"{_MOST_SCANNED // 10**6} megapixels"
            )
        is_bgr = options.bgr and isinstance(image, np.ndarray)
        return cls(model, options, Pyramid(pixels, is_bgr, threads, model.mean_grey), size)

    def _threshold(self, degrees: float) -> float:
        return max(self.options.threshold, self.options.turned_threshold) if degrees else self.options.threshold

    def _find(self, degrees: float, min_size_factor: float = 1.0) -> Objects:
        reduction = self.image_size[1] / self.pyramid.height
        min_size, max_size = (size / reduction for size in self.options.size_range(*self.image_size, self.model.sizes))
        return self.model.find(self.pyramid, (min_size_factor * min_size, max_size), degrees, self._threshold(degrees))

    def _weighed(self, objects: Objects, degrees: float, upright: float = 0.0) -> Objects:
        """A view's objects, in a photo that is itself turned by `upright` degrees."""
        if degrees != upright:
            objects = objects._replace(margins=objects.margins + self.model.turned_prior)
        if not degrees:
            return objects
        return objects.take(self.model.calibration.scores(objects.margins) >= self._threshold(degrees))

    def view(self, degrees: float = 0.0, min_size_factor: float = 1.0) -> Objects:
        """The objects that are turned counter-clockwise by about `degrees`."""
        return self._weighed(self._find(degrees, min_size_factor), degrees)

    def _all_views(self) -> Iterator[Objects]:
        """If one turned view has far more evidence, the whole photo is turned, and that view is its upright one."""
        angles, prior, midpoint = self.model.view_angles, self.model.turned_prior, self.model.calibration.midpoint
        views = [(self._find(degrees), degrees) for degrees in angles]
        evidence = [(view.margins + prior * bool(degrees) - midpoint).clip(0).sum() for view, degrees in views]
        is_turned = max(evidence) > _TURNED_PHOTO_FACTOR * evidence[0] - prior
        upright = angles[np.argmax(evidence)] if is_turned else 0.0
        return (self._weighed(view, degrees, upright) for view, degrees in views)

    def detections(self, objects: Objects) -> Detections:
        """Scale to the image, calibrate, clip, filter and sort."""
        (width, height), boxes, landmarks = self.image_size, objects.boxes, objects.landmarks
        if self.image_size != (self.pyramid.width, self.pyramid.height):
            scale = width / self.pyramid.width, height / self.pyramid.height
            boxes, landmarks = boxes * (*scale, *scale), landmarks * scale
        scores, boxes, kept = (
            self.model.calibration.scores(objects.margins),
            np.array(boxes, float, order="C"),
            np.empty(len(boxes), np.int64),
        )
        kept = kept[: _clip_and_rank(boxes, scores, width, height, float(self.options.threshold), kept)]
        return Detections(
            boxes.take(kept, 0),
            scores.take(kept),
            self.image_size,
            angles=objects.angles[kept] if self.options.rotations else None,
            landmarks=landmarks.take(kept, 0) if self.model.landmark_names else None,
            classes=None if (classes := self.model.names_of(objects)) is None else classes[kept],
        )

    def run(self) -> Detections:
        """Scan every view that the options ask for."""
        if not self.options.rotations:
            return self.detections(self.view())
        return self.detections(best_of(self._all_views(), self.model.crowding))
