"""Writing pictures that carry nothing but what they look like, and our mark."""

import io
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

from facesweep.errors import ImageError, OutputError
from facesweep.io.appearance import in_srgb, on_white
from facesweep.io.images import exif_of, opened
from facesweep.io.looping import loop_setting, set_avif_plays
from facesweep.io.writing import Output
from facesweep.options import DEFAULT_QUALITY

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
            tags = getattr(image, "tag_v2", None) or exif_of(image)
            return str(tags.get(ExifTags.Base.Software) or image.info.get("comment", b"").decode("latin-1"))
    except ImageError:
        return ""


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise OutputError(f"{path}: a picture's name must end in one of {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def _fitted(picture: Image.Image, kind: str) -> Image.Image:
    """What looks the same in a format that lacks transparency, profiles or grey."""
    if kind == "JPEG":
        return on_white(picture)
    is_stored_as_rgb = (kind, picture.mode) in (("WEBP", "L"), ("WEBP", "LA"), ("AVIF", "LA"), ("GIF", "LA"))
    return in_srgb(picture) if is_stored_as_rgb or (kind == "GIF" and "icc_profile" in picture.info) else picture


def _png_colour_chunks(info: dict[Any, Any]) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    for name, values in ((b"gAMA", [info["gamma"]] if "gamma" in info else []), (b"cHRM", info.get("chromaticity"))):
        if values:
            chunks.add(name, b"".join(round(value * 100_000).to_bytes(4) for value in values))
    if "srgb" in info:
        chunks.add(b"sRGB", bytes([info["srgb"]]))
    return chunks


def _settings(picture: Image.Image, kind: str, mark: str, quality: int) -> dict[str, Any]:
    if kind == "GIF":
        return {"comment": mark}
    exif, tags = Image.Exif(), ExifTags.Base
    exif[tags.Software] = mark
    settings = {"exif": exif, "icc_profile": picture.info.get("icc_profile")}
    if dpi := picture.info.get("dpi"):
        settings["dpi"] = dpi
        if kind in ("WEBP", "AVIF"):
            exif.update({tags.XResolution: dpi[0], tags.YResolution: dpi[1], tags.ResolutionUnit: 2})
    if kind == "PNG":
        return settings | {"compress_level": 3, "pnginfo": _png_colour_chunks(picture.info)}
    return settings | ({"compression": "tiff_adobe_deflate"} if kind == "TIFF" else {"quality": quality})


def _encode(frames: Sequence[Image.Image], kind: str, mark: str, quality: int) -> memoryview:
    first, *others = frames = [_fitted(frame, kind) for frame in frames]
    settings, plays = _settings(first, kind, mark, quality), first.info.get("plays", 1)
    if others and kind == "TIFF":
        for page in others:
            page.encoderinfo = _settings(page, kind, mark, quality)
    elif others:
        if kind == "JPEG":
            raise ValueError(f"a JPEG cannot hold {len(frames)} frames or pages")
        if any(frame.size != first.size for frame in others):
            raise ValueError("only a TIFF can hold pages of different sizes")
        settings["duration"] = [round(frame.info.get("duration", 0)) for frame in frames]
        settings |= {"loop": loop_setting(kind, plays)} | ({"disposal": 2} if kind == "GIF" else {})
    encoded = io.BytesIO()  # given a real file, Pillow overlooks a full disk
    first.save(encoded, kind, save_all=bool(others), append_images=others, **settings)
    if others and plays and kind == "AVIF":
        set_avif_plays(encoded.getbuffer(), plays)
    return encoded.getbuffer()


def write_picture(frames: Sequence[Image.Image], output: Output, quality: int = DEFAULT_QUALITY) -> None:
    """Write a still, an animation or pages, as `io.appearance` reads them, in the format that the name says."""
    kind = picture_format(output.path)
    try:
        encoded = _encode(frames, kind, output.mark, quality)
    except (OSError, ValueError, RuntimeError, struct.error) as error:  # such as a size that the format cannot hold
        raise OutputError(f"{output.path}: it cannot be written ({error})") from None
    output.write(encoded)
