"""What default redaction leaves showing and covers needlessly, and its speed beside the `deface` command.

The parts `redaction.photos`, `redaction.hardships`, `redaction.video` and `redaction.speed` run singly.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

import facesweep
from benchmarks import DATA, ROOT
from benchmarks.common import COMMAND, WORK, print_table
from benchmarks.hardships import write_hardships
from benchmarks.jobs import speed_cells, wall_time, write_clip
from benchmarks.measures import covering
from benchmarks.paths import path_environments
from facesweep.boxes import from_xywh
from facesweep.redaction.covering import Cover

_DEFACE = ROOT / ".venv/deface/bin/deface"
_CLIP_SECONDS = 10


def covered(bgr: np.ndarray) -> np.ndarray:
    """A mask of the pixels that the default settings cover."""
    return ~np.asarray(facesweep.redact_image(bgr.clip(8), bgr=True)).any(2)  # only covers are black


def _print_covering(title: str, folders: list[Path]) -> None:
    rows = ([folder.name, *(f"{share:.4f}" for share in covering(covered, folder))] for folder in folders)
    print_table(title, ["Set", "Faces showing", "Covered needlessly", "Photos spoilt"], rows)


def photos() -> None:
    _print_covering("Redaction with its defaults", [DATA / "wider_dev", DATA / "masked_dev"])


def hardships() -> None:
    _print_covering("Redaction of hard photos", write_hardships(DATA / "fddb_dev", WORK))


def _share_covered(record: dict) -> float:
    visible = np.ones((record["height"], record["width"]), np.uint8)
    boxes = [[face[key] for key in ("x", "y", "width", "height")] for face in record["detections"]]
    Cover().apply(visible, from_xywh(np.reshape(boxes, (-1, 4))))
    return 1 - visible.mean()


def video() -> None:
    facesweep.redact(DATA / "store_aisle.mp4", WORK / "covered.mp4", save_boxes=WORK / "boxes.jsonl", overwrite=True)
    shares = [_share_covered(json.loads(line)) for line in (WORK / "boxes.jsonl").read_text().splitlines()]
    print_table("Redaction of video", ["Clip", "Mean share blacked out"], [["store_aisle.mp4", np.mean(shares)]])


def speed() -> None:
    """Whole processes, with their defaults and every core."""
    deface = _DEFACE if _DEFACE.exists() else shutil.which("deface")
    if deface is None:
        sys.exit("The `deface` command is missing. `make .venv/deface` installs it in an environment of its own.")
    # It writes beside its inputs, so it gets copies, and runs last.
    folder = shutil.copytree(DATA / "wider_dev/images", WORK / "wider_dev", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    warm_up = shutil.copyfile(facesweep.sample_photo(), WORK / "warm_up.jpg")
    paths = path_environments()

    def seconds(source: Path) -> tuple[float, list[float]]:
        originals = list(source.iterdir()) if source.is_dir() else [source]
        ours = [
            wall_time([*COMMAND, "redact", source, "--output", WORK / f"{name} {source.name}"], 1, environment)
            for name, environment in paths.items()
        ]
        theirs = wall_time([deface, source], 1)
        for each in originals:  # it exits with 0 when it cannot read a file
            assert each.with_stem(f"{each.stem}_anonymized").exists(), f"deface wrote no copy of {each}"
        return theirs, ours

    seconds(warm_up)
    sources = {"wider_dev's photos": folder, f"720p, {_CLIP_SECONDS} s": write_clip(_CLIP_SECONDS, 1280, 720)}
    rows = ([name, *speed_cells(*seconds(source))] for name, source in sources.items())
    print_table("Redaction beside deface", ["Input", "deface's seconds", *paths], rows)


def main() -> None:
    photos()
    hardships()
    video()
    speed()
