"""Every bundled model and every peer: accuracy against time on one thread.

YuNet on OpenCV 5 is included if FACESWEEP_OPENCV5 names a Python that has opencv-python-headless 5.
"""

import json
import os
import subprocess

import matplotlib.pyplot as plt

from benchmarks import DATA, ROOT
from benchmarks.common import ours, print_table
from benchmarks.measures import curves
from benchmarks.peers import CLASSIC_PEERS, YUNETS_ON_OPENCV, stock_yunet

SETS = ("fddb_dev", "wider_dev", "cmu_mit")
MODELS = ("face", "viola-jones", "viola-jones-triangles", "hog", "eigenboost", "eigenface")
PLOT = ROOT / "docs/images/accuracy-and-time.png"


def on_opencv_5(peer, folder):
    words = [os.environ["FACESWEEP_OPENCV5"], "-m", "benchmarks.peers", peer, folder]
    return json.loads(subprocess.check_output(words, cwd=ROOT))


def plot(results):
    figure, panels = plt.subplots(1, 2, figsize=(12, 4.8), layout="constrained")
    views = [
        ("FDDB dev: recall at 0.1 false positives per image", 0, lambda figures: figures["recall_at"]["0.1"]),
        ("WIDER dev: average precision", 1, lambda figures: figures["ap_unfitted"]),
    ]
    for panel, (title, column, accuracy) in zip(panels, views, strict=True):
        points = [(name, row[column]["ms_per_image"], accuracy(row[column])) for name, row in results.items()]
        for name, time, value in points:
            is_ours = name.split(",")[0] in MODELS
            panel.plot(time, value, "o" if is_ours else "s", color="#d55e00" if is_ours else "#0072b2")
            offset = (-4, 6) if "," in name or name in ("face", "haar-alt2") else (4, -10)
            offset = (-52, 0) if name == "viola-jones" else offset
            panel.annotate(name, (time, value), xytext=offset, textcoords="offset points", fontsize=8)
        panel.set(title=title, xscale="log", xlabel="milliseconds per image, one thread", ylim=(-0.05, 1.05))
        panel.margins(x=0.12)
        panel.grid(alpha=0.3)
    figure.savefig(PLOT, dpi=100)


def compare(title, runners, peer, newer=()):
    """Print a table of the runners, with their speed as a ratio to the peer's, and return their figures."""
    results = {name: [] for name in runners}
    for folder in (DATA / name for name in SETS):
        for name, detect in runners.items():
            results[name].append(curves(detect, folder))
        for name in newer:
            results.setdefault(f"{name}, OpenCV 5", []).append(on_opencv_5(name, folder))
    header = ["Detector", "FDDB recall", "WIDER AP", "CMU at 10", "CMU at 50", "CMU AP 0.3", "FDDB ms", "WIDER ms"]
    rows = (
        [
            name,
            fddb["recall_at"]["0.1"],
            wider["ap_unfitted"],
            *(cmu["recall_at_count"][count] for count in ("10", "50")),
            cmu["ap_loose"],
            *(f"{figures['ms_per_image']:.3g}" for figures in (fddb, wider)),
            *(
                f"{b['ms_per_image'] / a['ms_per_image']:.1f}×"
                for a, b in zip((fddb, wider), results[peer], strict=False)
            ),
        ]
        for name, (fddb, wider, cmu) in results.items()
    )
    print_table(title, [*header, f"FDDB speed to {peer}", "WIDER speed"], rows)
    return results


def default():
    runners = {"face": ours("face"), "yunet-stock": stock_yunet()}
    runners |= {name: make() for name, make in YUNETS_ON_OPENCV.items()}
    newer = YUNETS_ON_OPENCV if "FACESWEEP_OPENCV5" in os.environ else ()
    return compare("The default detector", runners, "yunet-stock", newer)


def classic():
    runners = {name: ours(name) for name in MODELS[1:]} | {"hog, min_size=40": ours("hog", min_size=40)}
    runners |= {name: make() for name, make in CLASSIC_PEERS.items()}
    return compare("The classic methods", runners, "haar-alt2")


def main():
    plot(default() | classic())
