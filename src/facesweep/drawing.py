"""Pictures of results."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from facesweep.detections import Detection, Detections
from facesweep.io.appearance import in_colour, on_white, read_picture
from facesweep.io.images import ImageSource, read_pixels

_GREEN, _YELLOW = (40, 220, 90), (255, 220, 0)


def _picture(image: ImageSource, bgr: bool, alpha: bool) -> Image.Image:
    if bgr and isinstance(image, np.ndarray) and (pixels := read_pixels(image)).ndim == 3:
        return Image.fromarray(pixels[..., ::-1])
    picture = read_picture(image)
    return picture if alpha else on_white(picture)


def _each(detections: Detections | Detection) -> Iterable[Detection]:
    return [detections] if isinstance(detections, Detection) else detections


def draw(
    image: ImageSource, detections: Detections | Detection, *, bgr: bool = False, alpha: bool = False
) -> Image.Image:
    """Draw each detection's box, class, score, track number and landmarks.

    Args:
        image: The image that was given to `detect`.
        detections: All that it gave, some of them, or one.
        bgr: Whether an array's channels are in OpenCV's order.
        alpha: Keep a file's transparency, in an alpha channel. By default it becomes white, which a JPEG can hold.

    Returns:
        An upright copy in RGB, whatever `bgr` is. Its `info` has the file's `icc_profile` and `dpi`.

    Example:
        >>> photo = facesweep.sample_photo()
        >>> facesweep.draw(photo, facesweep.detect(photo)).save("drawn.jpg")
    """
    picture = in_colour(_picture(image, bgr, alpha))
    pen = ImageDraw.Draw(picture)
    thickness = max(2, round(max(picture.size) / 500))
    font = ImageFont.load_default(6 * thickness)
    for x, y, width, height, score, _, track, landmarks, class_name in _each(detections):
        pen.rectangle((x, y, x + width, y + height), outline=_GREEN, width=thickness)
        for point in [] if landmarks is None else landmarks.tolist():
            pen.circle(point, max(1, min(1.5 * thickness, height / 30)), _YELLOW)  # dots must not hide a small face
        label = " ".join([*(class_name or "").split(), *[f"#{track}"] * (track is not None), f"{score:.2f}"])
        pen.text((x, max(y - 7 * thickness, 0)), label, _GREEN, font, stroke_width=1, stroke_fill="black")
    return picture


def _crop_one(picture: Image.Image, detection: Detection, margin: float, size: int | None) -> Image.Image:
    width, height = detection.width * (1 + 2 * margin), detection.height * (1 + 2 * margin)
    if size is not None:
        width = height = min(max(width, height), *picture.size)
    left, top = detection.x + (detection.width - width) / 2, detection.y + (detection.height - height) / 2
    if size is not None:  # a square is moved into the picture, so that it is neither padded nor stretched
        left, top = min(max(left, 0), picture.width - width), min(max(top, 0), picture.height - height)
    box = max(left, 0), max(top, 0), min(left + width, picture.width), min(top + height, picture.height)
    if size is not None:
        return picture.resize((size, size), Image.Resampling.LANCZOS, box)
    x, y = int(box[0]), int(box[1])
    return picture.crop((x, y, max(round(box[2]), x + 1), max(round(box[3]), y + 1)))


def crop(
    image: ImageSource,
    detections: Detections | Detection,
    margin: float = 0.0,
    size: int | None = None,
    *,
    bgr: bool = False,
    alpha: bool = False,
) -> list[Image.Image]:
    """Cut each detection out of its image.

    Args:
        image: The image that was given to `detect`.
        detections: All that it gave, some of them, or one.
        margin: Added on every side, as a share of the box.
        size: Make the crops squares of this many pixels. They are moved into the image, never padded or stretched.
        bgr: Whether an array's channels are in OpenCV's order.
        alpha: Keep a file's transparency, in an alpha channel. By default it becomes white, which a JPEG can hold.

    Returns:
        A list, even for one detection, of pictures in RGB or grey, whatever `bgr` is. Their `info` has the file's
        `icc_profile` and `dpi`.

    Example:
        >>> photo = facesweep.sample_photo()
        >>> (portrait,) = facesweep.crop(photo, facesweep.detect(photo)[0], margin=0.3, size=256)
        >>> portrait.size
        (256, 256)
    """
    if not margin >= 0 or (size is not None and size < 1):
        raise ValueError(f"the margin must be 0 or more and the size 1 or more, not {margin} and {size}")
    picture = _picture(image, bgr, alpha)
    return [_crop_one(picture, detection, margin, size) for detection in _each(detections)]
