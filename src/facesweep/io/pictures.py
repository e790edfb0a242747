"""Writing pictures that carry nothing but their pixels, a colour profile and our name."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from facesweep.errors import ImageError, OutputError
from facesweep.io.images import opened
from facesweep.io.writing import Output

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


def picture_mark(path: Path) -> str:
    """The `Output.mark` that it was written with, if any."""
    try:
        with opened(path) as image:
            return str(image.getexif().get(ExifTags.Base.Software) or image.info.get("comment", b"").decode("latin-1"))
    except ImageError:
        return ""


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise OutputError(f"{path}: a picture's name must end in one of {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def write_picture(frames: Sequence[Image.Image], output: Output, **settings: Any) -> None:
    """Write a still picture, an animation or pages, in the format that the name says."""
    kind, exif = picture_format(output.path), Image.Exif()
    exif[ExifTags.Base.Software] = output.mark
    settings |= {"comment": output.mark} if kind == "GIF" else {"exif": exif}
    settings |= {"compression": "tiff_adobe_deflate"} if kind == "TIFF" else {"quality": 92, "compress_level": 3}
    if len(frames) > 1:
        if kind == "JPEG":
            raise OutputError(f"{output.path}: a JPEG cannot hold {len(frames)} frames or pages")
        settings |= {"save_all": True, "append_images": frames[1:]}
    encoded = io.BytesIO()  # given a real file, Pillow overlooks a full disk
    try:
        frames[0].save(encoded, kind, **settings)
    except (OSError, ValueError, RuntimeError) as error:  # such as a size that the format cannot hold
        raise OutputError(f"{output.path}: it cannot be written ({error})") from None
    output.write(encoded.getbuffer())
