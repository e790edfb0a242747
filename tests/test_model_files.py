import contextlib
import json
import pkgutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_arrays, damaged, finds

import facesweep
from facesweep.methods.registry import KINDS, METHODS
from facesweep.models.catalogue import bundled_models
from facesweep.training.train import make_method

FORMAT_1 = Path(__file__).parent / "format_1"
"""A tiny model of each kind as release 0.1.0 wrote it, and the boxes and scores that it gave there."""


@pytest.fixture(scope="module")
def small(portrait):
    return np.asarray(portrait.resize((128, 128)))


@pytest.mark.parametrize("name", bundled_models())
def test_saving_and_loading_keeps_everything(name, tmp_path):
    facesweep.load(name).save(tmp_path / "copy.npz")
    assert_same_arrays(bundled_models()[name], tmp_path / "copy.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["copy.npz"]


@pytest.mark.parametrize("name", bundled_models())
def test_bundled_models_are_small_and_have_a_card(name):
    path = bundled_models()[name]
    assert path.stat().st_size < 2_000_000 and "non-commercial" in path.with_suffix(".md").read_text()


@pytest.mark.parametrize("kind", ["cascade", "eigenboost", "eigenface", "ferns", "hog", "verified"])
def test_format_1_files_give_what_they_gave(kind, portrait):
    expected = np.array(json.loads((FORMAT_1 / "detections.json").read_text())[kind])
    detections = facesweep.detect(portrait.reduce(4), FORMAT_1 / f"{kind}.npz", threshold=0)
    assert np.load(FORMAT_1 / f"{kind}.npz")["format"] == 1 and len(detections) == len(expected) > 0
    assert np.allclose(detections.xyxy, expected[:, :4], atol=0.01)
    assert np.allclose(detections.scores, expected[:, 4], atol=2e-4)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    facesweep.load("viola-jones").save(path)

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(facesweep.OutputError, match="No space"):
        facesweep.load("hog").save(path, overwrite=True)
    assert finds(facesweep.detect(facesweep.sample_photo(), path)) and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 99}, "newer facesweep"),
        ({"model.corners": np.array([{}])}, "damaged"),
        ({"model.window.width": 5}, "not valid|out of range"),
        ({"model.flatness": "high"}, "should be one float"),
    ],
)
def test_broken_models_name_the_file_and_the_cause(tmp_path, change, cause):
    np.savez(tmp_path / "broken.npz", **dict(np.load(bundled_models()["viola-jones"])) | change)
    with pytest.raises(facesweep.ModelError, match=f"broken.npz: .*({cause})"):
        facesweep.load(tmp_path / "broken.npz")


def test_names_that_are_no_model(tmp_path):
    with pytest.raises(facesweep.ModelError, match="Did you mean viola-jones"):
        facesweep.load("violajones")
    with pytest.raises(facesweep.ModelError, match="opencv-data"):
        facesweep.load("haarcascade_unicorn")
    with pytest.raises(facesweep.ModelError, match="not a model file"):
        facesweep.load(facesweep.sample_photo())


def mutated(value, random):
    if value.dtype.kind == "U" or random.random() < 0.1:
        return np.array("x")
    if value.size > 1 and random.random() < 0.3:
        return [value[1:], value[..., :-1], value.astype(float), value.T][random.integers(4)]
    value = value.copy()
    with np.errstate(all="ignore"):
        extremes = np.array([0, -1, 1, 2, 3, 100, 255, 1e4, 1e9, -1e9, 1e30, np.nan]).astype(value.dtype)
    value.reshape(-1)[random.integers(max(value.size, 1), size=min(value.size, 1))] = random.choice(extremes)
    return value


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", bundled_models())
def test_fuzzed_arrays_are_refused_or_run(name, tmp_path, random, small):
    arrays, refused = dict(np.load(bundled_models()[name])), 0
    for number in range(120):
        key = random.choice(list(arrays))
        np.savez(tmp_path / f"{number}.npz", **arrays | {key: mutated(arrays[key], random)})
        try:
            assert np.isfinite(facesweep.detect(small, tmp_path / f"{number}.npz", threshold=0).xyxy).all()
        except facesweep.ModelError:
            refused += 1
    assert 10 < refused < 120


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.npz")), ids=lambda path: path.stem)
def test_numbers_that_overflow_are_refused_or_run(path, tmp_path, small):
    arrays = dict(np.load(path))
    for key in [key for key, array in arrays.items() if array.dtype.kind == "f"]:
        for value in (3e38, -3e38):
            changed = tmp_path / f"{key}{value}.npz"
            np.savez(changed, **arrays | {key: np.full_like(arrays[key], value)})
            with contextlib.suppress(facesweep.ModelError):
                found = facesweep.detect(small, changed, threshold=0)
                assert np.isfinite(found.xyxy).all() and np.isfinite(found.scores).all(), key


def test_an_archive_that_could_unpack_without_bound_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("format.npy", bytes(1000))
    with pytest.raises(facesweep.ModelError, match="compressed in a way"):
        facesweep.load(tmp_path / "bomb.npz")


def test_fuzzed_bytes_are_refused(tmp_path, random):
    data, loaded = bundled_models()["viola-jones"].read_bytes(), 0
    for number in range(150):
        path = Path(tmp_path, f"{number}.npz")
        path.write_bytes(damaged(data, random))
        with contextlib.suppress(facesweep.ModelError):
            loaded += facesweep.load(path) is not None
    assert loaded < 10


def test_the_registry_names_real_classes():
    assert all(pkgutil.resolve_name(entry.class_path).kind == kind for kind, entry in KINDS.items())
    assert all(callable(make_method(name, {}).fit) for name in METHODS)
