"""How many times an animation plays, with 0 for ever. Each format counts in its own way."""

import struct

from PIL import Image

_UNKNOWN_DURATIONS = (2**32 - 1, 2**64 - 1)
_MOST_PLAYS = 65535


def _boxes(data: bytes | memoryview, route: str, start: int = 0, end: int | None = None) -> list[int]:
    """Where the contents of the boxes at a route such as "moov/trak" start, in an AVIF file."""
    name, _, rest = route.partition("/")
    found, end = [], len(data) if end is None else end
    while start + 8 <= end:
        size, kind = struct.unpack_from(">I4s", data, start)
        if kind == name.encode():
            found += _boxes(data, rest, start + 8, min(start + size, end)) if rest else [start + 8]
        start += size if size >= 8 else end
    return found


def _duration(data: bytes | memoryview, box: int, offsets: tuple[int, int]) -> slice:
    """A box's duration field, whose place and size depend on the box's version."""
    is_wide = data[box] == 1
    return slice(box + offsets[is_wide], box + offsets[is_wide] + (8 if is_wide else 4))


_EDITS, _TRACK, _MOVIE = "moov/trak/edts/elst", "moov/trak/tkhd", "moov/mvhd"
_DURATION_OFFSETS = {_EDITS: (8, 8), _TRACK: (20, 28), _MOVIE: (16, 24)}


def _durations(data: bytes | memoryview, route: str) -> list[slice]:
    return [_duration(data, box, _DURATION_OFFSETS[route]) for box in _boxes(data, route)]


def _avif_plays(data: bytes) -> int:
    """A track repeats its edit list, if that is flagged so, for as long as the track lasts. Pillow ignores this."""
    edits = _boxes(data, _EDITS)
    if not edits:
        return 0
    if not data[edits[0] + 3] & 1:
        return 1
    once, total = (int.from_bytes(data[_durations(data, route)[0]]) for route in (_EDITS, _TRACK))
    return 0 if total in _UNKNOWN_DURATIONS or not once else -(-total // once)


def set_avif_plays(data: memoryview, plays: int) -> None:
    """Change an animation that Pillow wrote, which plays for ever."""
    once = int.from_bytes(data[_durations(data, _EDITS)[0]])
    for box in _boxes(data, _EDITS):
        data[box + 3] = plays > 1
    for field in _durations(data, _TRACK) + _durations(data, _MOVIE):
        data[field] = (once * plays).to_bytes(field.stop - field.start)


def plays_of(image: Image.Image, data: bytes) -> int:
    """`data` is the whole file."""
    loop = image.info.get("loop")
    if image.format == "AVIF":
        loop = _avif_plays(data)
    elif image.format == "GIF" and loop:
        loop += 1  # it counts the repeats
    return 1 if loop is None else min(loop, _MOST_PLAYS)


def loop_setting(kind: str, plays: int) -> int | None:
    """Pillow's `loop` for a format."""
    return plays if kind != "GIF" or not plays else plays - 1 or None
