"""What a method supplies to the shared detector and trainer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from facesweep.boxes import centres_of, sizes_of
from facesweep.imaging.warp import as_channels, make_transforms
from facesweep.methods.checks import require, require_array
from facesweep.options import DEFAULT_THRESHOLD, Sizes
from facesweep.scan.objects import Objects
from facesweep.scan.pyramid import Pyramid, with_surroundings
from facesweep.scan.rotations import find_in_view
from facesweep.scan.scanning import scan
from facesweep.scan.suppression import Crowding, distinct_objects
from facesweep.scan.window import Window
from facesweep.simd import kernel

type SizeRange = tuple[float, float]
LOWEST_MARGIN = -1e30
"""A threshold that every window passes."""
FACE_LANDMARKS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
"""Left is the picture's left, for an upright face."""


@kernel
def _squash(values: np.ndarray, midpoint: float, slope: float) -> None:
    """Unlike the logistic curve, this one never rounds to 0 or 1, so scores keep the margins' order."""
    for index in range(len(values)):
        excess = (values[index] - midpoint) * slope / 2
        values[index] = 0.5 + 0.5 * excess / np.sqrt(1 + excess * excess)


@dataclass(frozen=True)
class Calibration:
    """How hits are pooled into a margin, and a margin is mapped to a score from 0 to 1."""

    temperature: float = 1.0
    midpoint: float = 0.0
    slope: float = 1.0
    crop_midpoint: float = 0.0
    """The midpoint for the margin of a single crop."""

    def __post_init__(self) -> None:
        require(
            1e-6 <= self.temperature <= 1e6
            and 0 < self.slope <= 1e6
            and abs(self.midpoint) + abs(self.crop_midpoint) < 1e30,
            str(self),
        )

    def scores(self, margins: np.ndarray) -> np.ndarray:
        scores = np.array(margins, np.float64)
        _squash(scores, float(self.midpoint), float(self.slope))
        return scores


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A model's fields are all that its file holds. They are checked when it is made, as kernels check nothing."""

    kind: ClassVar[str]
    knows_borders: ClassVar[bool] = False
    """Whether it has learned from objects at an image's edge, and needs nothing around a crop."""
    turned_prior: ClassVar[float] = 0.0
    """What a search adds to margins in turned views, where objects are rare and false positives would multiply."""
    window: Window
    calibration: Calibration = Calibration()
    sizes: Sizes = Sizes()
    crowding: Crowding = Crowding()
    views: int = 18
    """How many evenly turned views it takes to find an object at any angle."""
    label: str = "object"
    """What it finds."""
    description: str = ""
    mean_object: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.uint8))
    """The mean of the training windows, to draw on; empty if it is not known."""

    def __post_init__(self) -> None:
        shape = (self.window.height, self.window.width) if self.mean_object.size else (0, 0)
        require_array("mean_object", self.mean_object, np.uint8, *shape)
        require(1 <= self.views <= 72, f"it has {self.views} views")

    @abstractmethod
    def find(
        self, pyramid: Pyramid, sizes: SizeRange, degrees: float = 0.0, threshold: float = DEFAULT_THRESHOLD
    ) -> Objects:
        """The objects with heights in a range that are turned counter-clockwise by about `degrees`.

        The caller will drop those whose score is below `threshold`, so a model need not spend time on them.
        """

    @abstractmethod
    def crop_margins(self, crops: Sequence[tuple[Pyramid, np.ndarray]]) -> np.ndarray:
        """A margin for each image's one box, whose height the object fills, or the window if that is smaller."""

    def as_crop(self, pixels: np.ndarray, bgr: bool = False) -> tuple[Pyramid, np.ndarray]:
        """The image and the box by which a crop is classified."""
        step = 1 + min(pixels.shape[:2]) // 512
        pixels = pixels[::step, ::step]
        image, shift = (pixels, 0) if self.knows_borders else with_surroundings(pixels)
        return Pyramid(image, bgr, mean_grey=self.mean_grey), np.array([0.0, 0, *pixels.shape[1::-1]]) + shift

    @property
    def mean_grey(self) -> bool:
        """Whether grey is the mean of red, green and blue, and not their brightness."""
        return False

    @property
    def landmark_names(self) -> tuple[str, ...]:
        """The points that `find` places on each object."""
        return ()

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes that `find` tells apart, if there are several."""
        return ()

    def names_of(self, objects: Objects) -> np.ndarray | None:
        """Each one's class, if the model has several."""
        return np.take(self.class_names, objects.classes) if self.class_names else None

    @property
    def view_angles(self) -> list[float]:
        """The turns at which it must look to cover them all, from the upright one."""
        return [360 * view / self.views for view in range(self.views)]

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields: tables that were derived from them suit this processor alone."""
        return {each.name: getattr(self, each.name) for each in fields(self)}


class WindowModel(Model):
    """A model that gives a margin to each upright, grey window."""

    @abstractmethod
    def scan(self, pixels: np.ndarray) -> np.ndarray:
        """Rows of x, y and margin for the windows that pass, in a padded grey tile."""

    @abstractmethod
    def margins(self, patches: np.ndarray) -> np.ndarray:
        """What `scan` gives for grey patches of the window's size; minus infinity for those that it drops."""

    def lenient(self) -> WindowModel:
        """The same model, but giving every window a margin, where its kind allows that."""
        return self

    def find(
        self, pyramid: Pyramid, sizes: SizeRange, degrees: float = 0.0, threshold: float = DEFAULT_THRESHOLD
    ) -> Objects:
        if degrees:
            return find_in_view(lambda view: self.find(view, sizes), pyramid, degrees)
        return self.resolve(pyramid, *scan(self, pyramid, *sizes))

    def crop_margins(self, crops: Sequence[tuple[Pyramid, np.ndarray]]) -> np.ndarray:
        window = self.window
        patches = np.empty((len(crops), window.height, window.width), np.uint8)
        for patch, (pyramid, box) in zip(patches, crops, strict=True):
            transform = make_transforms(
                centres_of(box)[None], sizes_of(box)[1:] / min(window.object_height, window.height)
            )
            patch[:] = as_channels(pyramid.grey.patches(transform, window.width, window.height))[0, ..., 0]
        return self.lenient().margins(patches)

    def resolve(self, pyramid: Pyramid, boxes: np.ndarray, margins: np.ndarray) -> Objects:
        """Turn the windows that passed into objects."""
        boxes, margins, _ = distinct_objects(boxes, margins, self.calibration.temperature)
        return Objects.plain(boxes, margins, np.zeros(len(boxes)))
