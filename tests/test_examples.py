"""The programs in examples/ do what they say."""

import io
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import facesweep

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "printed", "written"),
    [
        ("count_faces", "astronaut.jpg: 1", []),
        ("crop_faces", "face-1.jpg has a score", ["face-1.jpg"]),
        ("opencv_script", "faces.jpg: 1", ["faces.jpg"]),
    ],
)
def test_scripts(tmp_path, name, printed, written):
    assert printed in subprocess.check_output([sys.executable, EXAMPLES / f"{name}.py"], cwd=tmp_path, text=True)
    assert [path.name for path in tmp_path.iterdir()] == written


def test_the_web_service():
    application, statuses = runpy.run_path(str(EXAMPLES / "web_service.py"))["application"], []

    def post(body, length=None):
        request = {"CONTENT_LENGTH": str(length or len(body)), "wsgi.input": io.BytesIO(body)}
        return json.loads(b"".join(application(request, lambda status, headers: statuses.append(status[:3]))))

    assert len(post(facesweep.sample_photo().read_bytes())["detections"]) == 1
    assert "not an image" in post(b"text")["error"] and "at most" in post(b"", 1 << 30)["error"]
    assert statuses == ["200", "400", "400"]
