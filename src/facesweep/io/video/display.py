"""From a decoded picture to the pixels that a player shows."""

import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from facesweep.io.images import check_size

_UNSPECIFIED_MATRIX = 2
_HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


class Frame(NamedTuple):
    number: int
    time: float
    """In seconds, on the file's own clock."""
    pixels: np.ndarray
    """RGB, as a player shows it."""


class Picture(NamedTuple):
    """A decoded frame, with what its stream says about showing it."""

    frame: Any
    start: int
    """In the stream's time base, as is the duration."""
    duration: int
    pixel_aspect: float
    crop: tuple[int, ...]
    """Hidden at the top, bottom, left and right."""

    def _shown_area(self) -> tuple[slice, slice, int, int]:
        """The rows and columns to keep, and the width and height that make pixels square without losing any."""
        top, bottom, left, right = self.crop
        across, down = max(self.pixel_aspect, 1), max(1 / self.pixel_aspect, 1)
        width, height = round(self.frame.width * across), round(self.frame.height * down)
        rows = slice(round(top * down), height - round(bottom * down))
        return rows, slice(round(left * across), width - round(right * across)), width, height

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, as shown."""
        rows, columns, _, _ = self._shown_area()
        size = max(columns.stop - columns.start, 0), max(rows.stop - rows.start, 0)
        return size[::-1] if _is_sideways(_display_matrix(self.frame)) else size

    @property
    def is_hdr(self) -> bool:
        return self.frame.color_trc in _HDR_TRANSFERS

    @property
    def colours(self) -> tuple[int, int]:
        """The primaries and the transfer function of `pixels`."""
        if self.is_hdr:
            return ColorPrimaries.BT709, ColorTrc.BT709
        return self.frame.color_primaries, self.frame.color_trc

    def check_size(self) -> None:
        check_size(*self._shown_area()[2:])
        check_size(*self.size)

    def pixels(self, converter: VideoReformatter) -> np.ndarray:
        rows, columns, width, height = self._shown_area()
        pixels, matrix = _as_rgb(self.frame, width, height, converter)[rows, columns], _display_matrix(self.frame)
        if _is_sideways(matrix):
            pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
        return np.ascontiguousarray(pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1])


def shown(pictures: Iterable[Picture], seconds: Callable[[Picture], float], every: int) -> Iterator[Frame]:
    converter = VideoReformatter()
    for number, picture in enumerate(pictures):
        if number % every == 0:
            yield Frame(number, seconds(picture), picture.pixels(converter))


def container_crop(stream: Any) -> tuple[int, ...]:
    """QuickTime's clean aperture or Matroska's pixel crop, which the decoder does not apply."""
    return struct.unpack("<4I", stream.codec_context.coded_side_data.get("frame_cropping", bytes(16)))


def _display_matrix(frame: Any) -> np.ndarray:
    """How a player maps x and y, to the nearest quarter turn."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if data is None else np.frombuffer(data, np.int32).reshape(3, 3)[:2, :2] / 65536


def _is_sideways(matrix: np.ndarray) -> bool:
    return abs(matrix[0, 1]) > abs(matrix[0, 0])


def _as_rgb(frame: Any, width: int, height: int, converter: VideoReformatter) -> np.ndarray:
    is_hdr, matrix = frame.color_trc in _HDR_TRANSFERS, None
    if frame.colorspace == _UNSPECIFIED_MATRIX:  # players guess
        matrix = "bt2020" if is_hdr else "itu709" if frame.width >= 1280 or frame.height > 576 else "itu601"
    has_alpha = any(component.is_alpha for component in frame.format.components)
    layout = "rgb48le" if is_hdr else "rgba" if has_alpha else "rgb24"
    pixels = converter.reformat(frame, width, height, layout, src_colorspace=matrix).to_ndarray()
    if is_hdr:
        from facesweep.io.video.tone_mapping import tone_mapped  # here, as it brings in Numba

        return tone_mapped(pixels, frame.color_trc, frame.color_primaries != ColorPrimaries.BT709)
    if has_alpha:  # transparent pixels have colours too, which nobody has seen
        return (pixels[..., :3] * pixels[..., 3:].astype(np.uint16) // 255).astype(np.uint8)
    return pixels


class _Deinterlacer:
    """For frames of one size and format. It gives a frame for each, one frame late."""

    def __init__(self, frame: Any) -> None:
        self.layout = _layout(frame)
        self._waiting: deque[Picture] = deque()
        self._graph = graph = av.filter.Graph()
        source = graph.add_buffer(frame, time_base=Fraction(1))
        graph.link_nodes(source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))

    def __call__(self, picture: Picture | None) -> Iterator[Picture]:
        if picture:
            self._waiting.append(picture)
        self._graph.push(picture and picture.frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                frame = self._graph.pull()
                yield self._waiting.popleft()._replace(frame=frame)


def _layout(frame: Any) -> tuple[int, int, str]:
    return frame.width, frame.height, frame.format.name


def deinterlaced(pictures: Iterable[Picture]) -> Iterator[Picture]:
    deinterlacer = None
    for picture in pictures:
        if deinterlacer and deinterlacer.layout != _layout(picture.frame):
            yield from deinterlacer(None)
            deinterlacer = None
        if picture.frame.interlaced_frame and not deinterlacer:
            deinterlacer = _Deinterlacer(picture.frame)
        yield from deinterlacer(picture) if deinterlacer else [picture]
    if deinterlacer:
        yield from deinterlacer(None)
