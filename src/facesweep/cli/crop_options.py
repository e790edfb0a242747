"""The options of `detect --crop`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facesweep.cli import shared
from facesweep.options import DEFAULT_QUALITY

if TYPE_CHECKING:
    from facesweep.batch.crops import CropFiles

_LONGEST_SIDE = 8192
_LOSSY, _LOSSLESS = ("jpg", "webp", "avif"), ("png", "tif")


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})(?:[xX×](\d{1,9}))?", text.strip())
    width, height = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not (1 <= width <= _LONGEST_SIDE and 1 <= height <= _LONGEST_SIDE):
        raise ValueError(f"'{text}' is not a size such as 256 or 413x531, with sides from 1 to {_LONGEST_SIDE}")
    return width, height


_OPTIONS = [
    click.option("--crop", type=shared.FOLDER, help="Write each object as a picture into this folder."),
    click.option("--crop-margin", type=click.FloatRange(0, 10), default=0.0, help="Added on each side, in box sizes."),
    click.option("--crop-size", type=_size, metavar="SIZE", help="The crops' size in pixels, as in 256 or 413x531."),
    click.option("--crop-align", is_flag=True, help="Set faces upright. At size 112, that is ArcFace's template."),
    click.option("--crop-largest", is_flag=True, help="Crop only the largest object of each image."),
    click.option("--crop-thumbnail", is_flag=True, help="One crop of each image, which keeps all its objects."),
    click.option(
        "--crop-format",
        type=click.Choice([*_LOSSY, *_LOSSLESS], case_sensitive=False),
        show_default="jpg, or png for a PNG or transparency",
    ),
    click.option(
        "--crop-quality",
        type=click.IntRange(1, 100),
        show_default=str(DEFAULT_QUALITY),
        help=f"For {', '.join(_LOSSY)}.",
    ),
]


def crop_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def crop_files(
    crop: Path | None,
    crop_margin: float,
    crop_size: tuple[int, int] | None,
    crop_align: bool,
    crop_largest: bool,
    crop_thumbnail: bool,
    crop_format: str | None,
    crop_quality: int | None,
) -> CropFiles | None:
    from facesweep.batch.crops import CropFiles
    from facesweep.cropping import Framing

    if crop is None:
        if crop_align or crop_largest or crop_thumbnail or crop_format or crop_quality:
            raise click.UsageError("The options for crops need --crop, with a folder.")
        return None
    if crop_quality and crop_format in _LOSSLESS:
        raise click.UsageError(f"{crop_format} is lossless, so it takes no --crop-quality.")
    with shared.usage_errors():
        framing = Framing(crop_margin, crop_size, crop_align, crop_largest, crop_thumbnail)
    return CropFiles(crop.absolute(), crop, framing, crop_format, crop_quality or DEFAULT_QUALITY)
