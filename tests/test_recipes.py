"""The recipes, from the command to a working model, on a miniature data folder and with small budgets."""

import shutil
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import FACE, POINTS, finds, scene, slow_except, small_plan
from PIL import Image

import facesweep
from facesweep.boxes import centres_of
from facesweep.methods.base import FACE_LANDMARKS
from facesweep.models.catalogue import bundled_models
from facesweep.training.methods.hog import HogSvm
from facesweep.training.recipes import __main__ as command
from facesweep.training.recipes import classic, face
from facesweep.training.recipes.data import CALTECH_BOX
from facesweep.training.shape import Shape

POINT_COLUMNS = ",".join(f"{name}_{axis}" for name in FACE_LANDMARKS for axis in "xy")


def head_crop(portrait, side, box, random):
    """The sample's face, a little turned, placed at `box` in a square grey crop."""
    scale, centre = (FACE[3] - FACE[1]) / (box[3] - box[1]), (FACE[:2] + FACE[2:]) / 2
    corner = centre - scale * np.add(box[:2], box[2:]) / 2
    turned = portrait.rotate(random.normal(0, 3), Image.Resampling.BILINEAR, center=tuple(centre))
    return turned.resize((side, side), box=(*corner, *corner + scale * side)).convert("L")


@pytest.fixture(scope="module")
def miniature_data(tmp_path_factory, portrait):
    folder, random = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    rows, marked = ["image,x,y,width,height,ignore"], [f"image,x,y,{POINT_COLUMNS}"]
    for name in ("wider_train/images", "non_face_scenes", "caltech_36", "cbcl_19/train/face"):
        (folder / name).mkdir(parents=True)
    for number in range(40):
        photo, side, corner = scene(random, 0)[0], int(random.integers(45, 80)), random.integers(0, 70, 2)
        photo.save(folder / f"non_face_scenes/{number}.png")
        box = np.array(CALTECH_BOX) * side / 36
        photo.paste(head_crop(portrait, side, box, random), tuple(corner))
        photo.save(folder / f"wider_train/images/{number}.png")
        rows.append(f"images/{number}.png,{','.join(map(str, [*corner + box[:2], *box[2:] - box[:2]]))},0")
        points = (
            corner + (box[:2] + box[2:]) / 2 + (POINTS - centres_of(FACE)) * (box[3] - box[1]) / (FACE[3] - FACE[1])
        )
        marked.append(f"images/{number}.png,{','.join(map(str, [*corner + box[:2], *points.flat]))}")
        head_crop(portrait, 36, CALTECH_BOX, random).save(folder / f"caltech_36/{number}.pgm")
        head_crop(portrait, 19, (0, -3, 19, 22), random).save(folder / f"cbcl_19/train/face/{number}.pgm")
    (folder / "wider_train/labels.csv").write_text("\n".join(rows))
    (folder / "wider_train/landmarks.csv").write_text("\n".join(marked))
    for name in ("masked_train", "helen_train"):
        shutil.copytree(folder / "wider_train", folder / name)
    shutil.copytree(folder / "non_face_scenes", folder / "no_faces_train")
    (folder / "no_faces_train/labels.csv").write_text(f"{rows[0]}\n0.png,,,,,")
    for name in ("caltech_36", "cbcl_19"):
        with tarfile.open(folder / f"{name}.tar.xz", "w:xz") as archive:
            archive.add(folder / name, name)
    return folder


@pytest.fixture
def small_budgets(monkeypatch):
    monkeypatch.setattr(face, "PLAN", small_plan(face.PLAN, 4, 3000))
    monkeypatch.setattr(Shape, "mining_passes", lambda self, pixels: 1)
    monkeypatch.setattr(classic, "HogSvm", lambda **settings: replace(HogSvm(**settings), templates=2, rounds=2))
    for name in ("HAAR_SCHEDULE", "RANKER_SCHEDULE", "EIGENBOOST_SCHEDULE"):
        monkeypatch.setattr(classic, name, replace(getattr(classic, name), size=24, objects=2000, negatives=2000))


@pytest.mark.parametrize("name", slow_except(bundled_models(), "eigenface"))
def test_a_recipe_makes_a_working_model_like_the_bundled_one(name, miniature_data, small_budgets, portrait, tmp_path):
    words = [name, "--data", str(miniature_data), "--work", str(tmp_path)]
    assert CliRunner().invoke(command.main, words, catch_exceptions=False).exit_code == 0
    made, bundled = facesweep.load(tmp_path / f"{name}.npz"), facesweep.load(name)
    for field in ("kind", "window", "label", "description", "landmark_names"):
        assert getattr(made.model, field) == getattr(bundled.model, field)
    assert finds(made.detect(portrait, min_size=90, threshold=0))


def test_missing_data_is_named(tmp_path):
    result = CliRunner().invoke(command.main, ["hog", "--data", str(tmp_path), "--work", str(tmp_path)])
    assert result.exit_code == 1 and "wider_train" in result.stderr
