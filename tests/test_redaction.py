import io
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from helpers import FACE
from PIL import ExifTags, Image, ImageSequence

import facesweep
from facesweep.options import STYLES
from facesweep.redaction.covering import Cover

INSIDE = np.s_[70:172, 184:266]


@pytest.mark.parametrize("style", STYLES)
def test_only_the_face_changes(style, portrait, tmp_path):
    portrait.save(tmp_path / "in.png")
    assert facesweep.redact(tmp_path / "in.png", tmp_path / "out.png", style=style, threshold=0.5) == 1
    before, after = np.asarray(portrait), np.asarray(Image.open(tmp_path / "out.png"))
    assert np.array_equal(before[230:], after[230:])
    assert (
        np.abs(np.diff(after[INSIDE].astype(int), axis=1)).mean()
        < np.abs(np.diff(before[INSIDE].astype(int), axis=1)).mean() / 3
    )


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("side", [16, 100, 1500])
def test_a_cover_keeps_at_most_sixteen_colours_of_any_face(style, side, random):
    first = random.integers(0, 256, (side, side, 3), np.uint8)
    second = first.copy()
    second[: side // 4, : side // 4] = second[: side // 4, : side // 4][::-1, ::-1]  # other detail, the same block mean
    for pixels in (first, second):
        Cover(style, margin=0).apply(pixels, np.array([[0, 0, side, side]]))
    assert np.abs(first.astype(int) - second).max() <= 2


def test_small_and_turned_faces_are_covered_by_default(portrait, tmp_path):
    picture = Image.new("RGB", (700, 512), "grey")
    picture.paste(portrait.rotate(180))
    picture.paste(portrait.resize((76, 76), Image.Resampling.LANCZOS), (600, 100))
    picture.save(tmp_path / "in.png")
    facesweep.redact(tmp_path / "in.png", tmp_path / "out.png")
    after = np.asarray(Image.open(tmp_path / "out.png"))
    assert not after[511::-1, 511::-1][INSIDE].any() and not after[111:125, 628:639].any()


def test_no_thumbnail_second_image_or_location_survives(portrait, tmp_path):
    thumbnail, exif = io.BytesIO(), Image.Exif()
    portrait.resize((96, 96)).save(thumbnail, "JPEG")
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "Secret Name"
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (51.0, 30.0, 0.0)}
    stored, block = portrait.rotate(90), exif.tobytes() + thumbnail.getvalue()
    extras = {"xmp": b"<x>Secret Place</x>", "comment": "Secret Note"}
    stored.save(tmp_path / "phone.jpg", "MPO", save_all=True, append_images=[portrait], exif=block, **extras)
    heif = pillow_heif.from_pillow(portrait)
    heif.add_from_pillow(portrait)
    heif.save(tmp_path / "phone.heic", xmp=extras["xmp"])
    for source in ("phone.jpg", "phone.heic"):
        for name in ("out.jpg", "out.png", "out.webp", "out.tiff", "out.avif"):
            facesweep.redact(tmp_path / source, tmp_path / name, rotations=False, overwrite=True)
            data, result = (tmp_path / name).read_bytes(), Image.open(tmp_path / name)
            assert b"Secret" not in data and data.count(b"\xff\xd8\xff\xe0") == name.endswith("jpg")
            assert getattr(result, "n_frames", 1) == 1 and not result.getexif().get_ifd(ExifTags.IFD.GPSInfo)
            assert np.asarray(result)[INSIDE].max() < 12


@pytest.mark.parametrize("suffix", ["gif", "tiff", "webp", "png"])
def test_every_frame_and_page_is_covered(portrait, tmp_path, suffix):
    frames = [
        Image.new("RGB", portrait.size, "grey"),
        portrait.copy(),
        portrait.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    ]
    frames[0].save(tmp_path / f"in.{suffix}", save_all=True, append_images=frames[1:], duration=[100, 200, 300])
    assert facesweep.redact(tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}", rotations=False) >= 2
    pages = [np.asarray(page.convert("RGB")) for page in ImageSequence.Iterator(Image.open(tmp_path / f"out.{suffix}"))]
    assert len(pages) == 3 and pages[1][INSIDE].max() < 12 and pages[2][:, ::-1][INSIDE].max() < 12


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_face_hidden_by_transparency_does_not_survive(portrait, tmp_path, alpha):
    hidden = portrait.copy()
    hidden.putalpha(alpha)
    hidden.save(tmp_path / "in.png")
    facesweep.redact(tmp_path / "in.png", tmp_path / "out.png")
    assert not np.asarray(Image.open(tmp_path / "out.png"))[INSIDE][..., :3].any()


def test_a_folder(run, portrait):
    Path("in/sub").mkdir(parents=True)
    portrait.save("in/sub/a.jpg")
    portrait.crop((*FACE[2:], 300, 220)).point(lambda _: 90).save("in/blank.bmp")
    Path("in/cut.jpg").write_bytes(Path("in/sub/a.jpg").read_bytes()[:-4000])
    Path("in/raw.cr2").write_bytes(Path("in/sub/a.jpg").read_bytes())
    result = run("redact", "in", "--output", "out")
    assert result.exit_code == 1 and "cut.jpg" in result.stderr and "1 had none" in result.stderr
    assert "none  in/blank.bmp" in result.stdout and "Passed over 1 file" in result.stderr
    assert sorted(path.name for path in Path("out").rglob("*") if path.is_file()) == ["a.jpg", "blank.bmp.jpg"]


def test_inputs_and_other_files_are_safe(run, portrait):
    for name in ("a.jpg", "b.jpg"):
        portrait.save(name)
    before = Path("a.jpg").read_bytes()
    assert run("redact", "a.jpg", "--output", "a.jpg", "--overwrite").exit_code == 1
    assert run("redact", "a.jpg", "--output", "b.jpg").exit_code == 1
    assert run("redact", "a.jpg", "--output", "c.heic").exit_code == 1
    assert run("redact", ".", "--output", ".").exit_code == 2
    assert [path.read_bytes() for path in Path().iterdir()] == [before, before]
