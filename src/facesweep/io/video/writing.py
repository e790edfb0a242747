"""Writing an edited copy of a video that ordinary players play, with the same timing and sound."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Disposition
from av.video.reformatter import ColorRange, VideoReformatter
from PIL import Image, ImageOps

from facesweep.errors import ImageError, OutputError
from facesweep.io.video.decoding import LONGEST_PAUSE, Decoder
from facesweep.io.video.display import Frame, Picture
from facesweep.io.video.files import Survey, VideoFile
from facesweep.io.video.sound import SoundSurvey, add_sound, has_fixed_zero, survey_sounds
from facesweep.io.writing import Output

log = logging.getLogger(__name__)

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_BT709 = 1
_STREAM_NAMES = {"video": "a further video stream", "subtitle": "subtitles", "attachment": "an attachment"}


@dataclass(frozen=True)
class Encoding:
    """How a copy is written."""

    quality: int = 80
    """From 1 to 100."""
    keeps_sound: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.quality <= 100:
            raise ValueError(f"the quality must be from 1 to 100, not {self.quality}")

    def codec(self, kind: str) -> tuple[str, dict[str, str]]:
        """The encoder for a container, and its options. It is never lossless, which few players can decode."""
        loss = 100 - self.quality
        if kind == "webm":
            return "libvpx-vp9", {
                "crf": str(round(19.2 + 0.44 * loss)),
                "b": "0",
                "deadline": "realtime",
                "cpu-used": "8",
            }
        return "libx264", {"crf": str(round(12.2 + 0.39 * loss)), "preset": "veryfast"}


def container_format(path: Path) -> str:
    if path.suffix.lower() not in CONTAINERS:
        raise OutputError(f"{path}: a video's name must end in one of {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


def _index_first(kind: str) -> dict[str, str]:
    """So that a browser can play and seek before it has the whole file."""
    return {"movflags": "+faststart"} if kind in ("mp4", "mov") else {"cues_to_front": "1"}


def video_mark(path: Path) -> str:
    """The `Output.mark` that it was written with, if any. Resuming reads it."""
    try:
        with VideoFile(path).opened() as container:
            return next((value for key, value in container.metadata.items() if key.lower() == "comment"), "")
    except ImageError:
        return ""


class _PictureTrack:
    """Frames of any size go on one canvas, which is as wide as the widest and as tall as the tallest."""

    def __init__(self, source: Any, survey: Survey, output: Any, origin: float, encoding: Encoding) -> None:
        self._output, self._converter, self._time_base = output, VideoReformatter(), source.time_base
        self._shift = round(origin / float(source.time_base))
        self._durations: dict[int, int] = {}
        self._size = max(width for width, _ in survey.sizes), max(height for _, height in survey.sizes)
        name, options = encoding.codec(output.format.name)
        self._stream = output.add_stream(name, source.guessed_rate or 25, options)
        codec = self._stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in self._size)  # as 4:2:0 needs
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", _BT709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = survey.colours
        self._stream.time_base = codec.time_base = source.time_base
        codec.max_b_frames = 0  # reordered frames lose their durations in some containers
        codec.thread_type = "AUTO"  # by frames, so that it encodes while the next ones are decoded and edited

    def _on_canvas(self, pixels: np.ndarray) -> np.ndarray:
        width, height = self._size
        if pixels.shape[:2] != (height, width):
            pixels = np.asarray(ImageOps.pad(Image.fromarray(pixels), self._size))
        if width % 2 or height % 2:
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        return np.ascontiguousarray(pixels)

    def write(self, pixels: np.ndarray, picture: Picture) -> None:
        frame = av.VideoFrame.from_numpy_buffer(self._on_canvas(pixels), "rgb24")
        frame = self._converter.reformat(frame, format="yuv420p", dst_colorspace="itu709")
        frame.pts, frame.time_base = picture.start - self._shift, self._time_base
        self._durations[frame.pts] = picture.duration
        self._mux(self._stream.encode(frame))

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            self._output.mux(packet)

    def finish(self) -> None:
        self._mux(self._stream.encode())


def _sound_name(track: Any) -> str:
    language = f" ({track.language})" if track.language not in (None, "und") else ""
    return f"audio track {list(track.container.streams.audio).index(track) + 1}{language}"


def _left_out(decoder: Decoder, survey: Survey, heard: dict[int, SoundSurvey], encoding: Encoding) -> Iterator[str]:
    for stream in decoder.container.streams:
        if stream.type == "audio":
            if encoding.keeps_sound and stream.index not in heard:
                yield f"{_sound_name(stream)}, which is empty"
            elif encoding.keeps_sound and not heard[stream.index].has_samples:
                yield f"{_sound_name(stream)}, which cannot be decoded"
        elif stream.disposition & Disposition.attached_pic:
            yield "cover art"
        elif stream is not decoder.stream:
            yield _STREAM_NAMES.get(stream.type, "a data stream")
    side_data = decoder.stream.codec_context.coded_side_data
    extras = {
        "HDR, which is tone-mapped": survey.is_hdr,
        "closed captions": survey.has_captions,
        "chapters": decoder.container.chapters(),
        "the 360° projection": "spherical" in side_data,
        "the 3D layout": "stereo_3d" in side_data,
    }
    yield from (name for name, is_there in extras.items() if is_there)


def _write(
    source: VideoFile,
    decoder: Decoder,
    heard: dict[int, SoundSurvey],
    output: Any,
    edit: Callable[[Frame], np.ndarray],
    encoding: Encoding,
) -> None:
    container, survey, converter = decoder.container, source.survey(), VideoReformatter()
    heard = {index: each for index, each in sorted(heard.items()) if each.has_samples}
    # Sound that starts long before the first frame is of a clock that the video never had.
    starts = [each.start for each in heard.values() if each.start > survey.start - LONGEST_PAUSE]
    origin = 0 if has_fixed_zero(container) else min([survey.start, *starts])
    pictures = _PictureTrack(decoder.stream, survey, output, origin, encoding)
    sounds = {
        index: add_sound(container.streams[index], each, output, origin, decoder, survey.offsets)
        for index, each in heard.items()
    }
    waiting: deque[Any] = deque()  # written outside the decoder, which would take a full disk for a bad input

    def packets() -> Iterator[Any]:
        for packet in source.packets(container):
            if packet.stream.index in sounds:
                waiting.append(packet)
            yield packet

    def write_sound() -> None:
        while waiting:
            packet = waiting.popleft()
            sounds[packet.stream.index].write(packet)

    for number, picture in enumerate(decoder.pictures(packets())):
        pictures.write(edit(Frame(number, decoder.seconds(picture), picture.pixels(converter))), picture)
        write_sound()
    write_sound()
    pictures.finish()
    for index, sound in sounds.items():
        sound.finish()
        if sound.has_gaps:
            log.warning(f"{source.name}: {_sound_name(container.streams[index])} is damaged, and has gaps")


def rewrite(
    source: VideoFile, target: Output, edit: Callable[[Frame], np.ndarray], encoding: Encoding | None = None
) -> None:
    """Write each frame as `edit` returns it. Sound and timing are kept, metadata is not, and the rest is named."""
    kind, survey, encoding = container_format(target.path), source.survey(), encoding or Encoding()
    with source.opened() as container:
        heard = survey_sounds(source.packets(container)) if encoding.keeps_sound and container.streams.audio else {}
    with source.opened() as container, target.draft() as draft:
        decoder = Decoder(source.name, container)
        try:
            with av.open(draft.absolute(), "w", kind, container_options=_index_first(kind)) as output:
                output.metadata["comment"] = target.mark
                _write(source, decoder, heard, output, edit, encoding)
        except av.FFmpegError as error:
            raise OutputError(f"{target.path}: it cannot be written ({error.strerror})") from None
        if lost := list(dict.fromkeys(_left_out(decoder, survey, heard, encoding))):
            log.warning(f"{source.name}: left out of the copy: {'; '.join(lost)}")
