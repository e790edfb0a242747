"""Reading a JPEG that has all of its pixels but no end marker, as some cameras write them."""

import io
import re

from PIL import Image, ImageChops

_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_PROGRESSIVE_FRAME, _SCAN = b"\xc2", b"\xda"


def _has_every_scan(data: bytes) -> bool:
    """Whether a progressive JPEG has begun to give the last bit of every coefficient."""
    missing, position = {(0, 0)}, 0
    while marker := _MARKER.search(data, position):
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        header = data[marker.end() + 2 : position]
        if marker[1] == _PROGRESSIVE_FRAME:
            missing = {(component, index) for component in header[6::3] for index in range(64)}
        elif marker[1] == _SCAN and position < len(data) and not header[-1] & 15:
            missing -= {(part, index) for part in header[1:-3:2] for index in range(header[-3], header[-2] + 1)}
    return not missing


def decode_unended(data: bytes, size: tuple[int, int], is_progressive: bool) -> Image.Image | None:
    """The picture, at `size` or larger, or None if pixels are missing.

    The decoder reads a little ahead, so it is given filler. If it used the filler, another one changes the picture.
    """
    if is_progressive and not _has_every_scan(data):
        return None
    pictures = []
    for filler in (b"\x00", b"\xaa"):
        ending = filler * 16 + b"\xff\xd9" * is_progressive
        picture = Image.open(io.BytesIO(data.removesuffix(b"\xff") + ending), formats=["JPEG"])
        picture.draft(None, size)
        try:
            picture.load()
        except OSError:
            return None
        pictures.append(picture)
    return None if ImageChops.difference(*pictures).getbbox(alpha_only=False) else pictures[0]
