"""Kernels that are compiled ahead of time, and the cache of those that are not."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from arm_levels import scan
from helpers import COMMAND
from processors import python_for

import facesweep
from facesweep.simd import prepared
from facesweep.simd.levels import LEVELS
from facesweep.simd.target import FEATURES

TESTS, SAMPLE = Path(__file__).parent, facesweep.sample_photo()
FASTEST, *_, PLAINEST = LEVELS


def python(folder, *words, **settings):
    """Run with the modules and the home in a folder."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    places = {
        "PYTHONPATH": f"{folder}{os.pathsep}{TESTS}",
        "HOME": str(folder),
        "XDG_CACHE_HOME": str(folder / "cache"),
    }
    result = subprocess.run(
        [sys.executable, *words], env=inherited | places | settings, cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


def copy_without_times_or_caches(source, target):
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copy)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    copy_without_times_or_caches(Path(facesweep.__file__).parent, folder / "facesweep")
    shutil.rmtree(folder / "facesweep/simd/archives", ignore_errors=True)
    result = python(folder, *COMMAND[1:], "compile", PLAINEST, "--model", TESTS / "format_1/verified.npz")
    assert f"Prepared {PLAINEST} in {folder}" in result.stderr
    return folder


@pytest.fixture
def deployed(built, tmp_path):
    """The build at another path, with no writable cache. Unlike permissions, a file in the way stops root too."""
    copy_without_times_or_caches(built / "facesweep", tmp_path / "facesweep")
    for folder in [path for path in tmp_path.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (tmp_path / "cache").touch()
    return tmp_path


@pytest.mark.slow
def test_nothing_is_compiled_after_compile(deployed, portrait):
    result = python(deployed, TESTS / "everyday_uses.py")
    level, found = json.loads(result.stdout)
    assert level == PLAINEST and "Compiling" not in result.stderr
    for name in ("face", "viola-jones", "haarcascade_frontalface_default"):
        boxes = facesweep.detect(portrait.crop((100, 0, 356, 256)), name).xyxy
        assert len(boxes) and found[name] == pytest.approx(boxes, abs=0.1)


@pytest.mark.slow
def test_a_damaged_archive_is_not_run(deployed):
    words = *COMMAND[1:], "detect", SAMPLE
    whole = python(deployed, *words)
    (archive,) = deployed.rglob("*.zip")
    contents = archive.read_bytes()
    place = contents.index(b"._halve.") + 1000
    archive.write_bytes(contents[:place] + b"\1" * 200 + contents[place + 200 :])
    mended = python(deployed, *words)
    assert "Compiling" not in whole.stderr and "Compiling" in mended.stderr and mended.stdout == whole.stdout


@pytest.mark.slow
def test_an_archive_is_for_one_version_and_yields_to_numbas_settings(deployed):
    words = "-c", "from facesweep.simd.target import ARCHIVE; print(ARCHIVE)"
    assert PLAINEST in python(deployed, *words, NUMBA_CACHE_DIR="elsewhere").stdout
    assert python(deployed, *words, NUMBA_CPU_NAME="generic").stdout.strip() == "None"
    with (deployed / "facesweep/methods/prediction.py").open("a") as source:
        source.write("MARGIN = 1\n")
    assert python(deployed, *words).stdout.strip() == "None"


@pytest.mark.slow
def test_emulated_arm_loads_each_of_its_levels(tmp_path):
    found = json.loads(subprocess.check_output([*python_for("cortex-a76"), TESTS / "arm_levels.py", tmp_path]))
    assert list(found) == ["neon-dotprod", "neon"]
    assert all(len(hits) > 10 and hits == scan() for hits in found.values())


@pytest.mark.parametrize("level", LEVELS.values(), ids=list(LEVELS))
def test_a_level_is_chosen_only_with_every_feature_that_it_needs(level, tmp_path, monkeypatch):
    monkeypatch.setattr(prepared, "archive_folders", lambda: [tmp_path / "missing", tmp_path])
    assert prepared.best_archive(FEATURES) is None
    for each in LEVELS.values():
        (tmp_path / prepared.archive_name(each)).touch()
    assert prepared.best_archive(level.features | {"another"}).level == level
    for lacking in level.features:
        archive = prepared.best_archive(level.features - {lacking})
        assert archive is None or archive.level.features <= level.features - {lacking}


def test_levels_are_listed_and_checked(run):
    assert all(name in run("compile", "--help").stdout for name in LEVELS)
    result = run("compile", "pentium")
    assert result.exit_code == 2 and FASTEST in result.stderr


def test_with_nowhere_to_write_compile_says_so(run, monkeypatch):
    Path("file").touch()
    monkeypatch.setattr("facesweep.preparation.archives.archive_folders", lambda: [Path("file/below")])
    result = run("compile")
    assert result.exit_code == 1 and "Set NUMBA_CACHE_DIR" in result.stderr


@pytest.mark.slow
def test_the_cache_goes_by_contents_and_may_be_read_only(tmp_path):
    (tmp_path / "factor.py").write_text("FACTOR = 2")
    (tmp_path / "scale.py").write_text(
        "import logging\nfrom factor import FACTOR\nfrom facesweep.simd import kernel\n"
        "logging.basicConfig(level='INFO')\n@kernel\ndef scale(x):\n    return FACTOR * x\nprint(scale(21))"
    )
    # Numba tries a folder by making a temporary file in it.
    read_only = "import tempfile\ndef refuse(**_): raise PermissionError\ntempfile.TemporaryFile = refuse\n"

    def outcome(setting=""):
        result = python(tmp_path, "-B", "-c", f"{setting}import scale")
        return int(result.stdout), "Compiling" in result.stderr

    assert outcome() == (42, True)
    os.utime(tmp_path / "scale.py", (0, 0))
    assert outcome(read_only) == (42, False)
    (tmp_path / "factor.py").write_text("FACTOR = 3")
    assert [outcome(read_only), outcome(), outcome()] == [(63, True), (63, True), (63, False)]


@pytest.mark.slow
def test_loading_kernels_imports_none_of_numbas_implementations():
    script = (
        "import sys, facesweep; facesweep.detect(facesweep.sample_photo()); print('numba.np.arrayobj' in sys.modules)"
    )
    _, warm = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert warm.strip() == "False"
