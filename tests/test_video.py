import json
import tracemalloc
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import FACE, finds
from video_helpers import clip, joined

import facesweep
from facesweep.io import video
from facesweep.redaction.following import Coverage
from facesweep.video.tracking import Tracker

STEP = 2


def panning(portrait, count=24):
    """Frames in which the face moves right by STEP pixels each."""
    half = np.asarray(portrait.resize((256, 256)))[:180]
    return [np.roll(np.pad(half, ((0, 0), (0, 64), (0, 0))), STEP * number, 1) for number in range(count)]


def face_in(number):
    return FACE / 2 + [STEP * number, 0, STEP * number, 0]


def write(path, frames, times=None, audio=None, rotation=0, second_picture=False):
    with av.open(str(path), "w") as file:
        file.metadata["location"] = "+51.5000-000.1000/"
        streams = [
            file.add_stream("libx264", 25, {"crf": "15", "preset": "ultrafast"}) for _ in range(1 + second_picture)
        ]
        for stream in streams:
            codec = stream.codec_context
            codec.height, codec.width = frames[0].shape[:2]
            stream.time_base = codec.time_base = Fraction(1, 1000)
            codec.pix_fmt = "yuv444p" if codec.width % 2 else "yuv420p"
            if rotation:
                stream.set_display_rotation(rotation)
        sound = file.add_stream(audio, 48000, layout="mono") if audio else None
        for stream in streams:
            for pixels, milliseconds in zip(frames, times or range(0, 40 * len(frames), 40), strict=True):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                frame.pts, frame.time_base = milliseconds, Fraction(1, 1000)
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
        if sound:
            tone = av.AudioFrame.from_ndarray(np.sin(np.arange(48000, dtype=np.float32) / 9)[None] / 2, "flt", "mono")
            tone.sample_rate, tone.pts = 48000, 0
            file.mux([*sound.encode(tone), *sound.encode()])
    return path


def sound_of(path):
    with av.open(str(path)) as file:
        return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])


def is_black(pixels, box):
    left, top, right, bottom = np.asarray(box).astype(int)
    return pixels[top:bottom, left:right].max() < 24


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_frames_have_times_tracks_and_their_displayed_rotation(portrait, tmp_path, rotation):
    stored = [np.rot90(frame, -rotation // 90) for frame in panning(portrait, 8)]
    results = list(facesweep.detect_video(write(tmp_path / "clip.mp4", stored, rotation=rotation)))
    assert [result.time for result in results] == pytest.approx(np.arange(8) * 0.04)
    assert all(finds(r.detections, face_in(r.frame)) and r.detections[0].track == 1 for r in results)


def test_the_command_streams_frames_draws_and_resumes(run, portrait):
    write("clip.mp4", panning(portrait), audio="aac")
    assert run("detect", "clip.mp4", "--output", "all.jsonl", "--draw", "drawn").exit_code == 0
    text = Path("all.jsonl").read_text()
    last = json.loads(text.splitlines()[-1])
    assert (last["frame"], last["time"], last["detections"][0]["track"]) == (23, 0.92, 1)
    drawn = list(video.read_frames("drawn/clip.mp4"))
    assert len(drawn) == 24 and (np.abs(drawn[5].pixels - np.array([40, 220, 90])).sum(2) < 90).sum() > 50
    Path("part.jsonl").write_text(text[:1000])
    run("detect", "clip.mp4", "--output", "part.jsonl", "--resume")
    assert Path("part.jsonl").read_text() == text
    assert "frame,time,track" in run("detect", "clip.mp4", "--format", "csv").stdout


def test_a_camera(monkeypatch):
    monkeypatch.setattr(video.cameras, "_CAMERAS", {"linux": ("lavfi", "color=size=64x48:duration={}:rate=5")})
    assert [result.pixels.shape for result in facesweep.detect_video("camera:1")] == [(48, 64, 3)] * 5


@pytest.mark.parametrize(("source", "target"), [("in.mp4", "out.mp4"), ("in.mkv", "out.mkv"), ("in.mov", "out.mov")])
def test_redaction_keeps_sound_and_timing_and_nothing_else(portrait, tmp_path, source, target):
    times = np.cumsum([0, *[20, 70, 33] * 8])[:24].tolist()
    write(tmp_path / source, panning(portrait), times, audio="aac", second_picture=True)
    assert facesweep.redact(tmp_path / source, tmp_path / target, threshold=0.5) == 1
    before, after = (list(video.read_frames(tmp_path / name)) for name in (source, target))
    assert [frame.time for frame in after] == pytest.approx([frame.time for frame in before], abs=1e-3)
    assert all(is_black(frame.pixels, face_in(frame.number)) for frame in after)
    assert np.abs(after[9].pixels[150:].astype(int) - before[9].pixels[150:]).mean() < 6
    assert np.array_equal(sound_of(tmp_path / source), sound_of(tmp_path / target))
    with av.open(str(tmp_path / target)) as file:
        assert [stream.type for stream in file.streams] == ["video", "audio"]
    assert b"51.5000" not in (tmp_path / target).read_bytes() and b"loci" not in (tmp_path / target).read_bytes()


def test_sound_that_the_container_cannot_hold_is_encoded_anew(portrait, tmp_path):
    write(tmp_path / "in.mkv", [frame[:179, :301] for frame in panning(portrait, 5)], audio="pcm_s16le")
    for name in ("out.webm", "out.mp4"):
        facesweep.redact(tmp_path / "in.mkv", tmp_path / name, rotations=False)
        assert len(sound_of(tmp_path / name)) == pytest.approx(48000, abs=2100)
        assert next(video.read_frames(tmp_path / name)).pixels.shape == (180, 302, 3)


def test_a_face_stays_covered_where_it_is_missed(portrait, tmp_path):
    frames = panning(portrait, 40)
    for number in (*range(6), *range(14, 26), *range(34, 40)):
        frames[number] = np.full_like(frames[0], 128)
    facesweep.redact(write(tmp_path / "silent.mp4", frames), tmp_path / "out.mp4")
    assert all(is_black(frame.pixels, face_in(frame.number)) for frame in video.read_frames(tmp_path / "out.mp4"))


def test_a_face_stays_covered_where_the_size_changes(portrait, tmp_path):
    small = clip(tmp_path / "1.ts", [np.asarray(portrait.resize((256, 256)))] * 3)
    large = clip(tmp_path / "2.ts", [np.full((512, 512, 3), 128, np.uint8)] * 3)
    facesweep.redact(joined(tmp_path / "in.ts", small, large), tmp_path / "out.mp4", rotations=False)
    assert [is_black(frame.pixels, FACE) for frame in video.read_frames(tmp_path / "out.mp4")] == [True] * 6


def test_faces_are_found_in_wide_pixels(portrait, tmp_path):
    path = clip(tmp_path / "a.mp4", [np.asarray(portrait.resize((128, 256)))] * 2, sample_aspect_ratio=Fraction(2))
    assert [finds(result.detections, FACE / 2) for result in facesweep.detect_video(path)] == [True] * 2


def test_an_upside_down_face_is_covered_in_every_frame(portrait, tmp_path):
    facesweep.redact(write(tmp_path / "in.mp4", [f[::-1, ::-1] for f in panning(portrait)]), tmp_path / "out.mp4")
    assert all(is_black(f.pixels[::-1, ::-1], face_in(f.number)) for f in video.read_frames(tmp_path / "out.mp4"))


def test_a_broken_video_leaves_no_output(run, portrait):
    Path("cut.mp4").write_bytes(Path(write("in.mp4", panning(portrait))).read_bytes()[:9000])
    Path("cut.mkv").write_bytes(Path(write("in.mkv", panning(portrait, 60))).read_bytes()[:40_000])
    Path("text.mp4").write_text("not a video")
    for name in ("cut.mp4", "cut.mkv", "text.mp4", "missing.mp4"):
        result = run("redact", name, "--output", "out/clip.mp4")
        assert result.exit_code == 1 and name in result.stderr and not list(Path().glob("out/*"))


def test_tracks_follow_their_objects_and_end():
    tracker, box = Tracker(), np.array([0.0, 0, 20, 20])
    assert tracker(np.array([box, box + 100]), 0.0).tolist() == [1, 2]
    assert tracker(np.array([box + 104]), 0.1).tolist() == [2]
    assert tracker(np.array([box + 108, box + 9, box + 300]), 0.2).tolist() == [2, 1, 3]
    assert tracker(np.array([box + 9]), 5.0).tolist() == [4]


def test_the_public_tracker_numbers_a_programs_own_frames(portrait):
    tracker = facesweep.Tracker(longest_gap=0.5)
    found = [facesweep.detect(frame) for frame in panning(portrait, 3)]
    tracked = [tracker.update(faces, time) for faces, time in zip(found, (0, 0.5, 1.1), strict=True)]
    assert [faces[0].track for faces in tracked] == [1, 1, 2] and np.array_equal(tracked[1].xyxy, found[1].xyxy)
    assert tracker.update(found[0][:0], 1.2).tracks.tolist() == []
    with pytest.raises(ValueError, match="before the last"):
        tracker.update(found[0], 1.0)


@pytest.mark.parametrize("spacing", [30, 0.1])
def test_the_trackers_memory_grows_in_line_with_the_faces(spacing):
    tracker, boxes = Tracker(), np.tile(np.indices((40, 40)).reshape(2, -1).T * spacing, 2) + np.array([0, 0, 20, 20])
    tracker(boxes, 0)
    tracemalloc.start()
    numbers = tracker(boxes[::-1] + spacing / 10, 0.04)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert numbers.tolist() == list(range(1600, 0, -1)) and peak < 10**7  # a number for each pair would be twice this


def test_the_command_looks_at_every_nth_frame(run, portrait):
    write("clip.mp4", panning(portrait, 8))
    lines = run("detect", "clip.mp4", "--every", 3, "--format", "jsonl", "--draw", "drawn").stdout.splitlines()
    assert [(each["frame"], each["detections"][0]["track"]) for each in map(json.loads, lines)] == [
        (0, 1),
        (3, 1),
        (6, 1),
    ]
    assert len(list(video.read_frames("drawn/clip.mp4"))) == 8


def test_coverage_ends_after_its_lead():
    coverage = Coverage(np.array([[1, 2.0, 0, 0, 20, 20], [1, 3.0, 50, 0, 70, 20]]))
    assert [len(coverage(time)) > 0 for time in (1.4, 1.6, 2.0, 2.5, 3.0, 3.4, 3.6)] == [0, 1, 1, 1, 1, 1, 0]
    assert coverage(2.5).tolist() == [[0, 0, 70, 20]] and coverage(3.4)[:, 2].max() > 90


def test_the_research_clip_has_one_track(data):
    results = list(facesweep.detect_video(data / "one_face.mkv"))
    assert len(results) > 30 and {tuple(result.detections.tracks) for result in results} == {(1,)}


def test_redaction_keeps_to_the_detectors_limits(portrait, tmp_path, monkeypatch):
    path = write(tmp_path / "in.mp4", panning(portrait, 2))
    monkeypatch.setattr("facesweep.pipeline._MOST_SCANNED", 10**6)
    with pytest.raises(facesweep.ImageError, match="would enlarge"):
        facesweep.redact(path, tmp_path / "out.mp4", min_size=4)
    assert not (tmp_path / "out.mp4").exists()
