"""OpenCV's names, arguments and return types."""

import os
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from facesweep.boxes import clipped, from_xywh, to_xywh
from facesweep.detector import Detector, load
from facesweep.errors import ImageError, ModelError
from facesweep.imaging.grey import to_grey
from facesweep.io.images import check_size
from facesweep.methods.cascade import Cascade
from facesweep.opencv.cascade_xml import read_cascade
from facesweep.opencv.data import locate_cascade
from facesweep.opencv.grouping import DEFAULT_EPS, DEFAULT_NEIGHBOURS, group
from facesweep.opencv.native import detect_rectangles
from facesweep.opencv.threads import getNumThreads
from facesweep.opencv.windows import DEFAULT_SCALE_FACTOR, Size, find_rectangles
from facesweep.simd import read_only

SMALLEST_SCALE_FACTOR = 1.0001
SizeArgument = Sequence[int] | None


class _UMat(Protocol):
    def get(self) -> Any: ...


Image = np.ndarray | _UMat


def _as_returned(*arrays: np.ndarray) -> tuple[Any, ...]:
    """OpenCV gives an empty tuple in place of an empty array."""
    return tuple(array.astype(np.int32 if array.dtype.kind == "i" else float) if len(array) else () for array in arrays)


def _as_size(size: SizeArgument, name: str) -> Size:
    if size is None:
        return 0, 0
    if np.shape(size) != (2,):
        raise ValueError(f"{name} must be a width and a height, not {size!r}")
    return int(size[0]), int(size[1])


def _as_pixels(image: Any) -> np.ndarray:
    """Grey or BGR."""
    if type(image).__name__ == "UMat":  # by name, as cv2 need not be installed
        image = np.empty((0, 0), np.uint8) if (pixels := image.get()) is None else pixels
    if image is None:
        raise ImageError("the image is None, which is what cv2.imread gives for a file that it cannot read")
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise ImageError(f"the image must be an array of uint8, not {getattr(image, 'dtype', type(image).__name__)}")
    if image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ImageError(f"the image must be grey, BGR or BGRA, and its shape is {image.shape}")
    if not image.size:
        return np.empty((0, 0), np.uint8)
    check_size(image.shape[1], image.shape[0])
    return image if image.ndim == 2 else image[..., 0] if image.shape[2] == 1 else image[..., :3]


def groupRectangles(rectList: Any, groupThreshold: int, eps: float = DEFAULT_EPS) -> tuple[Any, ...]:
    """The mean of each cluster of more than `groupThreshold` similar x, y, width, height, and the clusters' sizes."""
    rectangles = np.array(rectList, np.int64).reshape(-1, 4)
    return _as_returned(*group(rectangles, np.zeros(len(rectangles)), groupThreshold, float(eps))[:2])


class CascadeClassifier:
    """Runs a Haar or LBP cascade as OpenCV 4 does, or a facesweep model. Threads may share it, and it pickles.

    Args:
        filename: An XML file or a stock cascade's name; or an .npz file or a bundled model's name, such as "face".
            Those run at their own default threshold, and ignore `scaleFactor` and `minNeighbors`.

    Example:
        >>> import numpy, PIL.Image, facesweep.opencv
        >>> bgr = numpy.asarray(PIL.Image.open(facesweep.sample_photo()))[..., ::-1]
        >>> facesweep.opencv.CascadeClassifier("face").detectMultiScale(bgr).shape
        (1, 4)
    """

    def __init__(self, filename: str | os.PathLike[str] | None = None) -> None:
        self._cascade: Cascade | Detector | None = None
        if filename is not None:
            self.load(filename)

    def load(self, filename: str | os.PathLike[str]) -> bool:
        """Read a file, or a model by name. Where OpenCV would return False, this raises ModelError."""
        path = locate_cascade(filename)
        self._cascade = load(path) if path.suffix.lower() == ".npz" else read_cascade(path)
        return True

    def empty(self) -> bool:
        """Whether nothing has been loaded."""
        return self._cascade is None

    def _loaded(self) -> Cascade | Detector:
        if self._cascade is None:
            raise ModelError("the classifier is empty: call load() first")
        return self._cascade

    def getOriginalWindowSize(self) -> Size:
        """The width and height of the model's window."""
        loaded = self._loaded()
        window = (loaded.model if isinstance(loaded, Detector) else loaded).window
        return window.width, window.height

    def _detect(
        self, image: Any, factor: float, neighbours: int, smallest: SizeArgument, largest: SizeArgument
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Rectangles, their numbers of neighbours, their levels and their weights."""
        cascade, threads = self._loaded(), getNumThreads()
        if not SMALLEST_SCALE_FACTOR <= factor < 1e9:
            raise ValueError(f"scaleFactor must be at least {SMALLEST_SCALE_FACTOR}, not {factor}")
        pixels, limits = _as_pixels(image), (_as_size(smallest, "minSize"), _as_size(largest, "maxSize"))
        if isinstance(cascade, Detector):
            rectangles, scores = detect_rectangles(cascade, pixels, *limits, threads)
            return rectangles, np.rint(100 * scores).astype(np.int64), np.ones(len(scores), np.int64), scores
        grey = read_only(to_grey(pixels, bgr=True, threads=threads)) if pixels.size else pixels
        hits = find_rectangles(cascade, grey, factor, *limits, threads)
        rectangles, counts, weights = group(*hits, neighbours, DEFAULT_EPS)
        rectangles = to_xywh(clipped(from_xywh(rectangles), grey.shape[1], grey.shape[0]))
        kept = (rectangles[:, 2:] > 0).all(1)
        return rectangles[kept], counts[kept], np.full(kept.sum(), len(cascade.stage_ends)), weights[kept]

    def detectMultiScale(
        self,
        image: Image,
        scaleFactor: float = DEFAULT_SCALE_FACTOR,
        minNeighbors: int = DEFAULT_NEIGHBOURS,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
    ) -> Any:
        """int32 rows of x, y, width and height."""
        return self.detectMultiScale2(image, scaleFactor, minNeighbors, flags, minSize, maxSize)[0]

    def detectMultiScale2(
        self,
        image: Image,
        scaleFactor: float = DEFAULT_SCALE_FACTOR,
        minNeighbors: int = DEFAULT_NEIGHBOURS,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
    ) -> tuple[Any, ...]:
        """The rectangles, and the number of hits that each was made of."""
        return _as_returned(*self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)[:2])

    def detectMultiScale3(
        self,
        image: Image,
        scaleFactor: float = DEFAULT_SCALE_FACTOR,
        minNeighbors: int = DEFAULT_NEIGHBOURS,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Any, ...]:
        """The rectangles and, if `outputRejectLevels`, the stages that each passed and its last stage's best sum."""
        rectangles, _, levels, weights = _as_returned(*self._detect(image, scaleFactor, minNeighbors, minSize, maxSize))
        return (rectangles, levels, weights) if outputRejectLevels else (rectangles, (), ())
