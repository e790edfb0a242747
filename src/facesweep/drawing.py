"""Pictures of results."""

from PIL import Image, ImageDraw, ImageFont

from facesweep.detections import Detection, Detections
from facesweep.io.images import ImageSource, read_pixels

_GREEN = (40, 220, 90)


def draw(image: ImageSource, detections: Detections) -> Image.Image:
    """An upright RGB copy of the image with a box and a score on each detection."""
    picture = Image.fromarray(read_pixels(image)).convert("RGB")
    pen = ImageDraw.Draw(picture)
    thickness = max(2, round(max(picture.size) / 500))
    font = ImageFont.load_default(6 * thickness)
    for found, box in zip(detections, detections.xyxy.tolist(), strict=True):
        pen.rectangle(box, outline=_GREEN, width=thickness)
        label = f"{found.score:.2f}" if found.track is None else f"#{found.track} {found.score:.2f}"
        pen.text((found.x, max(found.y - 7 * thickness, 0)), label, _GREEN, font, stroke_width=1, stroke_fill="black")
    return picture


def _crop_one(picture: Image.Image, found: Detection, margin: float, size: int | None) -> Image.Image:
    width, height = found.width * (1 + 2 * margin), found.height * (1 + 2 * margin)
    if size is not None:
        width = height = min(max(width, height), *picture.size)
    left, top = found.x + (found.width - width) / 2, found.y + (found.height - height) / 2
    if size is not None:  # a square is moved into the picture, so that it is neither padded nor stretched
        left, top = min(max(left, 0), picture.width - width), min(max(top, 0), picture.height - height)
    box = max(left, 0), max(top, 0), min(left + width, picture.width), min(top + height, picture.height)
    if size is not None:
        return picture.resize((size, size), Image.Resampling.LANCZOS, box)
    x, y = int(box[0]), int(box[1])
    return picture.crop((x, y, max(round(box[2]), x + 1), max(round(box[3]), y + 1)))


def crop(image: ImageSource, detections: Detections, margin: float = 0.0, size: int | None = None) -> list[Image.Image]:
    """Each detection cut out, with `margin` times its size added on every side; if `size` is given, as a square."""
    if not margin >= 0 or (size is not None and size < 1):
        raise ValueError(f"the margin must be 0 or more and the size 1 or more, not {margin} and {size}")
    picture = Image.fromarray(read_pixels(image))
    return [_crop_one(picture, found, margin, size) for found in detections]
