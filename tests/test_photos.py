"""Awkward photos are read as a viewer shows them, and their copies look the same."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import files_in, finds
from PIL import ExifTags, Image, ImageCms, ImageSequence, PngImagePlugin

import facesweep
from facesweep.io.appearance import read_pages
from facesweep.io.images import displayed_size, read_pixels

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
UNCOVERED = np.s_[230:, 340:]


@pytest.fixture
def photo(run, portrait):
    return portrait.crop((0, 0, 400, 256))


def redacted(source, name):
    assert facesweep.redact(source, name, rotations=False, min_size=60, threshold=0.5, overwrite=True)
    return Image.open(name)


def linear_grey_profile():
    tags = b"kTRC" + struct.pack(">II", 156, 12) + b"wtpt" + struct.pack(">II", 168, 20)
    white = PROFILE[68:80]
    header = struct.pack(">I4xI", 188, 0x02100000) + b"mntrGRAYXYZ " + PROFILE[24:80] + bytes(48)
    return header + struct.pack(">I", 2) + tags + b"curv" + bytes(8) + b"XYZ " + bytes(4) + white


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}])
def test_a_jpeg_needs_all_of_its_pixels_but_no_end_marker(photo, options):
    file, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.rotate(90, expand=True).save(file, "JPEG", exif=exif, **options)
    data = file.getvalue()
    for cut in (1, 2):
        assert np.array_equal(read_pixels(data[:-cut]), read_pixels(data))
        assert finds(facesweep.detect(data[:-cut], min_size=60))
    boundaries = [data.rindex(marker) for marker in (b"\xff\xda", b"\xff\xd3") if marker in data]
    for end in [-8, -30, -500, len(data) // 2, *boundaries]:
        with pytest.raises(facesweep.ImageError):
            read_pixels(data[:end])


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp"])
@pytest.mark.parametrize("exif", [b"Exif\0\0garbagegarbage", b"Exif\0\0II*\0\x08\0\0\0\x09\0\x12\x01", b"Exif\0\0II"])
def test_damaged_exif_is_ignored(photo, name, exif):
    photo.save(name, exif=exif)
    assert finds(facesweep.detect(name)) and displayed_size(name) == redacted(name, "out.png").size == photo.size


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.tif", "a.avif"])
def test_an_orientation_in_xmp_alone_is_ignored(photo, name):
    xmp, chunks = b'<rdf:Description tiff:Orientation="6"/>', PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    photo.save(name, xmp=xmp, pnginfo=chunks, tiffinfo={700: xmp})
    found = facesweep.detect(name)
    assert finds(found) and found.image_size == displayed_size(name) == redacted(name, "out.png").size == photo.size


@pytest.mark.parametrize("tags", [{50706: b"\1\4\0\0"}, {254: 1, 330: 8}])
def test_a_raw_files_preview_does_not_pass_for_the_photo(run, photo, tags):
    photo.save("a.raw", "TIFF", tiffinfo=tags)
    result = run("redact", "a.raw", "-o", "out.jpg")
    assert result.exit_code == 1 and "only a preview" in result.stderr and files_in(".") == ["a.raw"]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_a_dark_deep_photo_stays_dark(run, photo, name):
    values = np.asarray(photo.convert("L")).astype(np.uint16) * 60
    Image.fromarray(values).save(name)
    run("detect", name, "--draw", "drawn", "--crop", "crops")
    for copy in (redacted(name, "out.png"), Image.open(next(Path("drawn").iterdir())).convert("L")):
        assert np.abs(np.asarray(copy) - values / 257)[UNCOVERED].mean() < 1
    assert 30 < np.max(Image.open(next(Path("crops").iterdir()))) < 70


def test_a_deep_grey_photo_keeps_its_transparency_key(photo):
    grey = np.asarray(photo.convert("L"))
    values = grey.astype(np.uint16) * 257
    values[:9, :9] = 1
    Image.fromarray(values).save("a.png", transparency=1)
    copy = np.asarray(redacted("a.png", "out.png").convert("LA"))
    assert np.array_equal(copy[UNCOVERED][..., 0], grey[UNCOVERED])
    assert np.array_equal(copy[..., 1] == 0, values == 1) and not copy[80:170, 190:260, 0].any()


@pytest.mark.parametrize("mode", ["P", "RGB", "RGBA"])
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "avif", "tif"])
def test_the_profile_and_the_resolution_are_kept(photo, mode, suffix):
    photo.convert(mode).save("a.png", icc_profile=PROFILE, dpi=(300, 150))
    assert redacted("a.png", f"b.{suffix}").info["icc_profile"] == PROFILE
    facesweep.redact(f"b.{suffix}", "c.png", rotations=False, min_size=60)
    assert Image.open("c.png").info["dpi"] == pytest.approx((300, 150), abs=0.1)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_the_resolution_turns_with_the_photo(photo, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.rotate(90, expand=True).save(name, exif=exif, dpi=(300, 150))
    assert redacted(name, "out.jpg").info["dpi"] == (150, 300)


def test_each_page_keeps_its_own_size_profile_and_resolution(photo):
    second = photo.crop((0, 0, 300, 200))
    second.encoderinfo = {"dpi": (100, 100), "icc_profile": None}
    photo.save("a.tif", save_all=True, append_images=[second], dpi=(300, 300), icc_profile=PROFILE)
    pages = ImageSequence.Iterator(redacted("a.tif", "out.tif"))
    assert [(page.width, page.info["dpi"][0], 34675 in page.tag_v2) for page in pages] == [
        (400, 300, True),
        (300, 100, False),
    ]
    with pytest.raises(facesweep.OutputError, match="different sizes"):
        redacted("a.tif", "out.gif")


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "gif"])
def test_a_grey_profile_is_kept_or_applied(photo, suffix):
    photo.paste("#373737", (300, 200, 400, 256))
    photo.convert("L").save("a.png", icc_profile=linear_grey_profile())
    copy = redacted("a.png", f"out.{suffix}")
    expected = (linear_grey_profile(), 55) if suffix in ("png", "jpg") else (None, 128)
    assert copy.info.get("icc_profile") == expected[0]
    assert np.mean(np.asarray(copy.convert("L"))[UNCOVERED]) == pytest.approx(expected[1], abs=3)


def test_a_pngs_gamma_is_kept(photo):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    photo.save("a.png", pnginfo=chunks)
    assert redacted("a.png", "out.png").info["gamma"] == 1


@pytest.mark.parametrize("target", ["gif", "png", "webp", "avif"])
@pytest.mark.parametrize(
    ("source", "loop", "plays"), [("gif", None, 1), ("gif", 2, 3), ("png", 0, 0), ("png", 1, 1), ("webp", 4, 4)]
)
def test_an_animation_keeps_its_timing_and_looping(photo, source, loop, plays, target):
    frames = [photo.crop((150 + shift, 40, 310 + shift, 200)) for shift in range(3)]
    frames[0].save(f"a.{source}", save_all=True, append_images=frames[1:], duration=[100, 200, 300], loop=loop)
    copy = redacted(f"a.{source}", f"out.{target}")
    pages = [page.picture for page in read_pages(Path(f"out.{target}"))]
    assert [page.info["duration"] for page in pages] == [100, 200, 300] and pages[0].info["plays"] == plays
    assert all(np.asarray(page)[50:110, 50:100, :3].max() < 12 for page in pages)
    if target != "avif":
        assert copy.info.get("loop") == ({0: 0, 1: None, 3: 2, 4: 3}[plays] if target == "gif" else plays)


@pytest.mark.parametrize("size", [[], ["--crop-size", 64]])
@pytest.mark.parametrize("suffix", ["png", "webp", "tif"])
def test_crops_and_drawings_keep_the_profile_and_transparency(run, photo, suffix, size):
    photo.putalpha(255)
    photo.paste((0, 0, 0, 0), (0, 0, 170, 256))
    photo.save(f"a.{suffix}", icc_profile=PROFILE, dpi=(300, 300))
    assert run("detect", f"a.{suffix}", "--crop", "c", "--crop-margin", 0.5, *size, "--draw", "d").exit_code == 0
    for copy in (Image.open(f"c/a.{suffix}_1.png"), Image.open(f"d/a.{suffix}")):
        assert copy.info["icc_profile"] == PROFILE and copy.getchannel("A").getextrema() == (0, 255)
        assert suffix == "webp" or copy.info["dpi"] == pytest.approx((300, 300), abs=0.1)
    found = facesweep.detect(f"a.{suffix}")
    assert [facesweep.crop(f"a.{suffix}", found, alpha=alpha)[0].mode for alpha in (False, True)] == ["RGB", "RGBA"]


def test_a_transparent_photo_whose_format_cannot_be_written_becomes_a_png(run, photo):
    Path("in").mkdir()
    photo.putalpha(200)
    photo.save("in/a.jp2")
    assert run("redact", "in", "-o", "out", "--no-rotations", "--min-size", 60).exit_code == 0
    assert Image.open("out/a.jp2.png").getpixel((0, 0))[3] == 200


def test_drawing_leaves_the_callers_image_alone(photo):
    before = photo.tobytes()
    assert facesweep.draw(photo, facesweep.detect(photo)).tobytes() != before == photo.tobytes()
