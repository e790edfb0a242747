"""A copy plays anywhere, shows and sounds the same, and holds nothing that a player would have hidden."""

from fractions import Fraction

import av
import numpy as np
import pytest
from video_helpers import (
    HIGH,
    LOW,
    clip,
    copy_of,
    frames_of,
    greys,
    joined,
    number_of,
    seconds_of,
    stored_sound,
    tone,
    trim,
)

import facesweep
from facesweep.io import video
from facesweep.io.writing import Output

COPIES = ["copy.mp4", "copy.mov", "copy.mkv", "copy.webm"]


def assert_plays(path, frames):
    """From time 0, at 25 a second."""
    assert [frame.time for frame in frames_of(path)] == pytest.approx(np.arange(frames) * 0.04, abs=0.03)


@pytest.mark.parametrize("name", COPIES)
@pytest.mark.parametrize("audio", ["aac", "pcm_s16le"])
@pytest.mark.parametrize("span", [(0, 1), (1, 2), (0.2, 1.2)])
def test_sound_that_was_trimmed_away_is_not_in_the_copy(tmp_path, name, audio, span):
    sound = np.hstack([tone(HIGH, span[0]), tone(LOW, 1), tone(HIGH, 3 - span[1])])
    copy = copy_of(trim(clip(tmp_path / "a.mov", greys(75), sounds=[sound], audio=audio), span), name)
    assert_plays(copy, 25)
    assert len(seconds_of(LOW, stored_sound(copy))) == pytest.approx(100, abs=2)
    assert not len(seconds_of(HIGH, stored_sound(copy)))


@pytest.mark.parametrize("audio", ["aac", "pcm_s16le"])
def test_sound_that_was_cut_from_the_middle_is_not_in_the_copy(tmp_path, audio):
    sound = np.hstack([tone(LOW, 1), tone(HIGH, 1), tone(LOW, 1)])
    copy = copy_of(trim(clip(tmp_path / "a.mov", greys(75), sounds=[sound], audio=audio), (0, 1), (2, 3)))
    assert_plays(copy, 50)
    assert len(seconds_of(LOW, stored_sound(copy))) == pytest.approx(200, abs=4)
    assert not len(seconds_of(HIGH, stored_sound(copy)))


@pytest.mark.parametrize(("suffix", "codecs"), [(".ts", {}), (".mpg", {"codec": "mpeg2video", "audio": "mp2"})])
@pytest.mark.parametrize("starts", [(1, 1, 1), (50, 5, 500)])
def test_joined_clips_follow_each_other_with_their_sound(tmp_path, warnings, suffix, codecs, starts):
    parts = [
        clip(tmp_path / f"{part}{suffix}", greys(25, first=25 * part), sounds=[tone(hertz, 1)], start=start, **codecs)
        for part, (start, hertz) in enumerate(zip(starts, (LOW, HIGH, LOW), strict=True))
    ]
    copy = copy_of(joined(tmp_path / f"a{suffix}", *parts))
    assert_plays(copy, 75)
    assert [number_of(frame.pixels) for frame in frames_of(copy)] == pytest.approx(range(75), abs=3)
    assert seconds_of(HIGH, stored_sound(copy))[[0, -1]] == pytest.approx([1.04, 2.04], abs=0.05)
    assert len(seconds_of(LOW, stored_sound(copy))) == pytest.approx(200, abs=8)
    assert not warnings


@pytest.mark.parametrize("codecs", [{}, {"codec": "libvpx", "audio": "libopus"}])
@pytest.mark.parametrize("early", [0.2, 3])
def test_what_comes_before_time_zero_is_left_out_and_named(tmp_path, warnings, codecs, early):
    hidden, sound = round(25 * early), np.hstack([tone(HIGH, early - 0.02), tone(LOW, 1.02)])
    muxer = {"avoid_negative_ts": "disabled"}
    copy = copy_of(clip(tmp_path / "a.mkv", greys(hidden + 25), sounds=[sound], start=-early, muxer=muxer, **codecs))
    assert_plays(copy, 25)
    assert number_of(frames_of(copy)[0].pixels) == pytest.approx(hidden, abs=2)
    assert len(seconds_of(LOW, stored_sound(copy))) == pytest.approx(100, abs=4)
    assert not len(seconds_of(HIGH, stored_sound(copy)))
    assert len(warnings) == 1 and f"{hidden} frames are left out" in warnings[0]


def test_a_clock_that_wraps_round_loses_nothing(tmp_path):
    copy = copy_of(clip(tmp_path / "a.ts", greys(50), sounds=[tone(LOW, 2)], start=95443))
    assert_plays(copy, 50)
    assert len(seconds_of(LOW, stored_sound(copy))) == pytest.approx(200, abs=3)


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_420_with_its_index_first(tmp_path, name):
    copy = copy_of(clip(tmp_path / "a.mkv", greys(3, (63, 47)), pix_fmt="yuv444p"), name)
    with av.open(str(copy)) as file:
        frame = next(file.decode(video=0))
    assert (frame.format.name, frame.width, frame.height) == ("yuv420p", 64, 48)
    index, pictures = (b"moov", b"mdat") if name in COPIES[:2] else (b"\x1cS\xbbk", b"\x1fC\xb6u")
    assert copy.read_bytes().rindex(index) < copy.read_bytes().index(pictures)


def test_frames_keep_their_shape_and_detail_when_the_size_changes(tmp_path):
    stripes = np.tile(np.array([0, 0, 255, 255], np.uint8)[:, None], (72, 32, 3))
    white = np.full((36, 36, 3), 255, np.uint8)
    parts = [
        clip(tmp_path / "1.ts", [white] * 5),
        clip(tmp_path / "2.ts", [stripes] * 5),
        clip(tmp_path / "3.ts", [white] * 5, sample_aspect_ratio=Fraction(4, 3)),
    ]
    frames = [frame.pixels for frame in frames_of(copy_of(joined(tmp_path / "a.ts", *parts)))]
    assert [(pixels[36, :, 1] > 128).sum() for pixels in frames] == [72] * 5 + [64] * 5 + [96] * 5
    assert np.abs(frames[7].astype(int) - stripes).mean() < 6


@pytest.mark.parametrize("name", COPIES)
@pytest.mark.parametrize("audio", ["libopus", "flac", "mp2", "ac3", "libmp3lame", "pcm_s24le", "pcm_u8", "alac"])
def test_any_sound_goes_into_any_container(tmp_path, warnings, name, audio):
    copy = copy_of(clip(tmp_path / "a.mkv", greys(10), sounds=[tone(LOW, 0.4)], audio=audio), name)
    assert len(seconds_of(LOW, stored_sound(copy))) == pytest.approx(40, abs=2) and not warnings
    with av.open(str(copy)) as file:
        assert name != "copy.mp4" or file.streams.audio[0].codec_context.codec.canonical_name in ("aac", "mp3")


@pytest.mark.parametrize("name", COPIES)
def test_tracks_keep_their_language_and_default_but_no_title(tmp_path, name):
    def label(file):
        for track, language in zip(file.streams.audio, ("eng", "fra"), strict=True):
            track.metadata.update(language=language, title="Jane Doe")
        file.streams.audio[1].disposition = av.stream.Disposition.default

    copy = copy_of(clip(tmp_path / "a.mkv", greys(5), sounds=[tone(LOW, 0.2), tone(HIGH, 0.2)], prepare=label), name)
    with av.open(str(copy)) as file:
        assert [(track.language, int(track.disposition)) for track in file.streams.audio] == [("eng", 0), ("fra", 1)]
    assert len(seconds_of(HIGH, stored_sound(copy, 1))) > 15 and b"Jane" not in copy.read_bytes()


def test_whatever_is_dropped_is_named(tmp_path, warnings):
    def add_more(file):
        file.add_mux_stream("subrip")
        file.add_attachment("notes.txt", "text/plain", b"secret")
        file.set_chapters([{"id": 1, "start": 0, "end": 1, "time_base": Fraction(1, 5)}])

    path = clip(tmp_path / "a.mkv", greys(5), sounds=[tone(LOW, 0.2)], prepare=add_more)
    path.write_bytes(path.read_bytes().replace(b"A_AAC", b"A_XYZ"))
    assert b"secret" not in copy_of(path, "copy.mkv").read_bytes()
    assert warnings == [
        f"{path}: left out of the copy: audio track 1, which cannot be decoded; subtitles; an attachment; chapters"
    ]


@pytest.mark.parametrize("name", COPIES)
def test_damaged_sound_is_a_warning(tmp_path, warnings, name):
    path = clip(tmp_path / "a.mkv", greys(25), sounds=[tone(LOW, 1)])
    with av.open(str(path)) as file:
        packet = bytes(list(file.demux(audio=0))[20])
    path.write_bytes(path.read_bytes().replace(packet, b"\xff" * len(packet)))
    heard = seconds_of(LOW, stored_sound(copy_of(path, name)))
    assert len(heard) > 90 and heard[-1] - heard[0] == pytest.approx(1, abs=0.025)
    assert warnings == [f"{path}: audio track 1 is damaged, and has gaps"]


def test_the_sound_can_be_dropped_and_the_quality_chosen(tmp_path, warnings):
    path = clip(tmp_path / "a.mp4", greys(5), sounds=[tone(LOW, 0.2)])
    for suffix in (".mp4", ".webm"):
        copies = [copy_of(path, f"{quality}{suffix}", quality=quality, keeps_sound=False) for quality in (1, 60, 100)]
        assert np.diff([copy.stat().st_size for copy in copies]).min() > 0
        with av.open(str(copies[-1])) as file:
            assert [stream.type for stream in file.streams] == ["video"]
    assert not warnings
    with pytest.raises(ValueError, match="quality"):
        video.Encoding(quality=0)


def test_a_failure_to_write_blames_the_output(tmp_path):
    resource, path = pytest.importorskip("resource"), clip(tmp_path / "a.mp4", greys(30))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(facesweep.OutputError, match=r"copy\.mp4: it cannot be written"):
            copy_of(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "frames", "said"),
    [
        ("trimmed.mov", 25, ""),
        ("joined.ts", 100, ""),
        ("joined.mpg", 100, ""),
        ("lost_packet.ts", 100, "damaged"),
        ("starts_at_minus_3.mkv", 50, "before time 0"),
        ("hlg.mov", 5, "HDR"),
        ("interlaced.mts", 6, ""),
        ("latin1_title.avi", 5, ""),
        ("unknown_sound.mov", 25, "audio track 1"),
    ],
)
def test_the_awkward_clips(data, tmp_path, warnings, name, frames, said):
    video.rewrite(video.VideoFile(data / "awkward/video" / name), Output(tmp_path / "a.mp4"), lambda each: each.pixels)
    assert_plays(tmp_path / "a.mp4", frames)
    assert [said in warning for warning in warnings] == [True] * bool(said)
