"""Addresses, against real servers on loopback."""

import base64
import io
import itertools
import json
import subprocess
import threading
import traceback
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from video_helpers import clip, frames_of, greys

import facesweep
from facesweep.io import video
from facesweep.io.addresses import without_secrets

USER, PASSWORD = "admin", "hunter2"
DEBIAN_PYTHON = "/usr/bin/python3"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(video.streams, "_PAUSES", [0.01] * 3)


class Handler(BaseHTTPRequestHandler):
    """Each request gets the server's next answer, and when they run out, a 404."""

    def do_GET(self):
        self.server.requests.append(self.path)
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            self.begin(401, {"WWW-Authenticate": 'Basic realm="camera"'})
        elif answer := next(self.server.answers, None):
            with suppress(ConnectionError):
                answer(self)
        else:
            self.begin(404, {})

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def http():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.shown = [], f"http://127.0.0.1:{server.server_port}/camera"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def serve(*answers, password=PASSWORD):
        server.answers = iter(answers)
        return server.shown.replace("//", f"//{USER}:{password}@")

    server.serve = serve
    yield server
    server.shutdown()
    server.server_close()


def motion_jpeg(*steps):
    """A step is a picture, or a function to call."""

    def answer(handler):
        handler.begin(200, {"Content-Type": "multipart/x-mixed-replace; boundary=next"})
        for step in steps:
            if callable(step):
                step()
                continue
            Image.fromarray(step).save(file := io.BytesIO(), "JPEG")
            handler.wfile.write(b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % file.tell())
            handler.wfile.write(file.getvalue() + b"\r\n")

    return answer


def recording(data, stop=None, has_length=True):
    def answer(handler):
        start = int(handler.headers["Range"].removeprefix("bytes=").partition("-")[0])
        headers = {"Content-Length": len(data) - start, "Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
        handler.begin(*((206, headers) if has_length else (200, {})))
        handler.wfile.write(data[start:stop])

    return answer


def until_lost(frames):
    seen = []
    with pytest.raises(facesweep.ImageError, match="did not come back") as failure:
        seen.extend(frames)
    assert PASSWORD not in "".join(traceback.format_exception(failure.value))
    return seen


@pytest.mark.parametrize("kind", ["jpeg", ".ts", ".flv"])
def test_a_stream_is_reconnected_until_it_is_lost_for_good(http, tmp_path, warnings, kind):
    def connection(grey):
        frames = [np.full((48, 64, 3), grey, np.uint8)] * 20
        if kind == "jpeg":
            return motion_jpeg(*frames)
        muxer = {"flvflags": "no_duration_filesize+no_metadata"} if kind == ".flv" else {}
        return recording(clip(tmp_path / f"a{kind}", frames, muxer=muxer).read_bytes(), has_length=False)

    frames = until_lost(facesweep.detect_video(http.serve(connection(50), None, connection(200))))
    assert frames[-1].frame == 39 and frames[-1].pixels.mean() == pytest.approx(200, abs=3)
    assert all(a.frame < b.frame and a.time < b.time for a, b in itertools.pairwise(frames))
    assert warnings == [f"{http.shown}: the stream dropped. Reconnecting"] * 2


def test_frames_are_skipped_for_a_reader_that_is_busy(http):
    has_first, is_read_to_its_end = threading.Event(), threading.Event()
    address = http.serve(motion_jpeg(*greys(30), has_first.wait, *greys(70)), lambda _: is_read_to_its_end.set())
    frames = facesweep.detect_video(address)
    assert next(frames).frame < 30
    has_first.set()
    assert is_read_to_its_end.wait(60)
    assert [frame.frame for frame in until_lost(frames)] == [99]


@pytest.mark.slow
def test_a_stream_that_falls_silent_is_reconnected(http, monkeypatch):
    monkeypatch.setattr(video.streams, "_SILENCE_SECONDS", 2.0)
    is_over, white = threading.Event(), np.full((48, 64, 3), 255, np.uint8)
    frames = until_lost(video.read_frames(http.serve(motion_jpeg(*greys(30), is_over.wait), motion_jpeg(*[white] * 9))))
    is_over.set()
    assert frames[-1].pixels.min() > 250


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_recording_gives_every_frame_despite_a_drop_and_ends(http, tmp_path, name):
    data = clip(tmp_path / name, greys(30)).read_bytes()
    address = http.serve(*[recording(data, len(data) // 2), recording(data)] * 20)
    assert [frame.frame for frame in facesweep.detect_video(address)] == list(range(30))


def test_a_recording_without_a_length_ends_where_it_says(http, tmp_path):
    data = clip(tmp_path / "a.mkv", greys(50)).read_bytes()
    assert len(frames_of(http.serve(recording(data, has_length=False)))) == 50
    with pytest.raises(facesweep.ImageError, match="cut short"):
        frames_of(http.serve(recording(data, len(data) // 4, has_length=False)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_recording_that_stays_cut_is_an_error(http, tmp_path, name):
    data = clip(tmp_path / name, greys(30)).read_bytes()
    with pytest.raises(facesweep.ImageError, match=http.shown):
        frames_of(http.serve(recording(data, len(data) // 2 // 188 * 188)))


def test_the_command_keeps_the_password_out_of_everything(run, http, portrait):
    address = http.serve(motion_jpeg(*[np.asarray(portrait.resize((200, 200)))] * 20)) + f"?token={PASSWORD}"
    result = run("detect", address, "--output", "faces.jsonl", "--crop", "crops")
    records = [json.loads(line) for line in Path("faces.jsonl").read_text().splitlines()]
    assert result.exit_code == 1 and "did not come back" in result.stderr and PASSWORD not in result.output
    assert {(each["image"], each["detections"][0]["track"]) for each in records} == {(f"{http.shown}?token=***", 1)}
    assert len(list(Path("crops").iterdir())) == len(records)
    for path in Path().rglob("*"):
        assert PASSWORD not in str(path) and (path.is_dir() or PASSWORD.encode() not in path.read_bytes())


def test_a_wrong_password_is_an_error_at_once(run, http):
    result = run("detect", http.serve(password="wrong@guess"))
    assert result.exit_code == 1 and f"{http.shown}: " in result.stderr and "401" in result.stderr
    assert "guess" not in result.output


def test_nothing_else_fetches_an_address(run, http, tmp_path):
    address = http.serve() + ".mp4"
    Path("list.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n")
    Path("list.mp4").write_text(f"ffconcat version 1.0\nfile {address}\n")
    for result in (
        run("redact", address, "--output", "a.mp4"),
        run("detect", "-", input=f"{address}\n{address}.jpg\n"),
        run("detect", address, "--draw", "drawn"),
        run("detect", address.replace("http", "ftp")),
        run("detect", "list.mp4"),
    ):
        assert result.exit_code == 1 and PASSWORD not in result.output
    for call in (
        lambda: facesweep.detect(address),
        lambda: facesweep.redact(address, "a.mp4"),
        lambda: next(facesweep.detect_video(Path(address))),
        lambda: next(facesweep.detect_video("list.m3u8")),
    ):
        with pytest.raises(facesweep.ImageError) as failure:
            call()
        assert PASSWORD not in str(failure.value)
    assert not http.requests


@pytest.mark.parametrize(
    "text", ["#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n", "ffconcat version 1.0\nfile other.ts\n"]
)
def test_a_playlist_at_an_address_is_not_followed(http, text):
    with pytest.raises(facesweep.ImageError, match="Playlists"):
        frames_of(http.serve(recording(text.encode())) + ".m3u8")
    assert set(http.requests) == {"/camera.m3u8"}


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:p@ss/w#rd@camera:554/1", "rtsp://camera:554/1"),
        ("RTSP://admin:pass=1@camera/1", "RTSP://camera/1"),
        ("http://camera/video.cgi?user=a&pwd=b@c&size=2", "http://camera/video.cgi?user=a&pwd=***&size=2"),
        ("rtsp://camera/user=a_password=b_channel=1", "rtsp://camera/user=a_password=***"),
        ("rtsp:/admin:secret@camera/1", "rtsp:/camera/1"),
        ("photos/key=1/me@home.mp4", "photos/key=1/me@home.mp4"),
        ("C:\\clips\\me@home.mp4", "C:\\clips\\me@home.mp4"),
    ],
)
def test_secrets_are_taken_out_of_addresses_only(address, shown):
    assert without_secrets(address) == shown


@pytest.fixture
def start_rtsp():
    probe = "import gi; gi.require_version('GstRtspServer', '1.0')"
    if not Path(DEBIAN_PYTHON).exists() or subprocess.run([DEBIAN_PYTHON, "-c", probe], capture_output=True).returncode:
        pytest.skip("it needs GStreamer's RTSP server, which .ci/run installs")
    with ExitStack() as stack:

        def start(port=0):
            command = [DEBIAN_PYTHON, Path(__file__).with_name("rtsp_server.py"), str(port), USER, PASSWORD]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process, int(process.stdout.readline())

        yield start


@pytest.mark.slow
def test_an_rtsp_camera_that_restarts(start_rtsp, monkeypatch, warnings):
    monkeypatch.setattr(video.streams, "_PAUSES", [0.2] * 300)
    server, port = start_rtsp()
    with pytest.raises(facesweep.ImageError, match=f"^rtsp://127.0.0.1:{port}/camera: .*401"):
        frames_of(f"rtsp://{USER}:wrong@127.0.0.1:{port}/camera")
    with closing(facesweep.detect_video(f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{port}/camera", every=2)) as stream:
        frames = list(itertools.islice(stream, 3))
        server.kill()
        server.wait()
        start_rtsp(port)
        frames += itertools.islice(stream, 20)
    assert {frame.pixels.shape for frame in frames} == {(48, 64, 3)} and len(frames) == 23
    assert all(b.frame - a.frame >= 2 and a.time < b.time for a, b in itertools.pairwise(frames))
    assert warnings == [f"rtsp://127.0.0.1:{port}/camera: the stream dropped. Reconnecting"]
