"""Turning whatever a user calls an image into 8-bit pixels, the way up that a viewer shows them."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from facesweep.errors import ImageError, cause_of
from facesweep.io.addresses import refuse_address, without_secrets
from facesweep.io.jpeg import decode_unended
from facesweep.memory import reserve
from facesweep.threads import spans

type ImageSource = str | os.PathLike[str] | IO[bytes] | bytes | bytearray | memoryview | Image.Image | np.ndarray

MOST_PIXELS = 250_000_000
_MOST_COPIED_WHOLE, _STRIP_PIXELS = 8_000_000, 1 << 17
_COMMON_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM")
_OTHER_FORMATS = ("WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000")
_SIDEWAYS = (5, 6, 7, 8)
_UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow has only a process-wide limit, which is below what cameras make. A host program's own setting is kept.
if Image.MAX_IMAGE_PIXELS == 1024**3 // 4 // 3:
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS


@cache
def _register_other_formats() -> None:
    import pillow_heif

    Image.init()
    if "HEIF" not in Image.OPEN:
        pillow_heif.register_heif_opener()


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise ImageError(f"{width}×{height} is more than the limit of {MOST_PIXELS // 10**6} megapixels")
    if not width or not height:
        raise ImageError(f"it has no pixels ({width}×{height})")


def _check_not_raw(image: Image.Image) -> None:
    """A camera's raw file is a TIFF whose first page is a preview."""
    tags = getattr(image, "tag_v2", {})
    is_preview = ExifTags.Base.SubIFDs in tags and tags.get(ExifTags.Base.NewSubfileType, 0) & 1
    if is_preview or ExifTags.Base.DNGVersion in tags:
        raise ImageError("it is a camera's raw file, of which only a preview can be read. Export a JPEG or a TIFF")


def _open(file: IO[bytes]) -> Image.Image:
    try:
        return Image.open(file, formats=_COMMON_FORMATS)
    except UnidentifiedImageError:
        _register_other_formats()  # these take long to import
        return Image.open(file, formats=[name for name in _OTHER_FORMATS if name in Image.OPEN])


def name_of(source: ImageSource) -> str:
    if isinstance(source, str | os.PathLike):
        return without_secrets(os.fspath(source))
    name = getattr(source, "filename", None) or getattr(source, "name", None)
    return name if name and isinstance(name, str) else "image"


def _contents(file: Any) -> bytes:
    """All of a caller's file. It stays open and at its position, so that they can crop from it or store it next."""
    if not isinstance(file.read(0), bytes):
        raise ImageError("its read() does not give bytes. Pass a file that is open in binary mode")
    if not (hasattr(file, "seekable") and file.seekable()):
        return file.read()
    position = file.tell()
    file.seek(0)
    contents = file.read()
    file.seek(position)
    return contents


def _as_file(source: Any) -> IO[bytes]:
    if isinstance(source, str | os.PathLike):
        return open(source, "rb")  # noqa: PTH123 - parsing a path takes longer than opening it
    return io.BytesIO(_contents(source) if hasattr(source, "read") else bytes(source))


@contextmanager
def opened(source: ImageSource) -> Iterator[Image.Image]:
    """The undecoded image. Any failure inside the block becomes an ImageError that names it."""
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview | Image.Image) and not hasattr(
        source, "read"
    ):
        raise TypeError(f"an image is a path, a file, bytes, a Pillow image or an array, not {type(source).__name__}")
    refuse_address(source)
    name = name_of(source)
    try:
        if isinstance(source, Image.Image):
            check_size(*source.size)
            yield source
            return
        with _as_file(source) as file:
            if not file.seekable():
                file = io.BytesIO(file.read())
            with _open(file) as image:
                check_size(*image.size)
                _check_not_raw(image)
                yield image
    except UnidentifiedImageError:
        raise ImageError(f"{name}: it is not an image in a known format, or its header is damaged") from None
    except Image.DecompressionBombError:
        raise ImageError(f"{name}: it has more than the limit of {MOST_PIXELS // 10**6} megapixels") from None
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from None
    except Exception as error:  # each decoder has its own ways to fail
        raise ImageError(f"{name}: {cause_of(error, 'it cannot be decoded')}") from None


def _as_bytes(values: np.ndarray) -> np.ndarray:
    """Scale by the range that the values use: 0 to 1, 0 to 255, or as many bits as the brightest needs."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "buif":
        raise ImageError(f"pixels must be real numbers, not {values.dtype}")
    darkest, brightest = float(values.min()), float(values.max())
    if not np.isfinite([darkest, brightest]).all():
        raise ImageError("some pixels are not finite numbers")
    if darkest < -0.25 * brightest:
        raise ImageError(f"pixels run from {darkest:g} to {brightest:g}, and should start at 0")
    if values.dtype.kind in "ui":
        return (np.maximum(values, 0) >> max(0, int(brightest).bit_length() - 8)).astype(np.uint8)
    # Resampling overshoots a little, which must not change how the range is read.
    white = 1 if brightest < 2 else 255 if brightest < 384 else 2 ** int(brightest).bit_length()
    return (values * np.float32(255 / white) + np.float32(0.5)).clip(0, 255).astype(np.uint8)


def _without_alpha(image: Image.Image) -> np.ndarray:
    background = Image.new("RGB", image.size, "white")
    background.paste(image, mask=image)
    return _as_array(background)


def _from_array(array: np.ndarray) -> np.ndarray:
    try:
        if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
            raise ImageError(f"its shape is {array.shape}; expected (height, width) or (height, width, 1 to 4)")
        check_size(array.shape[1], array.shape[0])
        # An array's last channel is as often padding as alpha, so it is left out.
        return _as_bytes(array if array.ndim == 2 else array[..., 0] if array.shape[2] < 3 else array[..., :3])
    except ImageError as error:
        raise ImageError(f"image array: {error}") from None


def exif_of(image: Image.Image) -> Image.Exif:
    """The EXIF block alone. Pillow's own answer mixes in an orientation from XMP, which viewers ignore."""
    bare = Image.Image()
    bare.info = {key: image.info[key] for key in ("exif", "Raw profile type exif") if key in image.info}
    if bare.info:
        with suppress(Exception):  # a damaged block does not make the pixels any worse
            return bare.getexif()
    return Image.Exif()


def _orientation(image: Image.Image) -> int:
    """The turn that is left to do after decoding. TIFF and HEIF are turned as they are decoded."""
    with suppress(Exception):  # a tag is parsed only when it is asked for
        if hasattr(image, "tag_v2") and "xmp" in image.info and ExifTags.Base.Orientation not in image.tag_v2:
            by_xmp = image.getexif().get(ExifTags.Base.Orientation, 1)  # Pillow will obey it, so it is undone
            return {6: 8, 8: 6}.get(by_xmp) or by_xmp
        return exif_of(image).get(ExifTags.Base.Orientation, 1)
    return 1


def is_sideways(image: Image.Image) -> bool:
    return _orientation(image) in _SIDEWAYS


def file_contents(image: Any) -> bytes:
    """The file of an image that has not been decoded."""
    return _contents(image.fp)


def _decoded(image: Image.Image) -> Image.Image:
    reserve(image.width * image.height)
    try:
        image.load()
    except OSError:
        if image.format != "JPEG" or not (
            whole := decode_unended(file_contents(image), image.size, "progressive" in image.info)
        ):
            raise
        return whole
    return image


def upright(image: Image.Image) -> Image.Image:
    if image.format == "PNG":
        _decoded(image)  # its EXIF may follow its pixels
    turn = _UPRIGHTING.get(_orientation(image))
    image = _decoded(image)
    return image if turn is None else image.transpose(turn)


def displayed_size(source: ImageSource) -> tuple[int, int]:
    """Width and height, from the header where that is enough."""
    with opened(source) as image:
        if image.format == "PNG" and "exif" not in image.info:
            _decoded(image)  # its EXIF may follow its pixels
        return (image.height, image.width) if is_sideways(image) else image.size


def is_deep(image: Image.Image) -> bool:
    return image.mode in ("I", "F") or image.mode.startswith("I;16")


def _as_array(image: Image.Image) -> np.ndarray:
    """Of L or RGB. Pillow copies a photo twice to give its pixels, which for a large one is cheaper in strips."""
    width, height = image.size
    if width * height <= _MOST_COPIED_WHOLE:
        return np.asarray(image)
    pixels = np.empty((height, width, 3) if image.mode == "RGB" else (height, width), np.uint8)
    for rows in spans(height, 1 + _STRIP_PIXELS // width):
        pixels[rows] = np.asarray(image.crop((0, rows.start, width, rows.stop)))
    pixels.flags.writeable = False
    return pixels


def pixels_of(image: Image.Image) -> np.ndarray:
    if is_deep(image):
        return _as_bytes(np.asarray(image))
    if image.has_transparency_data:
        return _without_alpha(image.convert("RGBA"))
    return _as_array(image if image.mode in ("L", "RGB") else image.convert("L" if image.mode == "1" else "RGB"))


def read_reduced(
    source: ImageSource, most_reduction: Callable[[int, int], float]
) -> tuple[np.ndarray, tuple[int, int]]:
    """The pixels, and the image's full width and height.

    A JPEG is decoded up to `most_reduction(width, height)` times smaller.
    """
    if isinstance(source, np.ndarray):
        pixels = _from_array(source)
        return pixels, (pixels.shape[1], pixels.shape[0])
    with opened(source) as image:
        width, height = image.size
        reduction = most_reduction(width, height)
        if reduction >= 2 and image is not source and image.format in ("JPEG", "MPO"):
            if "progressive" in image.info:
                reserve(width * height)  # its decoder holds every coefficient, whatever the reduction
            image.draft(None, (max(1, int(width / reduction)), max(1, int(height / reduction))))
            return pixels_of(upright(image)), (height, width) if is_sideways(image) else (width, height)
        shown = upright(image)
        return pixels_of(shown), shown.size


def read_pixels(source: ImageSource) -> np.ndarray:
    """uint8 pixels of shape (height, width) or (height, width, 3). Of several frames or pages, the first."""
    return read_reduced(source, lambda width, height: 1)[0]
