"""The detector: what a program calls to use a model."""

import itertools
import os
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from facesweep.detections import Detections
from facesweep.io.images import ImageSource, read_pixels
from facesweep.io.writing import Output
from facesweep.methods.base import LOWEST_MARGIN, Model
from facesweep.models.catalogue import DEFAULT_MODEL, locate_model
from facesweep.models.model_file import read_model, write_model
from facesweep.options import DEFAULT_THRESHOLD, Options, Size, thread_count
from facesweep.pipeline import Search, options_for


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds the objects that it was trained on. It never changes, so threads may share it, and it pickles.

    `load` and `train` make one.

    Attributes:
        model: The learned arrays and the window that they look at.
        name: The stem of the model's file.
    """

    model: Model
    name: str = "model"

    @property
    def landmark_names(self) -> tuple[str, ...]:
        """What each of `Detections.landmarks` is; empty for a model without them."""
        return self.model.landmark_names

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names that `Detections.classes` can hold; empty for a model of one class."""
        return self.model.class_names

    def detect(
        self,
        image: ImageSource,
        *,
        min_size: Size | None = None,
        max_size: Size | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        threads: int | None = None,
        rotations: bool = False,
        bgr: bool = False,
    ) -> Detections:
        """Find the objects in an image.

        Args:
            image: A path, a binary file object, a file's bytes, a Pillow image or a NumPy array.
            min_size: The smallest object height that the scan covers: in pixels, or as a percentage of the image's
                shorter side, such as `"5%"`. It does not filter the output. Time falls with its square. By default it
                is the model's own: 24 for the bundled ones, and for a trained one, that of its smallest examples.
            max_size: The largest, in the same way. Bundled models have no limit, and a trained one goes well beyond its
                largest examples.
            threshold: The lowest score to keep, from 0 to 1.
            threads: By default, every core. It never changes the result.
            rotations: Find objects at any roll angle, and report it.
            bgr: Whether an array's channels are in OpenCV's order.

        Returns:
            The objects, best first.

        Raises:
            ImageError: The image is missing, broken or too large.
            ValueError: A setting is out of range.

        Example:
            >>> detector = facesweep.load("face")
            >>> len(detector.detect(facesweep.sample_photo(), min_size="10%"))
            1
        """
        options = options_for(
            self.model, min_size, max_size=max_size, threshold=threshold, rotations=rotations, bgr=bgr
        )
        return self.run(image, options, thread_count(threads))

    def run(self, image: ImageSource, options: Options, threads: int = 1) -> Detections:
        """`detect`, with its settings in one object."""
        return Search.of(image, self.model, options, threads).run()

    def classify(self, crops: Iterable[ImageSource], *, bgr: bool = False) -> np.ndarray:
        """Score crops that the object would fill from top to bottom.

        Args:
            crops: Images of any kind that `detect` takes.
            bgr: Whether arrays' channels are in OpenCV's order.

        Returns:
            A score from 0 to 1 for each crop. From 0.5 up, it shows the object.

        Example:
            >>> photo, detector = facesweep.sample_photo(), facesweep.load()
            >>> detector.classify(facesweep.crop(photo, detector.detect(photo), size=64)) > 0.5
            array([ True])
        """
        source = (self.model.as_crop(read_pixels(crop), bgr and isinstance(crop, np.ndarray)) for crop in crops)
        margins = [np.empty(0), *map(self.model.crop_margins, itertools.batched(source, 256, strict=False))]
        calibration = replace(self.model.calibration, midpoint=self.model.calibration.crop_midpoint)
        return calibration.scores(np.maximum(np.concatenate(margins), LOWEST_MARGIN))

    def with_scale_step(self, scale_step: float | None) -> Detector:
        """The same detector with another ratio between the sizes that it scans.

        Args:
            scale_step: From 1.01 to 4; smaller is slower and has a higher recall. None keeps the model's own.

        Returns:
            A detector. This one is unchanged.

        Example:
            >>> facesweep.load("hog").with_scale_step(1.1).model.window.scale_step
            1.1
        """
        if scale_step is None:
            return self
        return Detector(replace(self.model, window=replace(self.model.window, scale_step=scale_step)), self.name)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to a file that `load` reads, whole or not at all.

        Args:
            path: The name of an .npz file.
            overwrite: Replace a file that exists.

        Raises:
            OutputError: It exists, or cannot be written.

        Example:
            >>> facesweep.load("hog").with_scale_step(1.1).save("finer.npz")
        """
        write_model(self.model, Output(Path(path), overwrite))

    def __repr__(self) -> str:
        return f"<Detector {self.name}>"

    @cached_property
    def _pickled_model(self) -> bytes:
        return pickle.dumps(self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._pickled_model, self.name)


type ModelSource = str | os.PathLike[str] | Detector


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
    """Read a model. The last few are kept, so loading one again costs little.

    Args:
        name_or_path: A bundled model's name, an .npz model file, an OpenCV .xml cascade, or the name of one of
            OpenCV's stock cascades, such as `"haarcascade_eye"`. A `Detector` is returned as it is.

    Returns:
        The detector.

    Raises:
        ModelError: There is no such model, or its file is broken.

    Example:
        >>> facesweep.load("viola-jones")
        <Detector viola-jones>

    References:
        - `face`: Li et al., "A Convolutional Neural Network Cascade for Face Detection", CVPR 2015; Zhang et al.,
          "Joint Face Detection and Alignment Using Multitask Cascaded Convolutional Networks", SPL 2016.
        - `viola-jones`: Viola and Jones, "Robust Real-Time Face Detection", IJCV 2004.
        - `hog`: Dalal and Triggs, "Histograms of Oriented Gradients for Human Detection", CVPR 2005.
        - `eigenface`, `eigenboost`: Turk and Pentland, "Eigenfaces for Recognition", J. Cognitive Neuroscience 1991.
    """
    if isinstance(name_or_path, Detector):
        return name_or_path
    path = locate_model(name_or_path)
    status = path.stat()
    return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))


def detect(
    image: ImageSource,
    model: ModelSource = DEFAULT_MODEL,
    *,
    min_size: Size | None = None,
    max_size: Size | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    threads: int | None = None,
    rotations: bool = False,
    bgr: bool = False,
) -> Detections:
    """Find the faces, or another model's objects, in an image.

    Args:
        image: A path, a binary file object, a file's bytes, a Pillow image or a NumPy array.
        model: Anything that `load` takes. It is read once.
        min_size, max_size, threshold, threads, rotations, bgr: As in `Detector.detect`.

    Returns:
        The objects, best first.

    Example:
        >>> with open(facesweep.sample_photo(), "rb") as upload:
        ...     (face,) = facesweep.detect(upload)
        >>> face.score > 0.8
        True
    """
    return load(model).detect(
        image, min_size=min_size, max_size=max_size, threshold=threshold, threads=threads, rotations=rotations, bgr=bgr
    )
