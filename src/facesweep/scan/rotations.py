"""Finding turned objects with a model of upright ones, in a turned copy of the image."""

from collections.abc import Callable

import numpy as np

from facesweep.boxes import around, centres_of, sizes_of, turned_sizes, unturned_sizes
from facesweep.errors import ImageError
from facesweep.imaging.warp import make_transforms, turned_image
from facesweep.io.images import MOST_PIXELS
from facesweep.scan.objects import Objects
from facesweep.scan.pyramid import Pyramid


def find_in_view(find_upright: Callable[[Pyramid], Objects], pyramid: Pyramid, degrees: float) -> Objects:
    """The objects that are turned counter-clockwise by about `degrees`, in the image's own coordinates."""
    size = np.array([pyramid.width, pyramid.height])
    transform = make_transforms(size[None] / 2, np.ones(1), degrees)[0]
    axes = transform[2:].reshape(2, 2)
    width, height = np.rint(np.abs(axes) @ size).astype(int).tolist()
    if width * height > 2 * MOST_PIXELS + 100_000:
        raise ImageError(f"turned by {degrees:g}°, the {pyramid.width}×{pyramid.height} image is too large to scan")
    pixels = turned_image(pyramid.colour, transform, width, height, pyramid.threads)
    objects = find_upright(Pyramid(pixels, pyramid.bgr, pyramid.threads, pyramid.mean_grey))

    def in_image(points: np.ndarray) -> np.ndarray:
        return (points - (width / 2, height / 2)) @ axes + size / 2

    centres, angles = in_image(centres_of(objects.boxes)), (objects.angles + degrees + 180) % 360 - 180
    boxes = around(centres, turned_sizes(unturned_sizes(sizes_of(objects.boxes), objects.angles), angles))
    inside = np.flatnonzero(((centres >= 0) & (centres <= size)).all(1))
    return Objects(boxes, objects.margins, angles, in_image(objects.landmarks), objects.classes).take(inside)
