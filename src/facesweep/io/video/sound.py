"""Carrying an audio track into a copy: what a player would play of it, and nothing else."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import numpy as np

from facesweep.io.video.decoding import LONGEST_PAUSE, Decoder, is_matroska, is_quicktime

# What ordinary players play from each container, which is less than it can hold.
_PLAYABLE = {
    "mp4": {"aac", "mp3"},
    "mov": {"aac", "mp3", "alac", "ac3", "eac3"},
    "matroska": {"aac", "mp3", "mp2", "alac", "ac3", "eac3", "dts", "truehd", "flac", "opus", "vorbis"},
    "webm": {"opus", "vorbis"},
}
_LOWEST_MP3_RATE = 16_000  # MP4 holds none below
_LONGEST_PRIMING = 2112 + 48  # samples that an AAC encoder puts first, and Matroska's rounding
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
_JITTER = 0.02  # seconds by which timestamps may be off without meaning a gap or an overlap


@dataclass
class SoundSurvey:
    """What must be known of a whole track to say whether its packets can be copied."""

    count: int = 0
    start: float = math.inf
    last: float = -math.inf
    has_samples: bool = False
    is_regular: bool = True
    """Undamaged, with rising timestamps, and with nothing cut from its middle."""

    def note(self, packet: Any) -> None:
        self.count += 1
        if _is_decodable(packet.stream):
            try:
                self.has_samples |= bool(packet.decode())
            except av.FFmpegError:
                self.is_regular = False
        if packet.pts is None:
            self.is_regular = False
            return
        time = packet.pts * float(packet.time_base)
        self.is_regular &= time > self.last and not packet.is_corrupt and not (packet.is_discard and time >= 0)
        self.start, self.last = time if self.start == math.inf else self.start, time


def survey_sounds(packets: Iterable[Any]) -> dict[int, SoundSurvey]:
    """By the index of the stream."""
    surveys: defaultdict[int, SoundSurvey] = defaultdict(SoundSurvey)
    for packet in packets:
        if packet.size and packet.stream.type == "audio":
            surveys[packet.stream.index].note(packet)
    return dict(surveys)


def has_fixed_zero(container: Any) -> bool:
    """Whether playing starts at time 0, and not at the first timestamp."""
    return is_matroska(container) or is_quicktime(container)


class CopiedSound:
    has_gaps = False

    def __init__(self, track: Any, output: Any, origin: float) -> None:
        self.stream, self._output = output.add_stream_from_template(track, opaque=True), output
        self.stream.metadata.clear()
        self._shift = round(origin / float(track.time_base))

    def write(self, packet: Any) -> None:
        if packet.size:
            packet.pts = packet.dts = packet.pts - self._shift
            packet.stream = self.stream
            self._output.mux(packet)

    def finish(self) -> None:
        pass


class EncodedSound:
    """Puts each decoded sample at its time, with silence in the gaps."""

    def __init__(
        self, track: Any, output: Any, origin: float, end: float, video: Decoder, offsets: list[float]
    ) -> None:
        self._output, self._origin, self._end, self._video, self._offsets = output, origin, end, video, offsets
        self.has_gaps = False
        source, kind = track.codec_context, output.format.name
        name = "libopus" if kind == "webm" else "aac"
        if source.name.startswith("pcm_") and kind in ("mov", "matroska"):
            name = "pcm_s16le" if source.format.bits <= 16 else "pcm_s24le"
        rates = av.Codec(name, "w").audio_rates
        self._rate = source.sample_rate if not rates or source.sample_rate in rates else 48_000
        self._layout = _LAYOUTS.get(source.channels, "stereo")
        self.stream = output.add_stream(name, self._rate, layout=self._layout)
        self.stream.codec_context.bit_rate = 80_000 * len(av.AudioLayout(self._layout).channels)
        self._resampler: Any = None
        self._held: list[Any] = []
        self._form: tuple[object, ...] = ()
        self._clip = self._written = 0
        self._last: float | None = None

    def write(self, packet: Any) -> None:
        self.has_gaps |= packet.is_corrupt and len(self._offsets) == 1
        # The packet before one that an edit list hides runs on into the hidden part.
        for frame in [] if packet.is_discard else self._held:
            self._place(frame)
        try:
            self._held = packet.decode()
        except av.FFmpegError:
            self.has_gaps, self._held = True, []

    def _time_of(self, stamp: float) -> float:
        """On the video's clock. Where timestamps restart, it goes on in the clip that the video has reached."""
        due = self._origin + self._written / self._rate
        if self._last is None or not 0 < stamp - self._last < LONGEST_PAUSE:
            times = stamp + np.array(self._offsets[self._clip :])
            self._clip += int(np.argmin(np.abs(times - self._video.time) + 2 * np.maximum(due - times, 0)))
        self._last = stamp
        return stamp + self._offsets[self._clip]

    def _place(self, frame: Any) -> None:
        start = self._written if frame.time is None else round((self._time_of(frame.time) - self._origin) * self._rate)
        if (form := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._form:
            self._form, self._resampler = form, av.AudioResampler("fltp", self._layout, self._rate)
        frame.pts = None
        if not (parts := [part.to_ndarray() for part in self._resampler.resample(frame)]):
            return
        samples, gap = np.hstack(parts), start - self._written
        if abs(gap) < _JITTER * self._rate and self._written:
            gap = 0
        if start < self._end * self._rate < start + samples.shape[1]:
            samples = samples[:, : round(self._end * self._rate) - start]
        if gap > LONGEST_PAUSE * self._rate:
            self._written, gap = start, 0
        self._encode(np.pad(samples, ((0, 0), (gap, 0))) if gap > 0 else samples[:, -gap:])

    def _encode(self, samples: np.ndarray) -> None:
        if samples.size:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", self._layout)
            frame.sample_rate, frame.time_base, frame.pts = self._rate, Fraction(1, self._rate), self._written
            self._written += frame.samples
            self._output.mux(self.stream.encode(frame))

    def finish(self) -> None:
        for frame in self._held:
            self._place(frame)
        for frame in self._resampler.resample(None) if self._resampler else []:
            self._encode(frame.to_ndarray())
        self._output.mux(self.stream.encode())


def _is_decodable(track: Any) -> bool:
    codec = track.codec_context
    return codec is not None and bool(codec.sample_rate and codec.channels and codec.format)


def add_sound(
    track: Any, survey: SoundSurvey, output: Any, origin: float, video: Decoder, offsets: list[float]
) -> CopiedSound | EncodedSound:
    """Packets are copied where they hold nothing hidden and will play. `origin` becomes the copy's time 0."""
    codec, kind = track.codec_context, output.format.name
    name = codec.codec.canonical_name
    # The demuxer leaves out the packets that an edit list hides, but for those near its ends.
    is_trimmed = is_quicktime(track.container) and track.frames > survey.count and track.duration
    sound: CopiedSound | EncodedSound
    if (
        name in _PLAYABLE[kind]
        and not (name == "mp3" and kind == "mp4" and codec.sample_rate < _LOWEST_MP3_RATE)
        and survey.is_regular
        and len(offsets) == 1
        and not is_trimmed
        and (origin - survey.start) * codec.sample_rate <= _LONGEST_PRIMING
    ):
        sound = CopiedSound(track, output, origin)
    else:
        end = float(((track.start_time or 0) + track.duration) * track.time_base) if is_trimmed else math.inf
        sound = EncodedSound(track, output, origin, end, video, offsets)
    sound.stream.disposition = track.disposition
    if track.language:
        sound.stream.metadata["language"] = track.language
    return sound
