"""Walking folders of photos and video."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from facesweep.errors import ImageError
from facesweep.io.addresses import is_address

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .avif .heic .heif .hif .tif .tiff .gif .bmp .pgm .ppm .pbm .pnm .jp2".split()  # noqa: SIM905
)
VIDEO_SUFFIXES = frozenset(".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .3gp .wmv .flv .ogv".split())  # noqa: SIM905
CAMERA_PREFIX = "camera:"
# Thumbnails, deleted files and snapshots, as Synology, QNAP, Windows, macOS and Linux keep them.
_SYSTEM_FOLDERS = frozenset(
    ["@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "$recycle.bin", "system volume information",
     "__macosx", "lost+found"]
)  # fmt: skip


def is_live(name: object) -> bool:
    """Whether it names a camera or an address, and so no file."""
    return is_address(name) or (isinstance(name, str | os.PathLike) and os.fspath(name).startswith(CAMERA_PREFIX))


def is_video(name: str | os.PathLike[str]) -> bool:
    return Path(name).suffix.lower() in VIDEO_SUFFIXES or is_live(name)


def _raise(error: OSError) -> None:
    raise ImageError(f"{error.filename}: {error.strerror}")


def is_pipe_or_device(path: str | os.PathLike[str]) -> bool:
    return not os.path.isfile(path) and not os.path.isdir(path) and os.path.exists(path)  # noqa: PTH110, PTH112, PTH113


def walk(folder: Path, excluded: Collection[Path] = (), on_error: Callable[[OSError], None] = _raise) -> Iterator[Path]:
    """Every file below a folder, sorted by name, a folder's files before its subfolders.

    Hidden names, system folders, pipes, links to folders and the resolved folders in `excluded` are passed over.
    """
    waiting = [folder]
    while waiting:
        parent, subfolders = waiting.pop(), []
        try:
            with os.scandir(parent) as listing:
                entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda entry: entry.name)
        except OSError as error:
            on_error(error)
            continue
        for entry in entries:
            path = parent / entry.name
            if entry.is_symlink():
                if not (os.path.isdir(path) or is_pipe_or_device(path)):  # noqa: PTH112
                    yield path  # a broken link too, so that it is reported
            elif entry.is_file():
                yield path
            elif entry.is_dir() and entry.name.lower() not in _SYSTEM_FOLDERS and path.resolve() not in excluded:
                subfolders.append(path)
        waiting += reversed(subfolders)


def find_images(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Walk a folder and its subfolders for images, lazily.

    Hidden names, system folders such as `@eaDir`, pipes and links to folders are passed over.

    Args:
        folder: Where to start.

    Returns:
        The files that have an image's suffix, by name, a folder's files before its subfolders.

    Example:
        >>> [path.name for path in facesweep.find_images(facesweep.sample_photo().parent)]
        ['astronaut.jpg']
    """
    return (path for path in walk(Path(folder)) if path.suffix.lower() in IMAGE_SUFFIXES)
