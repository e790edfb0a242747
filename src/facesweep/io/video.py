"""Reading video upright, and writing an edited copy with the same timing and sound. It needs the `video` extra."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facesweep.errors import ImageError, OutputError
from facesweep.extras import require_extra
from facesweep.io.folders import CAMERA_PREFIX
from facesweep.io.images import check_size
from facesweep.io.writing import Output

require_extra("video")

import av  # noqa: E402

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_CAMERAS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}:none"), "win32": ("dshow", "video={}")}
_BT709 = 1


class Frame(NamedTuple):
    number: int
    time: float
    """In seconds, on the file's own clock."""
    pixels: np.ndarray
    """RGB, the way up that a player shows it."""


@contextmanager
def _opened(source: str | os.PathLike[str]) -> Iterator[tuple[Any, Any]]:
    """The container and its video stream. A failure to decode inside the block becomes an ImageError."""
    name = os.fspath(source)
    try:
        if name.startswith(CAMERA_PREFIX):
            driver, device = _CAMERAS.get(sys.platform, _CAMERAS["linux"])
            container = av.open(device.format(name.removeprefix(CAMERA_PREFIX)), format=driver)
        else:
            # A playlist in disguise must not make us fetch anything.
            container = av.open(str(Path(name).absolute()), options={"protocol_whitelist": "file"})
        with container:
            moving = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
            if not moving or moving[0].codec_context is None:
                raise ImageError(f"{name}: it holds no video that can be decoded")
            yield container, moving[0]
    except av.FFmpegError as error:
        raise ImageError(f"{name}: it cannot be read as video ({error.strerror})") from None


def _display_matrix(frame: Any) -> np.ndarray:
    """How a player maps x and y, to the nearest quarter turn."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if data is None else np.frombuffer(data, np.int32).reshape(3, 3)[:2, :2] / 65536


def _upright(frame: Any, converter: Any) -> np.ndarray:
    check_size(frame.width, frame.height)
    pixels, matrix = converter.reformat(frame, format="rgb24").to_ndarray(), _display_matrix(frame)
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return np.ascontiguousarray(pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1])


def _decode(name: str, container: Any, stream: Any, others: Callable[[Any], None]) -> Iterator[Any]:
    """Frames with rising timestamps. Other streams' packets go to `others`."""
    interval = max(1, round(1 / (stream.guessed_rate or 25) / stream.time_base))
    last, end = None, 0.0
    for packet in container.demux():
        if packet.pts is not None:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is not stream:
            others(packet)
            continue
        if packet.is_corrupt:
            raise ImageError(f"{name}: the video is damaged or cut short")
        for frame in packet.decode():
            if frame.pts is None or (last is not None and frame.pts <= last):
                frame.pts = 0 if last is None else last + (interval if frame.pts is None else 1)
            last, frame.time_base = frame.pts, stream.time_base
            yield frame
    if last is None:
        raise ImageError(f"{name}: it holds no frames")
    promised = (container.duration or 0) / av.time_base
    if end and end < 0.95 * promised - 1:  # some demuxers take a cut for the end
        raise ImageError(f"{name}: the video is cut short, at {end:.1f} of {promised:.1f} seconds")


def read_frames(source: str | os.PathLike[str]) -> Iterator[Frame]:
    """The frames of a file, or of "camera:0"."""
    converter = av.video.reformatter.VideoReformatter()
    with _opened(source) as (container, stream):
        for number, frame in enumerate(_decode(os.fspath(source), container, stream, lambda packet: None)):
            yield Frame(number, frame.time, _upright(frame, converter))


def video_mark(path: Path) -> str:
    """The `Output.mark` that it was written with, if any. Resuming reads it."""
    try:
        with _opened(path) as (container, _):
            return next((value for key, value in container.metadata.items() if key.lower() == "comment"), "")
    except ImageError:
        return ""


def container_format(path: Path) -> str:
    if path.suffix.lower() not in CONTAINERS:
        raise OutputError(f"{path}: a video's name must end in one of {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


class _Sound:
    """One audio track: copied as it is where the container can hold it, and encoded anew where it cannot."""

    def __init__(self, source: Any, output: Any) -> None:
        self._output = output
        codec = source.codec_context.codec.canonical_name
        self._copies = codec in output.supported_codecs and not (output.format.name == "mp4" and "pcm" in codec)
        if self._copies:
            self._stream = output.add_stream_from_template(source)
        else:
            self._stream = output.add_stream("libopus" if output.format.name == "webm" else "aac", 48000)

    def write(self, packet: Any) -> None:
        if not self._copies:
            for frame in packet.decode():
                self._output.mux(self._stream.encode(frame))
        elif packet.size:
            packet.stream = self._stream
            self._output.mux(packet)

    def finish(self) -> None:
        if not self._copies:
            self._output.mux(self._stream.encode())


def _add_picture_stream(output: Any, source: Any, first: Any, pixels: np.ndarray) -> Any:
    is_webm = output.format.name == "webm"
    settings = (
        {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "8"}
        if is_webm
        else {"crf": "20", "preset": "veryfast"}
    )
    stream = output.add_stream("libvpx-vp9" if is_webm else "libx264", source.guessed_rate or 25, settings)
    height, width = pixels.shape[:2]
    codec = stream.codec_context
    codec.width, codec.height, codec.pix_fmt = width, height, "yuv444p" if width % 2 or height % 2 else "yuv420p"
    stream.time_base = codec.time_base = source.time_base
    codec.max_b_frames = 0  # reordered frames lose their durations in some containers
    codec.colorspace, codec.color_primaries, codec.color_trc = _BT709, first.color_primaries, first.color_trc
    if source.sample_aspect_ratio:
        is_sideways = (first.width, first.height) != (width, height)
        codec.sample_aspect_ratio = Fraction(source.sample_aspect_ratio) ** (-1 if is_sideways else 1)
    return stream


def rewrite(source: str | os.PathLike[str], target: Output, edit: Callable[[Frame], np.ndarray]) -> None:
    """Write each frame as `edit` returns it. Sound and timestamps are kept; other streams and metadata are not."""
    kind = container_format(target.path)
    to_rgb, to_yuv = av.video.reformatter.VideoReformatter(), av.video.reformatter.VideoReformatter()
    sounds: dict[int, _Sound] = {}
    waiting: list[Any] = []
    durations: dict[int, int] = {}
    with (
        _opened(source) as (container, stream),
        target.draft() as draft,
        av.open(str(draft.absolute()), "w", format=kind) as output,
    ):
        output.metadata["comment"] = target.mark
        tracks = [track for track in container.streams.audio if track.codec_context is not None]
        picture = None

        def write(packets: list[Any]) -> None:
            for packet in packets:
                packet.duration = durations.pop(packet.pts, 0)
                output.mux(packet)
            while waiting:
                packet = waiting.pop(0)
                if packet.stream.index in sounds:
                    sounds[packet.stream.index].write(packet)

        for number, frame in enumerate(_decode(os.fspath(source), container, stream, waiting.append)):
            pixels = edit(Frame(number, frame.time, _upright(frame, to_rgb)))
            if picture is None:  # the size is known only once a frame has been turned
                picture = _add_picture_stream(output, stream, frame, pixels)
                sounds = {track.index: _Sound(track, output) for track in tracks}
            edited = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24")
            edited = to_yuv.reformat(edited, picture.width, picture.height, picture.pix_fmt, dst_colorspace="itu709")
            edited.pts, edited.time_base, durations[frame.pts] = frame.pts, stream.time_base, frame.duration
            write(picture.encode(edited))
        assert picture is not None
        write(picture.encode())
        for sound in sounds.values():
            sound.finish()
