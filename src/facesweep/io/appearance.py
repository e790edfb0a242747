"""Reading a photo in order to copy it: as bright as it is, with its transparency, colour profile and resolution."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from facesweep.errors import ImageError
from facesweep.io.images import (
    MOST_PIXELS,
    ImageSource,
    check_size,
    exif_of,
    file_contents,
    is_deep,
    is_sideways,
    opened,
    pixels_of,
    read_pixels,
    upright,
)
from facesweep.io.looping import plays_of
from facesweep.memory import reserve

# In other formats a further image is a preview, a depth map or a second eye, and is dropped.
_FORMATS_WITH_FRAMES = ("GIF", "PNG", "WEBP", "AVIF", "TIFF")
_KEPT_INFO = ("icc_profile", "gamma", "chromaticity", "srgb", "duration")
_GREY_MODES = ("1", "L", "LA", "La")
_PROFILE_SPACES = {"L": b"GRAY", "LA": b"GRAY", "RGB": b"RGB ", "RGBA": b"RGB ", "CMYK": b"CMYK"}


class Page(NamedTuple):
    picture: Image.Image
    """An upright copy in L, LA, RGB or RGBA, with only the `info` that says how it looks."""
    finer: np.ndarray | None
    """Of a deep image, the pixels for detection, which keep more levels of a dark one."""


def _profile(image: Image.Image) -> bytes | None:
    """The colour profile, unless it is for other channels than the image's, when viewers ignore it."""
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) and profile[16:20] == _PROFILE_SPACES.get(image.mode) else None


def in_srgb(picture: Image.Image) -> Image.Image:
    """The same colours in RGB or RGBA, for where the picture's profile cannot go along."""
    converted = picture.convert("RGBA" if "A" in picture.mode else "RGB")
    if profile := _profile(picture):
        from PIL import ImageCms

        colours, srgb = picture.convert(picture.mode.removesuffix("A")), ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # viewers too ignore a damaged profile
            managed = ImageCms.profileToProfile(colours, io.BytesIO(profile), srgb, outputMode="RGB")
            assert managed is not None
            converted = Image.merge(converted.mode, managed.split() + converted.split()[3:])
    converted.info = {key: value for key, value in picture.info.items() if key != "icc_profile"}
    return converted


def in_colour(picture: Image.Image) -> Image.Image:
    return picture if picture.mode.startswith("RGB") else in_srgb(picture)


def on_white(picture: Image.Image) -> Image.Image:
    if "A" not in picture.mode:
        return picture
    flat = Image.new(picture.mode.removesuffix("A"), picture.size, "white")
    flat.paste(picture, mask=picture)
    flat.info = picture.info.copy()
    return flat


def _resolution(image: Image.Image) -> tuple[float, float] | None:
    """Dots per inch, across and down as the image is stored."""
    with suppress(TypeError, ValueError, KeyError, ZeroDivisionError):
        if "dpi" in image.info:
            across, down = map(float, image.info["dpi"])
        else:
            tags, exif = ExifTags.Base, exif_of(image)
            units_per_inch = {2: 1, 3: 2.54}[exif.get(tags.ResolutionUnit, 2)]
            across, down = (float(exif[tag]) * units_per_inch for tag in (tags.XResolution, tags.YResolution))
        if 1 < across < 65535 and 1 < down < 65535:
            return across, down
    return None


def _from_deep(image: Image.Image, bits: int | None) -> Image.Image:
    values = np.asarray(image)
    if bits is None:  # floats and wide integers have no agreed white
        grey = Image.fromarray(pixels_of(image))
    else:
        levels = (np.arange(2**bits) * (255 / (2**bits - 1))).round().astype(np.uint8)
        grey = Image.fromarray(levels[values])
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _bits(image: Image.Image) -> int | None:
    if image.mode.startswith("I;16"):
        return getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, [16])[0]
    return 16 if (image.format, image.mode) == ("PPM", "I") else None


def _in_eight_bits(image: Image.Image, bits: int | None) -> Image.Image:
    if is_deep(image):
        return _from_deep(image, bits)
    if image.mode == "CMYK":
        return in_srgb(image)
    key = image.info.get("transparency")
    if isinstance(key, tuple) and max(key) > 255:  # Pillow cuts a 16-bit PNG's colours to 8 bits, but not its key
        image = image.copy()
        image.info["transparency"] = tuple(value >> 8 for value in key)
    return image.convert(("L" if image.mode in _GREY_MODES else "RGB") + "A" * image.has_transparency_data)


def _shown(frame: Image.Image) -> Page:
    is_turned_tiff = getattr(frame, "tag_v2", {}).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    stored = upright(frame)
    picture = _in_eight_bits(stored, _bits(frame))
    picture.info = {key: frame.info[key] for key in _KEPT_INFO if key in frame.info}
    if not _profile(picture):
        picture.info.pop("icc_profile", None)
    if dpi := _resolution(frame):
        picture.info["dpi"] = dpi[::-1] if is_turned_tiff or is_sideways(frame) else dpi
    return Page(picture, pixels_of(stored) if is_deep(stored) else None)


def read_picture(source: ImageSource) -> Image.Image:
    """As `Page.picture`. Of several frames or pages, the first."""
    if isinstance(source, np.ndarray):
        return Image.fromarray(read_pixels(source))
    with opened(source) as image:
        return _shown(image).picture


def callers_picture(image: ImageSource, bgr: bool, alpha: bool) -> Image.Image:
    """`read_picture`, with the options that `draw` and `crop` have."""
    if bgr and isinstance(image, np.ndarray) and (pixels := read_pixels(image)).ndim == 3:
        return Image.fromarray(pixels[..., ::-1])
    picture = read_picture(image)
    return picture if alpha else on_white(picture)


def read_pages(source: Path) -> Iterator[Page]:
    """Each frame or page. An animation's `info` has its "plays"."""
    with opened(source) as image:
        has_frames = image.format in _FORMATS_WITH_FRAMES and getattr(image, "is_animated", False)
        plays, area = plays_of(image, file_contents(image) if has_frames and image.format == "AVIF" else b""), 0
        reserve(image.width * image.height * (getattr(image, "n_frames", 1) if has_frames else 1))
        for frame in ImageSequence.Iterator(image) if has_frames else [image]:
            if has_frames and frame.info.get("default_image") and not frame.tell():
                continue  # a stand-in for viewers that cannot animate a PNG
            area += frame.width * frame.height
            check_size(*frame.size)
            if area > 4 * MOST_PIXELS:
                raise ImageError(f"its frames add up to more than {4 * MOST_PIXELS // 10**6} megapixels")
            reserve(area)
            page = _shown(frame)
            page.picture.info["plays"] = plays
            if not has_frames:
                image.close()  # frees its pixels
            yield page


def with_pixels(picture: Image.Image, pixels: np.ndarray) -> Image.Image:
    edited = Image.fromarray(pixels)
    edited.info = picture.info.copy()
    return edited


def has_transparency(source: ImageSource) -> bool:
    with opened(source) as image:
        return image.has_transparency_data
