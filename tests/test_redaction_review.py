"""Checking a redaction and correcting it: saved boxes, given boxes, kept faces and the report."""

import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import FACE, files_in, records, slow_except
from PIL import Image, ImageSequence
from video_helpers import clip, frames_of, greys, tone

import facesweep
from facesweep.options import STYLES
from facesweep.redaction import report
from facesweep.redaction.covering import Cover
from facesweep.redaction.keeping import Keep
from facesweep.redaction.numbering import Cuts, split_tracks
from facesweep.redaction.plan import FRAME, Plan, as_rows
from facesweep.redaction.review import Review

QUICK = "--no-rotations", "--min-size", 40, "--threshold", 0.5
EXACT = "--margin", 0
BOX = {"x": 10, "y": 5, "width": 20, "height": 15}


@pytest.fixture(scope="module")
def pair(portrait):
    """Two faces, whose middles are at (112, 60) and (272, 60)."""
    return Image.fromarray(np.tile(np.asarray(portrait.reduce(2))[:192, :160].clip(1), (1, 2, 1)))


def blank(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (80, 60), "white").save(name)


def write_lines(*lines, name="boxes.jsonl"):
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return name


def black_box(name):
    return Image.open(name).convert("L").point(lambda level: level == 0).getbbox()


def pixels_in(name):
    if name.endswith("mp4"):
        return np.array([frame.pixels for frame in frames_of(Path(name))])
    return np.array([np.asarray(page.convert("RGBA")) for page in ImageSequence.Iterator(Image.open(name))])


def are_black(picture):
    return [np.asarray(picture)[60, x, :3].max() < 12 for x in (112, 272)]


@pytest.mark.parametrize("look", slow_except([("--style", "blur", "--ellipse"), ()], ("--style", "blur", "--ellipse")))
@pytest.mark.parametrize("suffix", ["png", "tif", "gif", "mp4"])
def test_saved_boxes_give_the_same_copy(run, pair, suffix, look):
    frames = [np.roll(np.asarray(pair), 3 * number, 1) for number in range(3)]
    if suffix == "mp4":
        clip(Path("in.mp4"), [*frames, np.full_like(frames[0], 99)])
    else:
        first, *others = map(Image.fromarray, frames[: 1 if suffix == "png" else 3])
        first.save(f"in.{suffix}", save_all=bool(others), append_images=others, duration=50)
    found = run("redact", f"in.{suffix}", "-o", f"a.{suffix}", "--save-boxes", "a.jsonl", *QUICK, *look)
    given = run("redact", f"in.{suffix}", "-o", f"b.{suffix}", "--boxes", "a.jsonl", "--save-boxes", "b.jsonl", *look)
    assert found.exit_code == given.exit_code == 0 and found.stdout == given.stdout and "none" not in found.stdout
    assert np.array_equal(pixels_in(f"a.{suffix}"), pixels_in(f"b.{suffix}"))
    assert np.abs(pixels_in(f"a.{suffix}").astype(int) - pixels_in(f"in.{suffix}"))[0, 45:75, 100:125].mean() > 5
    saved = re.sub(r'"score": [\d.]+, ', "", Path("a.jsonl").read_text())
    assert saved == Path("b.jsonl").read_text() and len(records(saved)) == len(pixels_in(f"in.{suffix}"))


def test_detects_own_results_are_boxes(run, pair):
    pair.save("a.png")
    for name in ("found.jsonl", "found.csv", "found.json"):
        run("detect", "a.png", "-o", name)
        assert run("redact", "a.png", "-o", "b.png", "--boxes", name, "--overwrite").exit_code == 0
        assert are_black(Image.open("b.png")) == [True, True]


LINE = {"image": "in/a.png", "detections": [BOX]}
VOC = "<annotation><filename>a.png</filename><object><name>head</name><difficult>1</difficult><bndbox><xmin>11</xmin>"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("boxes.jsonl", json.dumps(LINE)),
        ("boxes.txt", "\ufeff\r\n" + json.dumps(LINE | {"image": "C:\\Users\\me\\in\\a.png"}) + "\r\n"),
        ("boxes.json", json.dumps([LINE, {"image": "gone.png", "detections": []}], indent=2)),
        ("boxes.jsonl", json.dumps(LINE) + "\n" + json.dumps(LINE | {"detections": []})),
        ("boxes.csv", "image,x,y,width,height,class,split\nin/a.png,12,7,9,9,face,train\nin/a.png,10,5,20,15,,test"),
        ("in/a.xml", VOC + "<ymin>6</ymin><xmax>30</xmax><ymax>20</ymax></bndbox></object></annotation>"),
    ],
)
def test_exactly_the_given_boxes_are_covered(run, name, text):
    blank("in/a.png")
    Path(name).write_bytes(text.encode())
    assert run("redact", "in/a.png", "-o", "a.png", "--boxes", name, *EXACT).exit_code == 0
    assert black_box("a.png") == (10, 5, 30, 20)
    facesweep.redact("in/a.png", "b.png", boxes=name, margin=0.2)
    assert black_box("b.png") == (6, 2, 34, 23)


def test_an_input_that_the_boxes_do_not_name_is_not_copied(run):
    blank("in/a.png", "in/empty.png", "in/other/a.png", "in/unnamed.png")
    Image.new("RGB", (80, 60), "grey").save("in/other/a.png")
    write_lines(LINE, {"image": "in/empty.png", "detections": []})
    Path("in/a.txt").write_text("0 0.25 0.25 0.25 0.5"), Path("in/empty.txt").write_text("")
    Path("list.txt").write_text("\n".join(f"in/{name}" for name in files_in("in") if name.endswith("png")))
    for number, boxes in enumerate(["boxes.jsonl", "in", "list.txt"]):
        result = run("redact", "in", "-o", number, "--boxes", boxes)
        assert result.exit_code == 1 and result.stderr.count("does not say what to cover") == 2
        assert files_in(str(number)) == ["a.png", "empty.png"] and black_box(f"{number}/a.png")
    assert run("redact", "in/other", "-o", "bare", "--boxes", "in/other").exit_code == 1 and not files_in("bare")


def test_a_misspelt_name_is_pointed_out(run):
    blank("in/a.png")
    result = run("redact", "in", "-o", "out", "--boxes", write_lines(LINE, LINE | {"image": "in/a.pgn"}))
    assert "cover nothing" in result.stderr and "'in/a.pgn' is missing" in result.stderr


def test_labels_may_be_of_copies_or_lie_apart(run):
    blank("in/a.png", "export/a.png")
    Path("apart").mkdir()
    for folder, words in (("export", ()), ("apart", ("--images", "in"))):
        Path(folder, "labels.csv").write_text("image,x,y,width,height\na.png,10,5,20,15")
        assert run("redact", "in", "-o", f"{folder}.out", "--boxes", f"{folder}/labels.csv", *words).exit_code == 0
        assert black_box(f"{folder}.out/a.png")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"detections": [BOX | {"width": -3}]}, "line 1: the box at 10, 5 has no area"),
        ({"detections": [{"x": 1, "y": 2, "w": 3, "h": 4}]}, "'width' is missing"),
        ({"detections": [BOX | {"x": float("nan")}]}, "not a number"),
        ({"detections": [dict.fromkeys(BOX, 0.3)]}, "in pixels"),
        ({"detections": [BOX | {"x": 500}]}, "outside the picture"),
        ({"detections": None}, 'a list of "detections"'),
        ({"detections": [[1, 2, 3, 4]]}, 'a list of "detections"'),
        ({"width": 160, "height": 120}, "a picture of 160×120, and it shows as 80×60"),
        ({"frame": 1}, "its last is 0"),
        ({"frame": -1}, "'frame' must be"),
    ],
)
def test_bad_boxes_are_named_and_nothing_is_written(run, change, cause):
    blank("in/a.png")
    result = run("redact", "in", "-o", "out", "--boxes", write_lines(LINE | change), "--save-boxes", "out/b.jsonl")
    assert result.exit_code == 1 and cause in result.stderr and not files_in("out")


def test_a_cut_file_and_a_label_that_would_be_skipped_are_errors(run):
    blank("in/a.png")
    Path("cut.jsonl").write_text(f"{json.dumps(LINE)}\n{json.dumps(LINE)[:-9]}")
    Path("odd.csv").write_text("image,xmin,ymin,xmax,ymax\nin/a.png,30,5,10,20")
    for name, cause in (("cut.jsonl", "line 2: it is not JSON"), ("odd.csv", "wrong way round"), ("no.csv", "No such")):
        assert cause in run("redact", "in", "-o", "out", "--boxes", name).stderr and not files_in("out")


@pytest.mark.parametrize(("frames", "cause"), [([None], 'each give a "frame"'), ([0, 2], "no line for its frame 1")])
def test_every_frame_must_be_named(run, frames, cause):
    clip(Path("a.mp4"), greys(3))
    first, *others = map(Image.fromarray, greys(3))
    first.save("a.tif", save_all=True, append_images=others)
    write_lines(*(LINE | {"image": name, "frame": frame} for name in ("a.mp4", "a.tif") for frame in frames))
    assert run("redact", "a.mp4", "a.tif", "-o", "out", "--boxes", "boxes.jsonl").stderr.count(cause) == 2
    assert not files_in("out")


def test_faces_are_kept_by_number_and_by_region(run, pair):
    pair.save("a.png"), pair.save("b.png")
    result = run("redact", "a.png", "b.png", "-o", "out", "--keep", "a.png:2", "--save-boxes", "b.jsonl", *QUICK)
    assert "Left 1 visible" in result.stderr and are_black(Image.open("out/a.png")) == [True, False]
    assert are_black(Image.open("out/b.png")) == [True, True]
    assert [len(line["detections"]) for line in records(Path("b.jsonl").read_text())] == [1, 2]
    run("redact", "a.png", "-o", "c.png", "--keep", "250x150+0+0", *QUICK)
    assert are_black(Image.open("c.png")) == [False, True]
    assert are_black(facesweep.redact_image(pair, keep=[(160, 0, 160, 150)], rotations=False)) == [True, False]
    for keep, code in (("1", 2), ("c.png:1", 2), ("left", 2), ("0x5+1+1", 2), ("a.png:10,20,300,400", 1)):
        assert run("redact", "a.png", "b.png", "-o", "none", "--keep", keep, *QUICK).exit_code == code
    assert files_in("none") == ["b.png"]


def test_a_kept_face_makes_no_hole_and_shares_no_number(run):
    blank("in/a.png")
    write_lines(LINE | {"detections": [BOX | {"track": 1}, BOX | {"track": 2, "x": 15}]})
    run("redact", "in/a.png", "-o", "a.png", "--boxes", "boxes.jsonl", "--keep", 1, *EXACT)
    assert black_box("a.png") == (15, 5, 35, 20)
    write_lines(LINE | {"detections": [BOX | {"track": 1}, BOX | {"track": 1, "x": 50}]})
    assert "no face number 1" in run("redact", "in/a.png", "-o", "b.png", "--boxes", "boxes.jsonl", "--keep", 1).stderr


def test_an_added_box_does_not_take_the_number_of_a_kept_face(run, pair):
    pair.save("a.png")
    run("redact", "a.png", "-o", "b.png", "--keep", 2, "--save-boxes", "saved.jsonl", *QUICK)
    (line,) = records(Path("saved.jsonl").read_text())
    write_lines(line | {"detections": [*line["detections"], BOX]})
    for keep in (("--keep", 2), ()):
        assert run("redact", "a.png", "-o", "b.png", "--boxes", "boxes.jsonl", "--overwrite", *keep).exit_code == 0
        assert are_black(copy := Image.open("b.png")) == [True, False] and copy.getpixel((20, 12)) == (0, 0, 0)
    write_lines(line | {"detections": line["detections"] + line["kept"]})
    run("redact", "a.png", "-o", "c.png", "--boxes", "boxes.jsonl")
    assert are_black(Image.open("c.png")) == [True, True]


def test_an_output_that_ends_in_a_slash_is_a_folder(run):
    blank("a.png")
    assert run("redact", "a.png", "-o", "out/").exit_code == 0 and files_in("out") == ["a.png"]


def walk(*tracks, cuts=()):
    """A plan from each track's left side in every tenth of a second, or NaN where it is not seen."""
    frames, numbers = np.nonzero(~np.isnan(lefts := np.array(tracks, float).T))
    rows = as_rows(frames, lefts[frames, numbers][:, None] * [1, 0, 1, 0] + [0, 0, 40, 40], numbers + 1)
    rows["number"] = split_tracks(rows, cuts)
    return Plan(np.array([(frame / 10, (999, 99)) for frame in range(len(lefts))], FRAME), rows)


def kept(plan, *choices):
    rows = Keep.of(choices).apply(plan).rows
    return [(int(row["frame"]), int(row["box"][0])) for row in rows[rows["is_kept"]]]


@pytest.mark.parametrize("are_swapped", [False, True])
def test_someone_who_passes_a_kept_face_stays_covered(are_swapped):
    still, passing = np.full(100, 400.0), np.arange(100.0) * 8 + 1
    if are_swapped:
        still[50:], passing[50:] = passing[50:].copy(), still[50:].copy()
    plan = walk(still, passing)
    assert kept(plan, 1) == [(frame, 400) for frame in range(46)]
    assert {left for _, left in kept(plan, (340, 0, 160, 99))} == {400} and len(kept(plan, (340, 0, 160, 99))) > 85


def test_a_region_does_not_keep_a_face_that_is_only_glimpsed_in_it():
    glimpsed = np.r_[np.full(40, np.nan), np.full(15, 200), np.full(45, np.nan)]
    assert kept(walk(np.full(100, 100), glimpsed), (0, 0, 300, 99)) == [(frame, 100) for frame in range(100)]


def test_a_number_ends_at_a_cut_and_at_a_jump(pair):
    cuts = Cuts()
    for frame in range(8):
        cuts.add(frame, np.roll(np.asarray(pair), frame, 1)[:: 1 if frame < 5 else -1])
    assert cuts.frames == {5} and len(kept(walk(np.full(8, 100), cuts=cuts.frames), 1)) == 5
    assert len(kept(walk([100, 102, 104, 160, 160]), 1)) == 3


def test_track_numbers_do_not_depend_on_threads_or_on_what_is_kept(run, pair):
    clip(Path("in.mp4"), [np.roll(np.asarray(pair), number, 1) for number in range(9)])
    run("redact", "in.mp4", "-o", "a.mp4", "--save-boxes", "a.jsonl", "--threads", 1, *QUICK)
    before = [line["detections"] for line in records(Path("a.jsonl").read_text())]
    number = min(before[0], key=lambda face: face["x"])["track"]
    words = "--save-boxes", "b.jsonl", "--threads", 2, "--keep", number, "--report", "r.html"
    run("redact", "in.mp4", "-o", "b.mp4", *words, *QUICK)
    after = [line["detections"] for line in records(Path("b.jsonl").read_text())]
    assert after == [[face for face in faces if face["track"] != number] for faces in before]
    assert [are_black(frame) for frame in pixels_in("b.mp4")] == [[False, True]] * 9
    assert f"<b>{number} kept</b> 0:00.0–0:00.3" in Path("r.html").read_text("utf-8")


def test_resuming_lists_finished_files_and_loses_no_correction(run, pair):
    Path("in").mkdir(), pair.save("in/a.png")
    words = "redact", "in", "-o", "out", "--save-boxes", "b.jsonl", "--report", "r.html", *QUICK
    run(*words)
    blank("in/b.png")
    assert run(*words).exit_code == 2 and run(*words, "--resume").stdout == " none  in/b.png\n"
    first, second = records(Path("b.jsonl").read_text())
    assert len(first["detections"]) == 2 and Path("r.html").read_text("utf-8").count("<h3>") == 2
    write_lines(first, second | {"detections": [BOX]}, name="b.jsonl")
    assert "was left as it is" in run(*words, "--resume").stderr and '"x": 10,' in Path("b.jsonl").read_text()
    again = "redact", "in", "-o", "out", "--boxes", "b.jsonl", "--resume", "--overwrite"
    assert "in 2 files" in run(*again).stderr and black_box("out/b.png")
    write_lines(first, second, name="b.jsonl")
    assert run(*again).stdout == " none  in/b.png\n" and not black_box("out/b.png")
    assert run(*again, "--keep", "in/a.png:1").stdout == "    1  in/a.png\n"


def test_the_report_and_the_boxes_go_nowhere_that_does_harm(run):
    blank("in/a.png")
    write_lines(LINE), Path("mine.html").write_text("mine"), Path("link").symlink_to("out", True)
    for words in (
        *(("--report", name) for name in ("out/r.html", "in/../out/x/r.html", "link/r.html", "r.jpg")),
        ("--report", "mine.html", "--resume"),
        ("--save-boxes", "in/a.png", "--overwrite"),
        ("--save-boxes", "boxes.jsonl", "--boxes", "boxes.jsonl", "--overwrite"),
    ):
        assert run("redact", "in", "-o", "out", *words).exit_code == 2
    assert files_in(".") == ["boxes.jsonl", "in/a.png", "mine.html"]


def write_job(run, pair, name):
    blank("in/z.png")
    for each in ("in/a.png", f"in/{name}"):
        pair.save(each)
    Path("in/cut.png").write_text("cut")
    run("redact", "in", "-o", "found", "--save-boxes", "boxes.jsonl", *QUICK)
    lines = records(Path("boxes.jsonl").read_text())
    lines[1]["detections"].pop()
    write_lines(*lines)
    assert run("redact", "in", "-o", "out", "--boxes", "boxes.jsonl", "--report", "r.html", *QUICK).exit_code == 1


def test_the_report_begins_with_what_most_needs_a_look(run, pair):
    write_job(run, pair, "b&amp;.png")
    page = Path("r.html").read_text("utf-8").replace("\\", "/")
    assert re.findall("<bdi>in/(.*?)</bdi>", page) == ["z.png", "b&amp;amp;.png", "a.png"]
    assert page.index("holds uncovered faces. Do not") < page.index("in/cut.png") < page.index("in/z.png")
    assert re.findall(r"<b>(\d)</b>", page)[-2:] == ["1", "2"] and "Near misses, not covered" in page
    assert set(re.findall(r'(?:src|href)="(data:|.)', page)) == {"data:", "#"}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium") or os.name != "posix", reason="Chromium is not installed")
def test_a_browser_shows_names_as_text(run, pair, tmp_path):
    write_job(run, pair, "b<img src=x onerror=alert(1)><!--.png")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update".split()  # noqa: SIM905
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    page = subprocess.run(["chromium", *flags, (tmp_path / "r.html").as_uri()], capture_output=True, text=True).stdout
    assert "b&lt;img src=x onerror=alert(1)&gt;&lt;!--.png" in page and page.count("<h3>") == 3


def test_a_full_report_keeps_the_pictures_that_matter(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_BYTES", 3000), monkeypatch.setattr(report, "MOST_NAMES", 5)
    page = report.Report()
    for number in range(1000):
        page.add(f"{number}.jpg", Review(number != 900, 0, 0.3 * (number == 950), "x" * 1000))
    page.write(report.Output(tmp_path / "r.html"))
    text = (tmp_path / "r.html").read_text("utf-8")
    assert re.findall(r"<h3><bdi>(\d+)", text) == ["900", "950", "0"] and "and 992 more" in text and len(text) < 6000


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("margin", [0, 0.3])
def test_an_ellipse_holds_its_whole_box(style, margin, random):
    for left, top, width, height in random.uniform([-5, -5, 8, 8], [60, 60, 40, 40], (30, 4)):
        box, pixels = np.array([[left, top, left + width, top + height]]), np.zeros((80, 80), bool)
        for region, inside in Cover(style, margin, ellipse=True).parts(box, 80, 80):
            pixels[region] = inside
        ((region, _),) = Cover(margin=0).parts(box, 80, 80)
        assert pixels[region].all()
    before = random.integers(1, 256, (80, 80, 3), np.uint8)
    Cover(style, margin, ellipse=True).apply(after := before.copy(), np.array([[20, 20, 60, 60]]))
    is_changed = (after != before).any(2)
    assert is_changed[20:60, 20:60].all() and is_changed[40, 13] and not is_changed[13, 13]


def test_sound_and_quality(run):
    clip(Path("a.mp4"), greys(4), sounds=[tone(300, 0.2)])
    Image.fromarray(greys(1)[0]).save("a.jpg")
    run("redact", "a.mp4", "a.jpg", "-o", "usual", *QUICK)
    run("redact", "a.mp4", "a.jpg", "-o", "low", "--quality", 10, *QUICK)
    run("redact", "a.mp4", "-o", "mute.mp4", "--no-sound", *QUICK)
    assert all(Path("low", name).stat().st_size < Path("usual", name).stat().st_size for name in ("a.mp4", "a.jpg"))
    for name, tracks in (("usual/a.mp4", 1), ("mute.mp4", 0)):
        with av.open(name) as file:
            assert len(file.streams.audio) == tracks
    assert run("redact", "a.mp4", "-o", "usual/a.mp4", "--no-sound", "--resume", *QUICK).exit_code == 1
    with pytest.raises(ValueError, match="quality"):
        facesweep.redact("a.jpg", "b.jpg", quality=0)


def test_several_inputs(run):
    blank("one/a.png", "two/a.png", "b.png")
    result = run("redact", "one", "two/a.png", "one/a.png", "-", "-o", "out", input="b.png\n")
    assert result.exit_code == 0 and len(result.stdout.splitlines()) == 3 and "earlier" not in result.stderr
    assert files_in("out") == ["b.png", "one/a.png", "two/a.png"]
    assert run("redact", "one/a.png", "b.png", "-o", "c.png").exit_code == 2


@pytest.mark.slow
def test_worker_processes_report_too(run):
    blank(*(f"in/{number}.png" for number in range(60)))
    assert run("redact", "in", "-o", "out", "--report", "r.html", "--save-boxes", "b", "--threads", 2).exit_code == 0
    assert len(records(Path("b").read_text())) == Path("r.html").read_text("utf-8").count("<h3>") == 60


def test_redact_image_takes_what_detect_takes(portrait):
    def redacted(image, **options):
        return facesweep.redact_image(image, rotations=False, min_size=60, **options)

    exif, turned, pixels = Image.Exif(), io.BytesIO(), np.array(portrait)
    exif[274], exif[315] = 6, "Secret"
    portrait.rotate(90).save(turned, "PNG", exif=exif, compress_level=1)
    expected, (left, top, right, bottom) = redacted(portrait), FACE.astype(int)
    assert not np.asarray(expected)[top:bottom, left:right].any() and expected.getpixel((0, 511)) != (0, 0, 0)
    for image in (facesweep.sample_photo(), turned, turned.getvalue(), Image.open(turned), pixels, pixels / 255):
        assert redacted(image).tobytes() == expected.tobytes() and "exif" not in redacted(image).info
    assert redacted(pixels[..., ::-1], bgr=True).tobytes() == expected.tobytes()
    assert np.array_equal(pixels, portrait) and pixels[120, 225].any()
    assert [redacted(portrait.convert("RGBA"), alpha=alpha).mode for alpha in (False, True)] == ["RGB", "RGBA"]


def test_redact_image_takes_boxes(portrait):
    faces = facesweep.detect(portrait)
    assert facesweep.redact_image(portrait, boxes=faces) == facesweep.redact_image(portrait, boxes=faces.xyxy.tolist())
    assert facesweep.redact_image(portrait, boxes=faces).getpixel((225, 120)) == (0, 0, 0)
    assert facesweep.redact_image(portrait, boxes=[]).tobytes() == portrait.tobytes()
    with pytest.raises(facesweep.DataError, match="512×512"):
        facesweep.redact_image(portrait.reduce(2), boxes=faces)
    with pytest.raises(ValueError, match="area"):
        facesweep.redact_image(portrait, boxes=faces.xywh)
