"""Portraits and thumbnails, from Python and from the command."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import FACE, POINTS, files_in, records
from PIL import Image, ImageCms, ImageDraw
from video_helpers import clip

import facesweep
from facesweep import Detection, Detections, crop

ARCFACE = np.array([[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]])


def face_at(points):
    return Detection(*points.min(0), *np.ptp(points, axis=0), 1.0, landmarks=points)


def posed(scale, degrees, centre):
    """The template's points in a picture."""
    points = (ARCFACE - 55.5) @ [1, 1j] * scale * np.exp(1j * np.radians(degrees))
    return np.stack([points.real, points.imag], 1) + centre


def boxes_in(size, *boxes):
    return Detections(np.array(boxes, float).reshape(-1, 4), np.ones(len(boxes)), size)


def discs(size, *boxes):
    """White discs on grey, and their boxes."""
    picture = Image.new("L", size, 100)
    for left, top, right, bottom in boxes:
        ImageDraw.Draw(picture).ellipse((left, top, right - 1, bottom - 1), 255)
    return picture, boxes_in(size, *boxes)


def spots(picture):
    """The x, y, width and height of each white spot, from left to right."""
    return sorted(cv2.connectedComponentsWithStats((np.asarray(picture) > 180).astype(np.uint8))[2][1:, :4].tolist())


@pytest.mark.parametrize(("scale", "degrees"), [(0.6, 10), (1, 0), (1.5, -40), (5.3, 170)])
@pytest.mark.parametrize(
    ("size", "margin", "zoom"), [(112, 0, 1), (224, 0, 2), (112, 0.5, 0.5), ((112, 150), 0, 1), ((300, 224), 0.5, 1)]
)
def test_landmarks_land_on_the_template(scale, degrees, size, margin, zoom):
    side = round(140 * scale)
    points, (y, x) = posed(scale, degrees, (side / 2 + 0.3, side / 2 - 2)), np.mgrid[:side, :side] + 0.5
    for point, wanted in zip(points, ARCFACE, strict=True):
        spot = 250 * np.exp(-((x - point[0]) ** 2 + (y - point[1]) ** 2) / (4 * scale) ** 2)
        (aligned,) = crop(spot.round().astype(np.uint8), face_at(points), margin, size, align=True)
        assert aligned.size == tuple(np.broadcast_to(size, 2))
        moments = cv2.moments(np.asarray(aligned))
        place = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        assert place == pytest.approx((wanted - 55.5) * zoom + (np.array(aligned.size) - 1) / 2, abs=0.1)


def test_aligning_is_a_least_squares_similarity_with_black_beyond_the_picture(portrait):
    picture, points = portrait.crop((190, 0, 400, 256)), POINTS - [190, 0]
    rows = [row for x, y in points - 0.5 for row in ([x, -y, 1, 0], [y, x, 0, 1])]
    a, b, right, down = np.linalg.lstsq(rows, ARCFACE.ravel())[0]
    usual = cv2.warpAffine(np.asarray(picture), np.array([[a, -b, right], [b, a, down]]), (112, 112))
    aligned = np.asarray(crop(picture, face_at(points), size=112, align=True)[0])
    assert np.abs(aligned - usual.astype(int)).mean() < 2 and not aligned[:, :15].any() and aligned[:, 40:].any()


@pytest.mark.parametrize("scale", [1.9, 3.1, 9.3])
def test_shrinking_does_not_alias(scale):
    stripes = np.tile(np.array([0, 255], np.uint8), (1500, 750))
    (aligned,) = crop(stripes, face_at(posed(scale, 7, 750)), size=112, align=True)
    assert np.abs(np.asarray(aligned) - 127.5).max() < 20


def test_an_aligned_crop_with_no_size_keeps_the_faces_scale(portrait):
    assert crop(portrait, face_at(posed(1.5, 30, 250)), 0.25, align=True)[0].size == (252, 252)
    assert not np.any(crop(portrait, face_at(posed(3, 30, 5000)), size=112, align=True)[0])


@pytest.mark.parametrize(
    "settings", [{"size": 112, "align": True}, {"size": (40, 60)}, {"size": (300, 20), "thumbnail": True}]
)
def test_profile_and_transparency_are_kept(portrait, tmp_path, settings):
    profile, picture = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), portrait.convert("RGBA")
    picture.paste((255, 0, 255, 0), (0, 0, 215, 512))
    picture.save(path := tmp_path / "a.png", icc_profile=profile, dpi=(300, 300))
    kept, flat = (crop(path, face_at(POINTS), 1, alpha=alpha, **settings)[0] for alpha in (True, False))
    assert (kept.mode, flat.mode, kept.getchannel("A").getextrema()) == ("RGBA", "RGB", (0, 255))
    assert kept.info["icc_profile"] == flat.info["icc_profile"] == profile and round(kept.info["dpi"][0]) == 300


@pytest.mark.parametrize("size", [(413, 531), (300, 100)])
@pytest.mark.parametrize("box", [(100, 80, 160, 140), (0, 0, 60, 60), (340, 180, 400, 240)])
def test_a_width_and_a_height_neither_stretch_nor_pad(size, box):
    (picture,) = crop(*discs((400, 240), box), 0.3, size)
    ((_, _, width, height),) = spots(picture)
    assert picture.size == size and np.min(picture) > 0
    assert [width, height] == pytest.approx([min(size) / 1.6] * 2, rel=0.03)


def test_the_largest_is_by_area():
    picture, found = discs((400, 240), (10, 10, 30, 100), (200, 50, 270, 120), (300, 10, 390, 30))
    assert crop(picture, found, largest=True) == [picture.crop((200, 50, 270, 120))]
    assert crop(picture, found[:0], largest=True) == crop(picture, found[:0], size=9, thumbnail=True) == []


@pytest.mark.parametrize(("last", "diameter", "has_bars"), [(520, 20, False), (20, 10, True)])
def test_a_thumbnail_keeps_every_face(last, diameter, has_bars):
    picture, found = discs((800, 400), (760, 300, 800, 340), (last - 20, 10, last + 20, 50))
    (thumbnail,) = crop(picture, found, size=200, thumbnail=True)
    assert np.array(spots(thumbnail))[:, 2:] == pytest.approx(np.full((2, 2), diameter), abs=1)
    assert thumbnail.size == (200, 200) and (np.min(thumbnail) == 0) == has_bars


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *[({"size": size}, "whole number") for size in (0, 1.5, (4, 0), (1, 2, 3), "413x531")],
        ({"size": 20_000}, "limit"),
        ({"margin": np.nan}, "margin"),
        ({"thumbnail": True}, "needs a size"),
        ({"thumbnail": True, "size": 9, "largest": True}, "all the faces"),
        ({"align": True}, "five landmarks"),
    ],
)
def test_bad_settings(portrait, settings, message):
    for found in (boxes_in(portrait.size, FACE), boxes_in(portrait.size)):
        with pytest.raises(ValueError, match=message):
            crop(portrait, found, **settings)


@pytest.mark.parametrize("points", [np.ones((5, 2)), np.full((5, 2), np.nan), POINTS[:4]])
def test_landmarks_that_cannot_be_aligned(portrait, points):
    with pytest.raises(ValueError, match="landmarks"):
        crop(portrait, face_at(points), align=True)


@pytest.fixture
def photos(run, portrait):
    """The command on one photo with a small and a large face, and one with none."""
    head, pair = portrait.crop((130, 20, 322, 244)), Image.new("RGB", (400, 240), "grey")
    pair.paste(head, (200, 0))
    pair.paste(head.reduce(2), (20, 60))
    Path("in").mkdir()
    pair.save("in/pair.jpg")
    Image.new("RGB", (80, 80), "grey").save("in/wall.jpg")
    return lambda *words: run("detect", "in", "--min-size", 40, *words)


def test_the_command_crops_as_the_library_does(photos):
    words = "--crop-align", "--crop-size", "112x140", "--crop-largest", "--crop-format", "png", "--format", "jsonl"
    result = photos("--crop", "c", *words)
    (wanted,) = crop(
        "in/pair.jpg", facesweep.detect("in/pair.jpg", min_size=40), 0, (112, 140), align=True, largest=True
    )
    assert files_in("c") == ["pair.jpg_largest.png"]
    assert Image.open("c/pair.jpg_largest.png").tobytes() == wanted.tobytes()
    small, large = sorted(records(result.stdout)[0]["detections"], key=lambda face: face["height"])
    assert "crop" not in small and Path(large["crop"]) == Path("c/pair.jpg_largest.png")
    assert f"No face in {Path('in/wall.jpg')}\n" in result.stderr and "1 file gave no crop." in result.stderr
    assert result.exit_code == 0 and "pair" not in result.stderr and "No face" not in photos().stderr


NAMES_IN = {
    "jsonl": lambda text: [face["crop"] for record in records(text) for face in record["detections"]],
    "csv": lambda text: [row["crop"] for row in csv.DictReader(text.splitlines()) if row["x"]],
    "coco": lambda text: [annotation["crop"] for annotation in json.loads(text)["annotations"]],
    "table": lambda text: [line.split()[-2] for line in text.splitlines() if "pair" in line],
}


@pytest.mark.parametrize("layout", NAMES_IN)
def test_results_name_their_crops(photos, layout):
    names = NAMES_IN[layout](photos("--crop", "=c", "--format", layout).stdout)
    assert list(map(Path, names)) == [Path("=c/pair.jpg_1.jpg"), Path("=c/pair.jpg_2.jpg")]
    assert all(Path(name).is_file() and name.startswith("./" if layout == "csv" else "=") for name in names)
    names = NAMES_IN[layout](photos("--crop", "t", "--crop-thumbnail", "--crop-size", 90, "--format", layout).stdout)
    assert list(map(Path, names)) == [*Path("t").iterdir()] * 2
    assert "crop" not in photos("--format", layout).stdout


@pytest.mark.parametrize("name", ["faces.csv", "faces.json"])
def test_results_with_crops_are_still_labels(photos, name):
    photos("--crop", "c", "--output", name)
    assert [len(photo.boxes) for photo in facesweep.read_labels(name).photos] == [2, 0]


def test_a_resumed_job_names_the_crops_that_it_finds_finished(photos):
    words = "--crop", "c", "--output", "faces.jsonl", "--resume"
    photos(*words)
    whole, written = Path("faces.jsonl").read_text(), Path("c/pair.jpg_1.jpg").stat().st_mtime_ns
    Path("faces.jsonl").write_text("")
    Path("c/pair.jpg_2.jpg").unlink()
    assert photos(*words).exit_code == 0 and Path("faces.jsonl").read_text() == whole
    assert [Path(name).stat().st_mtime_ns == written for name in NAMES_IN["jsonl"](whole)] == [True, False]
    for other in (["--crop-align"], ["--crop-largest"], ["--crop-format", "png"], ["--crop-quality", 50]):
        assert "other options" in photos(*words, *other).stderr


@pytest.mark.parametrize(("suffix", "kind"), [("jpg", "JPEG"), ("webp", "WEBP"), ("avif", "AVIF")])
def test_format_and_quality(photos, suffix, kind):
    for quality in (20, 95):
        photos("--crop", quality, "--crop-largest", "--crop-format", suffix, "--crop-quality", quality)
    rough, fine = (Path(f"{quality}/pair.jpg_largest.{suffix}") for quality in (20, 95))
    assert Image.open(rough).format == kind and rough.stat().st_size < 0.7 * fine.stat().st_size


def test_crops_of_video(run, portrait):
    wall = np.full((224, 192, 3), 90, np.uint8)
    clip("head.mp4", [np.asarray(portrait.crop((130, 20, 322, 244))), wall])
    clip("wall.mp4", [wall])
    result = run("detect", "head.mp4", "wall.mp4", "--crop", "c", "--crop-align", "--crop-largest", "--format", "csv")
    assert (
        [*map(Path, NAMES_IN["csv"](result.stdout))]
        == [*Path("c").iterdir()]
        == [Path("c/head.mp4_000000_largest.jpg")]
    )
    assert "No face in wall.mp4" in result.stderr and "head" not in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--crop c --crop-align --model hog", "five landmarks"),
        *[(f"--crop c --crop-size {size}", "413x531") for size in ("0", "10x", "9x9x9", "9x8193", "-4")],
        ("--crop c --crop-thumbnail", "needs a size"),
        ("--crop c --crop-format png --crop-quality 9", "lossless"),
        ("--crop-align", "need --crop"),
    ],
)
def test_wrong_usage_writes_nothing(photos, words, message):
    result = photos(*words.split(), "--output", "faces.jsonl")
    assert result.exit_code == 2 and message in result.stderr and list(Path().iterdir()) == [Path("in")]
