import logging

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import facesweep
from benchmarks import DATA
from facesweep.cli import main

collect_ignore = ["everyday_uses.py", "rtsp_server.py"]  # programs that tests run


@pytest.fixture(scope="session")
def data():
    """The folder of research data, which docs/data.md describes."""
    if not DATA.is_dir():
        pytest.skip("the research data is absent; FACESWEEP_DATA names its folder")
    return DATA


@pytest.fixture(scope="session")
def portrait():
    return Image.open(facesweep.sample_photo()).convert("RGB")


@pytest.fixture(scope="session")
def bgr(portrait):
    return np.ascontiguousarray(np.asarray(portrait)[..., ::-1])


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words, **options: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False, **options)


@pytest.fixture
def warnings():
    """What facesweep logs about video, as it is logged."""
    messages, handler, logger = [], logging.Handler(), logging.getLogger("facesweep.io.video")
    handler.emit = lambda record: messages.append(record.getMessage())
    logger.addHandler(handler)
    yield messages
    logger.removeHandler(handler)
