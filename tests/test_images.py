"""The same face is found in images as users have them."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from helpers import FACE, finds
from PIL import ExifTags, Image

import facesweep
from facesweep.io.images import displayed_size, read_pixels

STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture(scope="module")
def photo(portrait):
    return portrait.crop((0, 0, 400, 256))


def save(image, path, **options):
    if path.suffix == ".heic":
        image = image.copy()
        image.info["exif"] = options["exif"].tobytes() if options else None
        pillow_heif.from_bytes(image.mode, image.size, image.tobytes()).save(path, exif=image.info["exif"])
    else:
        image.save(path, **options)
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientations(photo, tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = photo.transpose(STORED_AS[orientation]) if orientation > 1 else photo
    path = save(stored, tmp_path / f"photo.{suffix}", exif=exif)
    for found in (facesweep.detect(path), facesweep.detect(path, min_size=60)):
        assert found.image_size == displayed_size(path) == photo.size and finds(found)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "pgm"), ("L", "jpg"), ("P", "gif"), ("P", "png"), ("RGBA", "png"), ("LA", "png"), ("CMYK", "jpg"),
     ("CMYK", "tiff"), ("RGBA", "webp"), ("F", "tiff"), ("RGB", "bmp")],
)  # fmt: skip
def test_modes(photo, tmp_path, mode, suffix):
    assert finds(facesweep.detect(save(photo.convert(mode), tmp_path / f"été 写真.{suffix}")))


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
@pytest.mark.parametrize("gain", [257, 16])
def test_sixteen_bit_files(photo, tmp_path, suffix, gain):
    deep = Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * gain)
    assert finds(facesweep.detect(save(deep, tmp_path / f"deep.{suffix}")))


def test_every_kind_of_source_gives_the_same(photo, tmp_path):
    path, pixels = save(photo, tmp_path / "photo.png"), np.asarray(photo)
    sources = [
        str(path),
        path.read_bytes(),
        Image.open(path),
        pixels / 255,
        pixels.astype(np.float32),
        pixels.astype(np.int64),
        pixels.astype(">u2") * 257,
        np.asfortranarray(pixels),
        pixels.repeat(2, 1)[:, ::2],
        np.asarray(photo.convert("RGBA")),
    ]
    assert not pixels.flags.writeable
    assert all(facesweep.detect(source) == facesweep.detect(path) for source in sources)


def test_a_large_jpeg_is_decoded_smaller_where_sizes_allow(portrait, tmp_path):
    found = facesweep.detect(save(portrait.resize((3001, 3001)), tmp_path / "large.jpg"), min_size=200)
    assert found.image_size == (3001, 3001) and finds(found, FACE * 3001 / 512, least=0.7)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif", "heic", "gif", "ppm"])
def test_truncated_files(photo, tmp_path, suffix):
    path = save(photo, tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(facesweep.ImageError, match=f"cut.{suffix}: it"):
        facesweep.detect(path)


def test_other_bad_files(tmp_path):
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    (tmp_path / "empty.png").touch()
    for name, cause in [
        ("gone.jpg", "No such file"),
        ("page.jpg", "not an image"),
        ("empty.png", "not an image"),
        ("", ""),
    ]:
        with pytest.raises(facesweep.ImageError, match=f"{name}: .*{cause}"):
            facesweep.detect(tmp_path / name)


@pytest.mark.parametrize(
    "array",
    [np.zeros(9), np.zeros((3, 50, 50)), np.zeros((0, 9)), np.full((9, 9), np.nan), np.eye(9) - 0.5, np.eye(9) * 1j],
)
def test_bad_arrays(array):
    with pytest.raises(facesweep.ImageError, match="image array"):
        facesweep.detect(array)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_the_pixel_limit_is_checked_before_decoding(side):
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "PNG")
    data = bytearray(file.getvalue())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(facesweep.ImageError, match="limit of 250 megapixels"):
        facesweep.detect(bytes(data))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_large_photo_read_in_strips_is_the_same(mode, portrait, monkeypatch):
    image = portrait.crop((0, 0, 301, 500)).convert(mode)
    whole = read_pixels(image)
    monkeypatch.setattr("facesweep.io.images._MOST_COPIED_WHOLE", 0)
    assert np.array_equal(read_pixels(image), whole) and whole.shape[:2] == (500, 301)
