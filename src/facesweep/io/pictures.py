"""Writing pictures that carry nothing but their pixels, a colour profile and our name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from facesweep.errors import ImageError, OutputError
from facesweep.io.atomic import replacing
from facesweep.io.images import opened

MARK = "facesweep"
"""Outputs name us as their software, so that a later run can tell them from the user's own files."""
FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".gif": "GIF",
}


def is_our_picture(path: Path) -> bool:
    try:
        with opened(path) as image:
            return image.getexif().get(ExifTags.Base.Software) == MARK or image.info.get("comment") == MARK.encode()
    except ImageError:
        return False


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise OutputError(f"{path}: a picture's name must end in one of {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def write_picture(frames: Sequence[Image.Image], path: Path, **settings: Any) -> None:
    """Write a still picture, an animation or pages, in the format that the name says."""
    kind, exif = picture_format(path), Image.Exif()
    exif[ExifTags.Base.Software] = MARK
    settings |= {"comment": MARK} if kind == "GIF" else {"exif": exif}
    settings |= {"compression": "tiff_adobe_deflate"} if kind == "TIFF" else {"quality": 92, "compress_level": 3}
    if len(frames) > 1:
        if kind == "JPEG":
            raise OutputError(f"{path}: a JPEG cannot hold {len(frames)} frames or pages")
        settings |= {"save_all": True, "append_images": frames[1:]}
    with replacing(path) as draft:
        try:
            frames[0].save(draft, kind, **settings)
        except (ValueError, RuntimeError) as error:  # such as a size that the format cannot hold
            raise OSError(str(error)) from None
