"""Where OpenCV's stock cascades are, as `cv2.data` tells it."""

import os
from pathlib import Path

from facesweep.models.catalogue import locate_model, stock_cascades

_default = stock_cascades().get("haarcascade_frontalface_default")
haarcascades = "" if _default is None else f"{_default.parent}{os.sep}"
"""The folder of the Haar cascades, with a separator at its end; empty if none is installed."""


def locate_cascade(filename: str | os.PathLike[str]) -> Path:
    """As `locate_model`, but a file that OpenCV's data folder lacks is looked for wherever stock cascades are."""
    folder = Path(filename).parent
    is_in_data = folder.parts[-2:] == ("cv2", "data") or (haarcascades and folder == Path(haarcascades))
    is_missing = not os.path.exists(filename)  # noqa: PTH110 (Path.exists raises on a name that is too long)
    return locate_model(Path(filename).name if is_in_data and is_missing else filename)
