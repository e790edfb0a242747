import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import facesweep
from facesweep.cli import main


@pytest.fixture(scope="session")
def shared():
    """The folder with the research data and the reference scorer, which the repository does not hold."""
    folder = Path(os.environ.get("FACESWEEP_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the research data is absent; FACESWEEP_SHARED names its folder")
    return folder


@pytest.fixture(scope="session")
def portrait():
    return Image.open(facesweep.sample_photo()).convert("RGB")


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words, **options: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False, **options)
