"""Scanning the turned views cheaply, as most of them hold no face."""

from facesweep.boxes import overlaps
from facesweep.options import DEFAULT_MIN_SIZE
from facesweep.pipeline import Search
from facesweep.scan.objects import Objects

TURNED_SIZE_FACTOR = 1.5  # the smallest sizes are over half of a view's cost


def adds_a_face(view: Objects, known: Objects) -> bool:
    is_known = (overlaps(view.boxes, known.boxes) > 0.3) & (known.margins >= view.margins[:, None])
    return not is_known.any(1).all()


def turned_views(search: Search, upright: Objects) -> list[Objects]:
    """A photo's. Each is scanned for the smallest faces only if it shows a larger one."""
    min_size, _ = search.options.size_range(*search.image_size, search.model.sizes)
    factor, views = min(max(DEFAULT_MIN_SIZE / min_size, 1), TURNED_SIZE_FACTOR), []
    for degrees in search.model.view_angles[1:] if search.options.rotations else []:
        views.append(search.view(degrees, factor))
        if factor > 1 and adds_a_face(views[-1], upright):
            views.append(search.view(degrees))
    return views
