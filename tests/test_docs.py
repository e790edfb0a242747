"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md")), *sorted((ROOT / "src").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p.stem != "tutorial"], ids=lambda p: p.stem
)
def test_examples_run_and_print(page, tmp_path):
    # In a process of their own, as `opencv.install()` would replace the class that other tests compare with.
    script = f"for block in {blocks(page, 'python')!r}: exec(block, {{}})"
    assert subprocess.run(
        [sys.executable, "-"], input=script.encode(), stdout=subprocess.PIPE, cwd=tmp_path, check=True
    ).stdout


@pytest.mark.slow
def test_the_tutorial_ends_with_a_working_detector(run):
    page = ROOT / "docs/tutorial.md"
    exec(blocks(page, "python")[0], {})
    results = [run(*shlex.split(line)[1:]) for block in blocks(page, "sh") for line in block.splitlines()]
    assert [result.exit_code for result in results] == [0] * 4
    assert float(re.search(r"Average precision +(\S+)", results[1].stdout)[1]) > 0.95


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for target, _, anchor in re.findall(r"\]\(([^)#]*)(#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor
