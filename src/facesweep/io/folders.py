"""Walking folders of photos and video."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from facesweep.errors import ImageError

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .avif .heic .heif .hif .tif .tiff .gif .bmp .pgm .ppm .pbm .pnm .jp2".split()  # noqa: SIM905
)
VIDEO_SUFFIXES = frozenset(".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .3gp .wmv .flv .ogv".split())  # noqa: SIM905
CAMERA_PREFIX = "camera:"


def is_video(name: str | os.PathLike[str]) -> bool:
    return Path(name).suffix.lower() in VIDEO_SUFFIXES or os.fspath(name).startswith(CAMERA_PREFIX)


def _raise(error: OSError) -> None:
    raise ImageError(f"{error.filename}: {error.strerror}")


def walk(folder: Path, excluded: Collection[Path] = (), on_error: Callable[[OSError], None] = _raise) -> Iterator[Path]:
    """Every file below a folder, sorted by name, a folder's files before its subfolders.

    Hidden names, links to folders and the resolved folders in `excluded` are passed over.
    """
    for parent, folders, files in os.walk(folder, onerror=on_error):
        folders[:] = sorted(n for n in folders if not n.startswith(".") and Path(parent, n).resolve() not in excluded)
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def find_images(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Walk a folder and its subfolders for images, lazily. Hidden names and links to folders are passed over.

    Args:
        folder: Where to start.

    Returns:
        The files that have an image's suffix, by name, a folder's files before its subfolders.

    Example:
        >>> [path.name for path in facesweep.find_images(facesweep.sample_photo().parent)]
        ['astronaut.jpg']
    """
    return (path for path in walk(Path(folder)) if path.suffix.lower() in IMAGE_SUFFIXES)
