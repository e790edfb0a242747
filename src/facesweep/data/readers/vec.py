"""OpenCV's .vec file of grey samples."""

from pathlib import Path

import numpy as np

from facesweep.errors import DataError

_HEADER_BYTES = 12


def _find_width(samples: np.ndarray) -> int | None:
    """The file holds only width × height. At the true width, pixels that far apart are neighbours, and most alike."""
    area, values = samples.shape[1], samples[:200].astype(np.float32)
    widths = [width for width in range(4, area // 4 + 1) if area % width == 0]

    def difference(distance: int) -> float:
        return float(np.abs(values[:, distance:] - values[:, :-distance]).mean())

    # A dip counts, not a low value: short distances along a row are alike too.
    dips = {width: (difference(width - 2) + difference(width + 2)) / 2 - difference(width) for width in widths}
    return max(dips, key=dips.__getitem__) if dips and max(dips.values()) > 0 else None


def read_vec(path: Path) -> np.ndarray:
    """(samples, height, width)."""
    data = path.read_bytes()
    count, area = np.frombuffer(data[:8].ljust(8, b"\0"), "<i4").tolist()
    if count < 1 or area < 1 or len(data) != _HEADER_BYTES + count * (1 + 2 * area):
        raise DataError(f"{path}: it is not a .vec file, or it is cut short")
    records = np.frombuffer(data, [("unused", "u1"), ("pixels", "<i2", (area,))], offset=_HEADER_BYTES)
    width = _find_width(records["pixels"])
    if width is None:
        raise DataError(f"{path}: its samples have {area} pixels, and no width makes pictures of them")
    return records["pixels"].clip(0, 255).astype(np.uint8).reshape(count, -1, width)
