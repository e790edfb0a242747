"""Finding a model's file from its name."""

import difflib
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from facesweep.errors import ModelError

DEFAULT_MODEL = "face"
_BUNDLED = Path(__file__).parent
_PREFIXES = (sys.prefix, "/usr/local", "/usr", "/opt/homebrew")
STOCK_HINT = (
    "OpenCV's cascades come with its wheels before version 5 and its contrib wheels from 5.1 (Haar), "
    "or with a system package such as Debian's opencv-data (Haar and LBP)"
)


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.npz"), key=lambda path: path.stem)}


def stock_cascades() -> dict[str, Path]:
    """OpenCV's own cascades, from its wheel (which is not imported) and from the system."""
    wheel = None if "cv2" in sys.modules and sys.modules["cv2"] is None else find_spec("cv2")
    folders = [Path(folder, "data") for folder in (wheel.submodule_search_locations or [] if wheel else [])]
    for prefix in _PREFIXES:
        folders += sorted(Path(prefix, "share").glob("opencv*/*cascades"), reverse=True)
    found = {path.stem: path for folder in reversed(folders) for path in folder.glob("*cascade_*.xml")}
    return dict(sorted(found.items()))


def locate_model(name_or_path: str | os.PathLike[str]) -> Path:
    """A bundled model's name wins over a file of that name, and a file over a stock cascade's name."""
    name = os.fspath(name_or_path)
    bundled = bundled_models()
    if name in bundled and isinstance(name_or_path, str):
        return bundled[name]
    if os.path.exists(name):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return Path(name)
    stock = stock_cascades()
    if name.removesuffix(".xml") in stock:
        return stock[name.removesuffix(".xml")]
    close = difflib.get_close_matches(name, [*bundled, *stock], 1)
    hints = [f"Did you mean {close[0]}?"] if close else []
    if re.search("cascade_(frontal|profile)face", name):
        hints.append(f'The bundled model "{DEFAULT_MODEL}" needs no file: CascadeClassifier("{DEFAULT_MODEL}").')
    hints.append(f"{STOCK_HINT}." if "cascade_" in name else f"The bundled models are {', '.join(bundled)}.")
    raise ModelError(f"{name}: there is no such file or model. {' '.join(hints)}")
