"""Tiny clips for the tests of reading and copying video."""

import struct
from fractions import Fraction

import av
import numpy as np

from facesweep.io import video
from facesweep.io.writing import Output

RATE = 48000
LOW, HIGH = 300, 3000


def greys(count, size=(64, 48), first=0):
    """Frames whose top left tells their number, with noise below so that each takes several packets."""
    frames = np.random.default_rng(1).integers(0, 256, (count, size[1], size[0], 3), np.uint8)
    frames[:, :16] = (20 + 2 * (first + np.arange(count)))[:, None, None, None]
    return list(frames)


def number_of(pixels):
    return (pixels[2:12, 2:12].mean() - 20) / 2


def tone(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE).astype(np.float32) / 2


def clip(path, frames, *, codec="libx264", sounds=(), audio="aac", start=0, muxer=None, prepare=None, **settings):
    """25 frames a second from `start`. `settings` go to the encoder, and `prepare` is given the container."""
    with av.open(str(path), "w", container_options=muxer or {}) as file:
        stream = file.add_stream(codec, 25, settings.pop("options", {"crf": "12"} if codec == "libx264" else {}))
        frames = [av.VideoFrame.from_ndarray(f, "rgb24") if isinstance(f, np.ndarray) else f for f in frames]
        size = {"width": frames[0].width, "height": frames[0].height, "bit_rate": 10**6, "thread_count": 1}
        for name, value in (size | settings).items():
            setattr(stream.codec_context, name, value)
        tracks = [file.add_stream(audio, RATE, layout="mono") for _ in sounds]
        if prepare:
            prepare(file)
        packets = []
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = round(25 * start) + number, Fraction(1, 25)
            packets += stream.encode(frame)
        packets += stream.encode()
        for track, samples in zip(tracks, sounds, strict=True):
            sound = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            sound.sample_rate, sound.time_base, sound.pts = RATE, Fraction(1, RATE), round(start * RATE)
            packets += [*track.encode(sound), *track.encode()]
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def copy_of(source, name="copy.mp4", **encoding):
    target = source.with_name(name)
    video.rewrite(video.VideoFile(source), Output(target), lambda frame: frame.pixels, video.Encoding(**encoding))
    return target


def frames_of(path):
    return list(video.read_frames(path))


def stored_sound(path, track=0):
    """Every sample in the file, whether or not a player would play it."""
    options = {"ignore_editlist": "1"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(str(path), container_options=options) as file:
        resampler = av.AudioResampler("flt", "mono", RATE)
        return np.hstack([part.to_ndarray()[0] for f in file.decode(audio=track) for part in resampler.resample(f)])


def seconds_of(hertz, samples):
    """When a tone sounds, in steps of 10 ms."""
    steps = samples[: len(samples) // 480 * 480].reshape(-1, 480)
    return np.flatnonzero(np.abs(steps @ np.exp(2j * np.pi * hertz * np.arange(480) / RATE)) > 30) / 100


def _grow(data, place, count, parents):
    """Make the boxes around a place longer. The index must come last, so that no sample moves."""
    for name in parents:
        start = data.rindex(name, 0, place) - 4
        struct.pack_into(">I", data, start, struct.unpack_from(">I", data, start)[0] + count)


def trim(path, *spans):
    """Give each track of a QuickTime file an edit list that shows these spans of seconds."""
    data = bytearray(path.read_bytes())
    place = data.rindex(b"moov")
    (movie_scale,) = struct.unpack_from(">I", data, data.index(b"mvhd", place) + 16)
    while (place := data.find(b"elst", place + 4)) > 0:
        (scale,) = struct.unpack_from(">I", data, data.index(b"mdhd", place) + 16)
        count, _, delay = struct.unpack_from(">III", data, place + 8)
        assert count == 1
        edits = [(round((end - start) * movie_scale), delay + round(start * scale), 1 << 16) for start, end in spans]
        data[place + 8 : place + 24] = struct.pack(f">{1 + 3 * len(edits)}I", len(edits), *np.ravel(edits))
        _grow(data, place + 4, 12 * (len(edits) - 1), (b"moov", b"trak", b"edts", b"elst"))
    path.write_bytes(data)
    return path


def set_clean_aperture(path, width, height):
    """Make players show only the middle of an H.264 QuickTime file."""
    data = bytearray(path.read_bytes())
    place = data.rindex(b"avcC") - 4
    data[place:place] = struct.pack(">I4s8I", 40, b"clap", width, 1, height, 1, 0, 1, 0, 1)
    _grow(data, place, 40, (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"))
    path.write_bytes(data)
    return path


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path
