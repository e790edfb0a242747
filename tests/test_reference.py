"""The public names are exported, typed and documented, and the reference page says what their docstrings say."""

import doctest
import inspect
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import facesweep

reference = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "docs/make_reference.py")))
PUBLIC = {name: thing for chapter in reference.CHAPTERS for name, thing in reference.documented(chapter)}
FUNCTIONS = [name for name, thing in PUBLIC.items() if inspect.isfunction(thing)]
EXAMPLES = {name: text for name, thing in PUBLIC.items() if (text := reference.sections(thing).get("Example"))}


def test_the_page_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run `make reference`"


def test_the_page_has_every_exported_name():
    assert sorted(name for name in PUBLIC if "." not in name) == sorted(facesweep.__all__)


def test_every_name_imports_without_the_extras():
    script = "import sys; sys.modules.update(av=None, scipy=None, sklearn=None, yaml=None); from facesweep import *"
    result = subprocess.run([sys.executable, "-c", f"{script}; train('a.csv')"], capture_output=True, text=True)
    assert "MissingExtraError: this needs facesweep's 'train' extra" in result.stderr


@pytest.mark.parametrize("name", FUNCTIONS)
def test_keywords_are_explicit_and_described(name):
    signature, sections = inspect.signature(PUBLIC[name]), reference.sections(PUBLIC[name])
    lines = [line for line in sections.get("Args", "").splitlines() if not line.startswith(" ")]
    described = [each for line in lines for each in line.split(":")[0].split(", ")]
    assert sorted(described) == sorted(signature.parameters.keys() - {"self"})
    assert all(each.kind != each.VAR_KEYWORD for each in signature.parameters.values())
    assert ("Returns" in sections) == (signature.return_annotation is not None)
    assert "Example" in sections or name.startswith("Evaluation.")


@pytest.mark.parametrize("name", [name for name, text in EXAMPLES.items() if "+SKIP" not in text])
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], {"facesweep": facesweep, "np": np}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
