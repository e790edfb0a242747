"""Video is read as a player shows it, and its faults are told."""

import errno
import os
import sys
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from video_helpers import LOW, clip, copy_of, frames_of, greys, joined, number_of, set_clean_aperture, tone, trim

import facesweep
from facesweep.io import video

GREEN = (40, 200, 40)
KINDS = {
    "a.mkv": {},
    "live.webm": {"codec": "libvpx", "audio": "libopus", "muxer": {"live": "1"}},
    "a.mp4": {"muxer": {"movflags": "faststart"}},
    "index_last.mov": {},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}, "gop_size": 10},
    "a.ts": {},
    "a.m2ts": {"audio": "ac3"},
    "a.mpg": {"codec": "mpeg2video", "audio": "mp2"},
    "first.mpg": {"codec": "mpeg1video", "audio": "mp2"},
    "a.avi": {"codec": "mpeg4", "audio": "pcm_s16le"},
    "a.flv": {},
    "a.wmv": {"codec": "wmv2", "audio": "mp2"},
    "a.ogv": {"codec": "libvpx", "audio": "libopus"},
}


def flat(colour, width, height, **conversion):
    frame = av.VideoFrame.from_ndarray(np.full((height, width, 3), colour, np.uint8), "rgb24")
    return frame.reformat(format="yuv420p", **conversion)


@pytest.mark.parametrize("name", KINDS)
def test_a_whole_file_is_copied_without_a_word_and_a_cut_one_is_an_error(tmp_path, warnings, name):
    path = clip(tmp_path / name, greys(30), sounds=[tone(LOW, 1.2)], **KINDS[name])
    for each in (path, copy_of(path)):
        assert np.diff([frame.time for frame in frames_of(each)]) == pytest.approx([0.04] * 29, abs=1e-3)
    assert not warnings
    whole = path.read_bytes()
    for share in (0.5, 0.8, 0.93):
        path.write_bytes(whole[: int(share * len(whole)) | 1])
        with pytest.raises(facesweep.ImageError, match=f"{name}: the video is cut short"):
            frames_of(path)


def test_a_cut_says_how_it_shows(tmp_path):
    for name, sign in (("a.mkv", "it states 4.0 s"), ("a.ts", "it ends inside a 188-byte packet")):
        path = clip(tmp_path / name, greys(100))
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5 | 1])
        with pytest.raises(facesweep.ImageError, match=sign):
            frames_of(path)


def test_a_transport_stream_that_is_cut_between_packets_is_an_error(tmp_path):
    path = clip(tmp_path / "a.ts", greys(10), options={"crf": "12", "bf": "0"})
    path.write_bytes(path.read_bytes()[: -188 * 4])
    with pytest.raises(facesweep.ImageError, match="cut short"):
        frames_of(path)


@pytest.mark.parametrize("name", ["a.ts", "a.mp4"])
def test_damage_is_one_warning(tmp_path, warnings, name):
    path = clip(tmp_path / name, greys(50))
    data = path.read_bytes()
    middle = len(data) // 2 // 188 * 188
    path.write_bytes(
        data[:middle] + bytes(4000 * (name == "a.mp4")) + data[middle + (188 if name == "a.ts" else 4000) :]
    )
    frames = frames_of(copy_of(path))
    assert len(frames) >= (50 if name == "a.ts" else 45) and frames[-1].time == pytest.approx(1.96)
    assert len(warnings) == 1 and f"{name}: the video is damaged" in warnings[0]


def test_a_title_that_is_not_utf8(tmp_path):
    path = clip(tmp_path / "a.avi", greys(5), codec="mpeg4", prepare=lambda file: file.metadata.update(title="cafe"))
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(frames_of(path)) == len(frames_of(copy_of(path))) == 5


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile private.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nprivate.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["playlist.mp4", "playlist.m3u8"])
def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch, text, name):
    monkeypatch.chdir(tmp_path)
    clip(tmp_path / "private.ts", greys(5))
    (tmp_path / name).write_text(text)
    with pytest.raises(facesweep.ImageError, match=name):
        frames_of(tmp_path / name)


def test_a_name_is_never_a_pattern_for_other_files(tmp_path, portrait):
    portrait.save(tmp_path / "1.png")
    (tmp_path / "%d.png").write_text("nothing")
    with pytest.raises(facesweep.ImageError):
        frames_of(tmp_path / "%d.png")


@pytest.mark.parametrize(("aspect", "stored"), [(Fraction(2), (128, 256)), (Fraction(1, 2), (256, 128))])
@pytest.mark.parametrize("rotation", [0, 90])
def test_pixels_are_made_square(tmp_path, portrait, aspect, stored, rotation):
    pixels = np.asarray(portrait.rotate(-rotation).resize(stored))
    path = clip(
        tmp_path / "a.mp4",
        [pixels] * 2,
        sample_aspect_ratio=aspect,
        prepare=lambda file: file.streams.video[0].set_display_rotation(rotation),
    )
    for each in (path, copy_of(path, "copy.webm")):
        assert np.abs(frames_of(each)[0].pixels - np.asarray(portrait.resize((256, 256)), int)).mean() < 10


def test_what_the_container_crops_away_is_not_read(tmp_path):
    pixels = np.full((48, 64, 3), 255, np.uint8)
    pixels[8:40, 16:48] = 0
    path = set_clean_aperture(clip(tmp_path / "a.mov", [pixels] * 2), 32, 32)
    for each in (path, copy_of(path)):
        assert frames_of(each)[0].pixels.shape == (32, 32, 3) and frames_of(each)[0].pixels.max() < 20


@pytest.mark.parametrize(("name", "codec", "layout"), [("a.mov", "png", "rgba"), ("a.webm", "libvpx-vp9", "yuva420p")])
def test_colours_under_transparency_are_not_read(tmp_path, name, codec, layout):
    pixels = np.full((48, 64, 4), 255, np.uint8)
    pixels[:, 32:, 3] = 0
    path = clip(tmp_path / name, [av.VideoFrame.from_ndarray(pixels, "rgba")], codec=codec, pix_fmt=layout)
    shown = frames_of(path)[0].pixels
    assert shown[:, :28].min() > 240 and shown[:, 36:].max() < 10


@pytest.mark.parametrize(
    ("size", "matrix", "tags"),
    [
        ((1280, 720), "itu709", {}),
        ((720, 1280), "itu709", {}),
        ((720, 576), "itu601", {}),
        ((1280, 720), "itu601", {"colorspace": 6}),
        ((64, 48), "itu709", {"colorspace": 1, "color_range": 2}),
        ((64, 48), "bt2020", {"colorspace": 9}),
    ],
)
def test_colours_stay(tmp_path, size, matrix, tags):
    frame = flat(GREEN, *size, dst_colorspace=matrix, dst_color_range=tags.get("color_range", 1))
    path = clip(tmp_path / "a.mp4", [frame], **tags)
    with av.open(str(copy_of(path))) as file:
        copied = next(file.decode(video=0))
    assert (copied.colorspace, copied.color_range) == (1, 1)
    for pixels in (frames_of(path)[0].pixels, copied.to_ndarray(format="rgb24")):
        assert pixels[20, 20].tolist() == pytest.approx(GREEN, abs=4)


# ITU-R BT.2408 gives the signals of an 18% grey card and of white, and BT.2111 those of BT.709's green.
@pytest.mark.parametrize(
    ("transfer", "grey", "white", "green"),
    [(18, 0.38, 0.75, (0.539, 0.734, 0.273)), (16, 0.38, 0.58, (0.468, 0.571, 0.347))],
)
def test_hdr_is_tone_mapped_and_tagged_bt709_throughout(tmp_path, warnings, transfer, grey, white, green):
    bars = np.array([[0] * 3, [grey] * 3, [white] * 3, [1] * 3, green])
    codes = (65535 * bars[None].repeat(16, 0).repeat(16, 1)).astype(np.uint16)
    frame = av.VideoFrame.from_ndarray(codes, "rgb48le").reformat(format="yuv420p10le", dst_colorspace="bt2020")
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    path = clip(tmp_path / "a.mov", [frame], pix_fmt="yuv420p10le", **tags)
    with av.open(str(copy_of(path))) as file:
        copied = next(file.decode(video=0))
    assert (copied.format.name, copied.colorspace, copied.color_primaries, copied.color_trc) == ("yuv420p", 1, 1, 1)
    shown = copied.to_ndarray(format="rgb24")[8, 8::16]
    assert shown[:4, 1].tolist() == pytest.approx([0, 108, 226, 252], abs=6)
    assert shown[4, 1] > 210 and shown[4, ::2].max() < 50
    assert warnings == [f"{path}: left out of the copy: HDR, which is tone-mapped"]


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlaced_frames_lose_their_combs(tmp_path, order):
    frames = np.zeros((6, 64, 128, 3), np.uint8)
    for number, frame in enumerate(frames):
        for field in (0, 1):
            left = 8 * (2 * number + field)
            frame[field ^ (order == "bff") :: 2, left : left + 16] = 255
    graph, flagged = av.filter.Graph(), []
    source = graph.add_buffer(width=128, height=64, format="rgb24", time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink"))
    for frame in frames:
        graph.push(av.VideoFrame.from_ndarray(frame, "rgb24"))
        flagged.append(graph.pull())
    path = clip(tmp_path / "a.mts", flagged, options={"crf": "10", "x264-params": f"{order}=1"})
    for each in (path, copy_of(path)):
        shown = frames_of(each)
        assert np.diff([frame.time for frame in shown]) == pytest.approx([0.04] * 5)
        for frame in shown[1:-1]:
            assert np.abs(np.diff(frame.pixels[8:-8].astype(int), axis=0)).mean() < 3
            assert frame.pixels[8:-8, 16 * frame.number + 4].min() > 200


def test_the_default_video_stream_is_read_and_the_other_is_named(tmp_path, warnings):
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        streams = [file.add_stream("libx264", 25, width=64, height=48) for _ in range(2)]
        streams[1].disposition = av.stream.Disposition.default
        for stream, grey in zip(streams, (50, 200), strict=True):
            file.mux([*stream.encode(flat(grey, 64, 48)), *stream.encode()])
    assert frames_of(copy_of(tmp_path / "a.mkv"))[0].pixels.mean() == pytest.approx(200, abs=4)
    assert "a further video stream" in warnings[0]


def test_frames_that_an_edit_list_hides_are_not_read(tmp_path):
    path = trim(clip(tmp_path / "a.mov", greys(100), max_b_frames=0), (0.4, 1), (3, 3.4))
    frames = frames_of(path)
    assert [number_of(frame.pixels) for frame in frames] == pytest.approx([*range(10, 25), *range(75, 85)], abs=1.5)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(25) * 0.04)


def test_a_clip_that_moves_to_other_stream_numbers_is_not_lost(tmp_path):
    first = clip(tmp_path / "1.ts", greys(200))
    second = clip(tmp_path / "2.ts", greys(25), muxer={"mpegts_start_pid": "400"})
    assert len(frames_of(joined(tmp_path / "a.ts", first, second))) >= 224  # FFmpeg drops the packet at the join


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
@pytest.mark.parametrize("suffix", [".ts", ".mkv"])
def test_a_pipe_is_read_once(tmp_path, suffix):
    pipe, data = tmp_path / f"pipe{suffix}", clip(tmp_path / f"a{suffix}", greys(5)).read_bytes()
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True).start()
    file = video.VideoFile(pipe)
    assert len(list(file.frames())) == 5
    with pytest.raises(facesweep.ImageError, match="not a pipe"):
        next(file.frames())


def test_every_nth_frame(tmp_path):
    path = clip(tmp_path / "a.mp4", greys(8))
    assert [(each.frame, each.time) for each in facesweep.detect_video(path, every=3)] == [(0, 0), (3, 0.12), (6, 0.24)]
    with pytest.raises(ValueError, match="every"):
        facesweep.detect_video(path, every=0)


class MacCamera:
    """As FFmpeg's AVFoundation device: one frame rate, and EAGAIN whenever no frame is waiting."""

    def __init__(self, path, rate, gives_frames=True):
        self.container, self.rate, self.gives_frames = av.open(str(path)), rate, gives_frames
        self.packets = self.container.demux()

    def open(self, device, format, options=None):
        assert (device, format) == ("0:none", "avfoundation")
        if abs(Fraction((options or {}).get("framerate", "30000/1001")) - self.rate) >= 0.01:
            raise av.error.OSError(errno.EIO, os.strerror(errno.EIO))
        return self

    def demux(self):
        if self.gives_frames:
            if (packet := next(self.packets, None)) is None:
                return
            yield packet
        raise av.error.BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    def __getattr__(self, name):
        return getattr(self.container, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.container.close()


@pytest.fixture
def mac_camera(tmp_path, monkeypatch):
    def plug_in(*settings):
        monkeypatch.setattr(av, "open", MacCamera(clip(tmp_path / "a.mp4", greys(5)), *settings).open)
        monkeypatch.setitem(video.cameras._CAMERAS, sys.platform, video.cameras._CAMERAS["darwin"])

    return plug_in


@pytest.mark.parametrize("rate", [30.00003, 29.97, 25, 60])
def test_a_mac_camera_gets_a_rate_that_it_supports_and_is_asked_again(mac_camera, rate):
    mac_camera(rate)
    assert [frame.number for frame in frames_of("camera:0")] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("settings", "cause"), [((7,), "cannot be read"), ((30, False), "gives no frames")])
def test_a_mac_camera_that_fails_is_an_error(mac_camera, monkeypatch, settings, cause):
    mac_camera(*settings)
    monkeypatch.setattr(video.cameras, "_RETRY_SECONDS", 0)
    with pytest.raises(facesweep.ImageError, match=f"camera:0: .*{cause}"):
        frames_of("camera:0")
