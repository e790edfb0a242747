"""Decoding a container's video into pictures on one rising clock."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import av
from av.stream import Disposition

from facesweep.errors import FacesweepError, ImageError
from facesweep.io.video.display import Picture, container_crop, deinterlaced

log = logging.getLogger(__name__)

LONGEST_PAUSE = 10
"""Seconds. In a broadcast format, a longer leap is a new clock, as it is for FFmpeg's own player."""
_LONGEST_STUMBLE = 0.25  # in other formats, a longer step back is
_REORDERED_FRAMES = 8


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """A failure to read inside the block becomes an ImageError. FFmpeg's own message could hold a password."""
    try:
        yield
    except FacesweepError:
        raise
    except (av.FFmpegError, OSError) as error:
        cause = "it did not answer in time" if isinstance(error, av.ExitError) else error.strerror
        raise ImageError(f"{name}: it cannot be read as video ({cause})") from None


def cut_short(name: str, sign: str) -> ImageError:
    return ImageError(f"{name}: the video is cut short: {sign}")


def is_matroska(container: Any) -> bool:
    return "matroska" in container.format.name


def is_quicktime(container: Any) -> bool:
    """MP4 is of this family too."""
    return "mp4" in container.format.name


def is_transport_stream(container: Any) -> bool:
    return container.format.name == "mpegts"


class Decoder:
    """The video stream that a player would choose. Damage is passed over and noted."""

    def __init__(self, name: str, container: Any) -> None:
        moving = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        stream = max(moving, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)
        if stream is None or stream.codec_context is None:
            raise ImageError(f"{name}: it holds no video that can be decoded")
        self.name, self.container, self.stream = name, container, stream
        self.offsets = [0.0]
        """Seconds to add to the timestamps: one more for each time that they restart."""
        self.time = 0.0
        """Of the newest picture."""
        self._count = self._hidden = 0
        self._end, self._ends_damaged = 0.0, False
        self._damage: list[tuple[int, float]] = []
        self._tick = float(stream.time_base)
        self._interval = max(1, round(1 / float(stream.guessed_rate or 25) / self._tick))

    def seconds(self, picture: Picture) -> float:
        return float(picture.start * self.stream.time_base)

    def pictures(self, packets: Iterable[Any]) -> Iterator[Picture]:
        """From the packets of any of the container's streams."""
        with naming_errors(self.name):
            yield from deinterlaced(self._timed(self._decoded(packets)))
        if not self._count:
            raise ImageError(f"{self.name}: it holds no frames that can be decoded")

    def check_end(self, flaw: str = "") -> None:
        """Refuse a video that is cut short, and warn of lesser faults. `flaw` is a cut that its structure shows."""
        container = self.container
        stated = (container.duration or 0) / av.time_base * (container.duration_estimation_method == "stream")
        shortfall = f"it states {stated:.1f} s, and ends at {self._end:.1f} s" * (0 < self._end < stated - 0.5)
        # A whole file can end a little early, when its last frame is held and has no duration.
        if flaw or self._ends_damaged or (shortfall and self._end < 0.95 * stated - 1):
            raise cut_short(self.name, shortfall or flaw or "it ends inside a frame")
        if shortfall:
            log.warning(f"{self.name}: the video may be cut short: {shortfall}")
        if self._damage:
            log.warning(f"{self.name}: the video is damaged, first near {self._damage[0][1]:.1f} s. Check it there")
        if self._hidden:
            log.warning(f"{self.name}: {self._hidden} frames are left out, as they come before time 0")

    def _note_damage(self, is_last_packet: bool) -> None:
        self._ends_damaged |= is_last_packet
        self._damage[1:] = []  # only the first is told, and a stream never ends
        self._damage.append((self._count, self.time))

    def _decoded(self, packets: Iterable[Any]) -> Iterator[Any]:
        codec, last_pts = self.stream.codec_context, None
        if any(key.lower() == "alpha_mode" for key in self.stream.metadata) and codec.name in ("vp8", "vp9"):
            codec = av.CodecContext.create("libvpx" + "-vp9" * (codec.name == "vp9"), "r")  # only it reads the alpha
        for packet in packets:
            if packet.size and packet.pts is not None:
                self._end = max(self._end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream is not self.stream:
                continue
            if packet.size:
                last_pts, self._ends_damaged = packet.pts, False
            if packet.is_corrupt:
                self._note_damage(True)
            try:
                frames = codec.decode(packet)
            except MemoryError:
                raise
            except av.FFmpegError:
                self._note_damage(True)
                continue
            for frame in frames:
                if frame.is_corrupt:
                    self._note_damage(last_pts is not None and frame.pts == last_pts)
                yield frame

    def _timed(self, frames: Iterable[Any]) -> Iterator[Picture]:
        codec, crop, hides_negative = (
            self.stream.codec_context,
            container_crop(self.stream),
            is_matroska(self.container),
        )
        aspect, coded_aspect = float(self.stream.sample_aspect_ratio or 1), codec.sample_aspect_ratio
        may_leap = bool(self.container.format.flags & av.format.Flags.ts_discont.value)
        stumble = 0 if may_leap else _LONGEST_STUMBLE / self._tick
        last, offset, due = None, 0, 0
        for frame in frames:
            stamp = frame.best_effort_timestamp
            start = due if stamp is None else stamp + offset
            if hides_negative and start < 0:
                self._hidden += 1
                continue
            if last is not None and (start < last - stumble or (may_leap and start > due + LONGEST_PAUSE / self._tick)):
                offset, start = offset + due - start, due
                self.offsets.append(offset * self._tick)
                # A join breaks the packets' numbering, which looks like a loss.
                self._damage = [each for each in self._damage if each[0] < self._count - _REORDERED_FRAMES]
            elif last is not None:
                start = max(start, last + 1)
            # The container's word comes first, until the pictures themselves change shape.
            if self._count and frame.key_frame and codec.sample_aspect_ratio != coded_aspect:
                aspect = float(codec.sample_aspect_ratio or 1)
            if frame.key_frame:
                coded_aspect = codec.sample_aspect_ratio
            picture = Picture(frame, start, frame.duration or self._interval, aspect, crop)
            try:
                picture.check_size()
            except ImageError as error:
                raise ImageError(f"{self.name}: {error}") from None
            last, due, self.time, self._count = start, start + picture.duration, start * self._tick, self._count + 1
            yield picture
