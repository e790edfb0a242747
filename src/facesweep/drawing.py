"""Drawing detections on their picture."""

from PIL import Image, ImageDraw, ImageFont

from facesweep.detections import Detection, Detections, each_of
from facesweep.io.appearance import callers_picture, in_colour
from facesweep.io.images import ImageSource

_GREEN, _YELLOW = (40, 220, 90), (255, 220, 0)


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
    picture = in_colour(callers_picture(image, bgr, alpha))
    pen = ImageDraw.Draw(picture)
    thickness = max(2, round(max(picture.size) / 500))
    font = ImageFont.load_default(6 * thickness)
    for x, y, width, height, score, _, track, landmarks, class_name in each_of(detections):
        pen.rectangle((x, y, x + width, y + height), outline=_GREEN, width=thickness)
        for point in [] if landmarks is None else landmarks.tolist():
            pen.circle(point, max(1, min(1.5 * thickness, height / 30)), _YELLOW)  # dots must not hide a small face
        label = " ".join([*(class_name or "").split(), *[f"#{track}"] * (track is not None), f"{score:.2f}"])
        left = max(min(x, picture.width - pen.textlength(label, font) - 1), 0)
        pen.text((left, max(y - 7 * thickness, 0)), label, _GREEN, font, stroke_width=1, stroke_fill="black")
    return picture
