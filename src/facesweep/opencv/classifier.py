"""OpenCV's names, arguments and return types."""

import operator
import os
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from facesweep.boxes import clipped, from_xywh, to_xywh
from facesweep.errors import ImageError, ModelError
from facesweep.imaging.grey import to_grey
from facesweep.io.images import check_size
from facesweep.methods.cascade import Cascade
from facesweep.models.catalogue import locate_model
from facesweep.opencv.cascade_xml import read_cascade
from facesweep.opencv.grouping import group
from facesweep.opencv.windows import Size, find_rectangles
from facesweep.simd import read_only
from facesweep.threads import usable_cores

SMALLEST_SCALE_FACTOR = 1.0001
SizeArgument = Sequence[int] | None

# A stock cascade is found by its name alone, so `data.haarcascades + name` works with an empty prefix.
data = SimpleNamespace(haarcascades="")
_settings = SimpleNamespace(threads=-1)


def setNumThreads(nthreads: int) -> None:
    """Threads for each later call: 0 or 1 for one, and a negative number for every core."""
    _settings.threads = operator.index(nthreads)


def getNumThreads() -> int:
    return usable_cores() if _settings.threads < 0 else max(_settings.threads, 1)


def _as_returned(*arrays: np.ndarray) -> tuple[Any, ...]:
    """OpenCV gives an empty tuple in place of an empty array."""
    return tuple(array.astype(np.int32 if array.dtype.kind == "i" else float) if len(array) else () for array in arrays)


def _as_size(size: SizeArgument, name: str) -> Size:
    if size is None:
        return 0, 0
    if np.shape(size) != (2,):
        raise ValueError(f"{name} must be a width and a height, not {size!r}")
    return int(size[0]), int(size[1])


def _as_grey(image: Any, threads: int) -> np.ndarray:
    if image is None:
        raise ImageError("the image is None, which is what cv2.imread gives for a file that it cannot read")
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise ImageError(f"the image must be an array of uint8, not {getattr(image, 'dtype', type(image).__name__)}")
    if image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ImageError(f"the image must be grey, BGR or BGRA, and its shape is {image.shape}")
    if not image.size:
        return np.empty((0, 0), np.uint8)
    check_size(image.shape[1], image.shape[0])
    pixels = image if image.ndim == 2 else image[..., 0] if image.shape[2] == 1 else image[..., :3]
    return read_only(to_grey(pixels, bgr=True, threads=threads))


def groupRectangles(rectList: Any, groupThreshold: int, eps: float = 0.2) -> tuple[Any, ...]:
    """The mean of each cluster of more than `groupThreshold` similar x, y, width, height, and the clusters' sizes."""
    rectangles = np.array(rectList, np.int64).reshape(-1, 4)
    return _as_returned(*group(rectangles, np.zeros(len(rectangles)), groupThreshold, float(eps))[:2])


class CascadeClassifier:
    """Runs a Haar or LBP cascade as OpenCV 4 does. Threads may share it, and it pickles."""

    def __init__(self, filename: str | os.PathLike[str] | None = None) -> None:
        self._cascade: Cascade | None = None
        if filename is not None:
            self.load(filename)

    def load(self, filename: str | os.PathLike[str]) -> bool:
        """Read an XML file, or a stock cascade by name. Where OpenCV would return False, this raises ModelError."""
        self._cascade = read_cascade(locate_model(filename))
        return True

    def empty(self) -> bool:
        return self._cascade is None

    def _loaded(self) -> Cascade:
        if self._cascade is None:
            raise ModelError("the classifier is empty: call load() first")
        return self._cascade

    def getOriginalWindowSize(self) -> Size:
        window = self._loaded().window
        return window.width, window.height

    def _detect(
        self, image: Any, factor: float, neighbours: int, smallest: SizeArgument, largest: SizeArgument
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Rectangles, their numbers of neighbours, their levels and their weights."""
        cascade, threads = self._loaded(), getNumThreads()
        if not SMALLEST_SCALE_FACTOR <= factor < 1e9:
            raise ValueError(f"scaleFactor must be at least {SMALLEST_SCALE_FACTOR}, not {factor}")
        grey = _as_grey(image, threads)
        limits = _as_size(smallest, "minSize"), _as_size(largest, "maxSize")
        rectangles, counts, weights = group(*find_rectangles(cascade, grey, factor, *limits, threads), neighbours, 0.2)
        rectangles = to_xywh(clipped(from_xywh(rectangles), grey.shape[1], grey.shape[0]))
        kept = (rectangles[:, 2:] > 0).all(1)
        return rectangles[kept], counts[kept], np.full(kept.sum(), len(cascade.stage_ends)), weights[kept]

    def detectMultiScale(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
    ) -> Any:
        """int32 rows of x, y, width and height."""
        return self.detectMultiScale2(image, scaleFactor, minNeighbors, flags, minSize, maxSize)[0]

    def detectMultiScale2(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
    ) -> tuple[Any, ...]:
        """The rectangles, and the number of hits that each was made of."""
        return _as_returned(*self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)[:2])

    def detectMultiScale3(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Any, ...]:
        """The rectangles and, if `outputRejectLevels`, the stages that each passed and its last stage's best sum."""
        rectangles, _, levels, weights = _as_returned(*self._detect(image, scaleFactor, minNeighbors, minSize, maxSize))
        return (rectangles, levels, weights) if outputRejectLevels else (rectangles, (), ())
