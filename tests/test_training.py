import logging
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_arrays, slow_except, texture, write_crops, write_scenes
from PIL import Image

import facesweep
from facesweep.methods.registry import LEARNERS, METHODS
from facesweep.training.run import Run
from facesweep.training.sampling.collage import with_collages
from facesweep.training.sampling.photos import PixelCache

QUICK = {
    "networks": {"rounds": 2},
    "ferns": {"size": 24},
    "viola-jones": {"size": 24},
    "viola-jones-triangles": {"size": 24},
    "hog": {"templates": 2, "rounds": 2},
    "eigenface": {},
    "eigenboost": {"size": 48, "components": (5, 12)},
}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("train"), 25)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("test"), 15, seed=1)


@pytest.fixture
def log(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("facesweep"), "propagate", True)
    caplog.set_level(logging.INFO, "facesweep")
    return caplog


@pytest.mark.parametrize("method", slow_except(METHODS, "ferns"))
def test_every_method_learns_from_fifty_objects(method, scenes, unseen, tmp_path):
    facesweep.train(scenes, output=tmp_path / "wheel.npz", method=method, **QUICK[method])
    figures = facesweep.evaluate(unseen, tmp_path / "wheel.npz").figures()
    assert figures["average_precision"] > 0.9 and figures["detection_rate"] > 0.6 and figures["precision"] > 0.8
    assert [path.name for path in tmp_path.iterdir()] == ["wheel.npz"]


@pytest.mark.slow
@pytest.mark.parametrize("learner", LEARNERS[1:])
def test_every_learner(learner, scenes, unseen):
    detector = facesweep.train(scenes, method="viola-jones", learner=learner, size=12)
    assert facesweep.evaluate(unseen, detector).average_precision > 0.8


def test_a_seed_gives_one_model_on_any_number_of_threads(scenes):
    first, second, other = (
        facesweep.train(scenes, size=8, threads=t, seed=s).model for t, s in [(1, 0), (3, 0), (2, 1)]
    )
    assert np.array_equal(first.votes, second.votes) and first.calibration == second.calibration
    assert not np.array_equal(first.votes, other.votes)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ferns", "hog"])
def test_one_tiny_negative_image_ends_with_the_reason_and_a_model(run, random, method):
    write_crops(random)
    Path("tiny").mkdir()
    Image.fromarray(texture(random, 12, 12)).save("tiny/only.png")
    result = run("train", "--positives", "yes", "--negatives", "tiny", "--output", "m.npz", "--method", method)
    assert result.exit_code == 0 and "no more hard negatives" in result.stderr and facesweep.load("m.npz")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["networks", "ferns", "viola-jones", "hog"])
def test_objects_of_twelve_to_one(tmp_path, method):
    options = {"size": (1100, 90), "aspect": 12}
    detector = facesweep.train(write_scenes(tmp_path / "a", 15, **options), method=method, **QUICK[method])
    assert detector.model.window.aspect == pytest.approx(12, rel=0.05)
    assert facesweep.evaluate(write_scenes(tmp_path / "b", 8, seed=1, **options), detector).average_precision > 0.8


def test_the_time_budget(scenes, log):
    assert len(facesweep.train(scenes, method="ferns", minutes=1e-4).model.votes) == 4 and "time budget" in log.text


@pytest.mark.parametrize("method", slow_except(["ferns", "hog", "viola-jones"], "ferns", "hog"))
def test_resuming_and_refusing_changed_data(tmp_path, monkeypatch, log, method):
    labels, save = write_scenes(tmp_path / "data", 12), Run.save
    options = {"output": tmp_path / "m.npz", "method": method, **QUICK[method]}

    def save_and_stop(self, model, step, **state):
        save(self, model, step, **state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "save", save_and_stop)
        facesweep.train(labels, **options)
    with pytest.raises(facesweep.OutputError, match="unfinished"):
        facesweep.train(labels, **options)
    original = (tmp_path / "data/3.png").read_bytes()
    (tmp_path / "data/3.png").write_bytes((tmp_path / "data/4.png").read_bytes())
    with pytest.raises(facesweep.DataError, match="changed"):
        facesweep.train(labels, resume=True, **options)
    (tmp_path / "data/3.png").write_bytes(original)
    log.clear()
    facesweep.train(labels, resume=True, **options)
    assert "Resuming" in log.text and "Stage 1," not in log.text and "Round 1 " not in log.text
    assert (tmp_path / "m.npz").exists() and not (tmp_path / "m.npz.checkpoint").exists()
    facesweep.train(labels, **options | {"output": tmp_path / "whole.npz"})
    assert_same_arrays(tmp_path / "m.npz", tmp_path / "whole.npz")


def test_collages_do_not_depend_on_what_is_cached(random):
    photos = [facesweep.Photo(texture(random, side, side)) for side in (40, 200, 60, 50)]
    full, none = PixelCache(), PixelCache(budget=0)
    list(map(full, photos))
    first, second = ([photo.source for photo in with_collages(photos, cache)] for cache in (full, none))
    assert len(first) == len(second) == 2 and all(map(np.array_equal, first, second, strict=True))


def test_problems_are_reported_before_the_work(run):
    labels = write_scenes(Path("data"), 6)
    Path("data/2.png").write_bytes(Path("data/2.png").read_bytes()[:2000])
    result = run("train", labels, "--output", "m.npz")
    assert result.exit_code == 1 and "2.png" in result.stderr and "Stage" not in result.stderr
    assert run("train", labels, "--output", "m.npz", "--cell-size", 4).exit_code == 2
    assert run("train", "--output", "m.npz").exit_code == 2
    assert [path.name for path in Path().iterdir()] == ["data"]
