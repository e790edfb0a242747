"""Finding objects at any roll angle, by scanning turned views of the image."""

from collections.abc import Iterable

import numpy as np

from facesweep.boxes import around, centres_of, sizes_of, turned_sizes
from facesweep.errors import ImageError
from facesweep.imaging.warp import make_transforms, turned_image
from facesweep.io.images import MOST_PIXELS
from facesweep.methods.base import Model, Objects
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.scanning import find_objects
from facesweep.scan.suppression import distinct_objects


def view_angles(model: Model) -> list[float]:
    """The turns at which a model must look to cover them all, from the upright one."""
    return [360 * view / model.views for view in range(model.views)]


def _unturned_sizes(sizes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Undo `turned_sizes`, as far as that is well defined."""
    sine_squared = np.sin(np.radians(degrees.clip(-25, 25)))[:, None] ** 2
    squares = (sizes**2 * (1 - sine_squared) - sizes[:, ::-1] ** 2 * sine_squared) / (1 - 2 * sine_squared)
    return np.sqrt(np.maximum(squares, sizes**2 / 2))


def find_in_view(model: Model, pyramid: Pyramid, degrees: float, min_size: float, max_size: float) -> Objects:
    """The objects that are turned counter-clockwise by about `degrees`, in the image's own coordinates."""
    size = np.array([pyramid.width, pyramid.height])
    transform = make_transforms(size[None] / 2, np.ones(1), degrees)[0]
    axes = transform[2:].reshape(2, 2)
    width, height = np.rint(np.abs(axes) @ size).astype(int).tolist()
    if width * height > 2 * MOST_PIXELS + 100_000:
        raise ImageError(f"turned by {degrees:g}°, the {pyramid.width}×{pyramid.height} image is too large to scan")
    pixels = turned_image(pyramid.colour.images[0], transform, width, height, pyramid.threads)
    view = Pyramid(pixels, pyramid.bgr, pyramid.threads, model.mean_grey)
    objects = find_objects(model, view, min_size, max_size)

    def in_image(points: np.ndarray) -> np.ndarray:
        return (points - (width / 2, height / 2)) @ axes + size / 2

    centres, angles = in_image(centres_of(objects.boxes)), (objects.angles + degrees + 180) % 360 - 180
    boxes = around(centres, turned_sizes(_unturned_sizes(sizes_of(objects.boxes), objects.angles), angles))
    inside = np.flatnonzero(((centres >= 0) & (centres <= size)).all(1))
    return Objects(boxes, objects.margins, angles, in_image(objects.landmarks)).take(inside)


def best_of(views: Iterable[Objects]) -> Objects:
    """Each object once, from the view that is surest of it."""
    objects = Objects(*map(np.concatenate, zip(*views, strict=True)))
    boxes, margins, best = distinct_objects(objects.boxes, objects.margins)
    return objects.take(best)._replace(boxes=boxes, margins=margins)
