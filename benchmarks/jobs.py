"""Whole commands: start-up, folders and video, on every core."""

import os
import subprocess
import sys
from functools import partial

import av
import numpy as np
from PIL import Image

from benchmarks import ROOT
from benchmarks.common import COMMAND, WORK, best_time, print_table, run_command
from benchmarks.datasets import large_photo, photos_of
from benchmarks.paths import path_environments

_HAAR_SCRIPT = """
import sys, cv2
cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
print(cascade.detectMultiScale(cv2.cvtColor(cv2.imread(sys.argv[1]), cv2.COLOR_BGR2GRAY)))
"""
_YUNET_SCRIPT = """
import sys, json, pathlib, multiprocessing, functools, cv2
from benchmarks.peers import YUNET_DEFAULT_THRESHOLD, stock_yunet
cv2.setNumThreads(1)
model = functools.cache(lambda: stock_yunet(YUNET_DEFAULT_THRESHOLD))
def detect(path):
    return json.dumps([str(path), model()(cv2.imread(str(path))).tolist()])
with multiprocessing.get_context("fork").Pool(2) as pool:
    for line in pool.imap(detect, sorted(pathlib.Path(sys.argv[1]).iterdir()), 8):
        print(line)
"""


def wall_time(words, repeats, environment=None):
    run = partial(subprocess.run, words, capture_output=True, check=True, cwd=ROOT, env=environment)
    return best_time(run, repeats)


def speed_cells(peer_seconds, own_seconds):
    return [f"{peer_seconds:.1f}", *(f"{peer_seconds / own:.2f}× ({own:.1f})" for own in own_seconds)]


def start_up():
    Image.fromarray(large_photo(1)).save(WORK / "one.jpg", quality=90)
    first = run_command("detect", WORK / "one.jpg", environment=os.environ | {"NUMBA_CACHE_DIR": str(WORK / "cache")})[
        0
    ]
    rows = [
        ["First run, compiling", first],
        ["Later runs", wall_time([*COMMAND, "detect", WORK / "one.jpg"], 9)],
        ["An OpenCV Haar script", wall_time([sys.executable, "-c", _HAAR_SCRIPT, WORK / "one.jpg"], 9)],
        ["--help", wall_time([*COMMAND, "--help"], 5)],
    ]
    print_table("One photo of 1 megapixel", ["Whole process", "Seconds"], rows)


def folder_of(name, photos, count):
    folder = WORK / f"{name}-{count}"
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:05}.jpg").symlink_to(photos[number % len(photos)])
    return folder


def folders():
    paths = path_environments()

    def row(name, photos, count):
        folder = folder_of(name, photos, count)
        runs = [([sys.executable, "-c", _YUNET_SCRIPT, folder], None)]
        runs += [([*COMMAND, "detect", folder, "--format", "jsonl"], each) for each in paths.values()]
        # They take turns, so that a busy spell slows all.
        theirs, *ours = np.min([[wall_time(words, 1, each) for words, each in runs] for _ in range(3)], 0)
        return [f"{count:,} of {name}", *speed_cells(theirs, ours)]

    Image.fromarray(large_photo(12)).save(WORK / "twelve.jpg", quality=90)
    sets = {name: photos_of(name) for name in ("fddb_dev", "wider_dev")}
    cases = [("fddb_dev", sets["fddb_dev"], 5000), ("wider_dev", sets["wider_dev"], 500)]
    cases.append(("12 megapixels", [WORK / "twelve.jpg"], 30))
    print_table("Folders", ["Photos", "Stock YuNet's seconds", *paths], (row(*case) for case in cases))
    rows = ([n, f"{run_command('detect', folder_of('many', sets['fddb_dev'], n))[1]:.0f}"] for n in (1000, 10_000))
    print_table("Memory for a folder", ["Photos", "Peak MB"], rows)


def write_clip(seconds, width, height):
    """A pan across event photos at 30 frames a second. Beyond ten seconds it repeats."""
    path, backdrop = (
        WORK / f"{height}p-{seconds}.mp4",
        large_photo(12)[:: max(720 // height, 1), :: max(720 // height, 1)],
    )
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "veryfast", "bf": "0"}, width=width, height=height)
        frames = (np.ascontiguousarray(backdrop[:height, 2 * n : 2 * n + width]) for n in range(300))
        packets = [packet for pixels in frames for packet in stream.encode(av.VideoFrame.from_ndarray(pixels))]
        packets += stream.encode()
        for number in range(30 * seconds):
            original = packets[number % 300]
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base, packet.is_keyframe = stream, original.time_base, original.is_keyframe
            packet.pts = packet.dts = number
            file.mux(packet)
    return path


def video():
    def row(command, seconds, width, height):
        words = ["--output", WORK / "redacted.mp4", "--overwrite"] if command == "redact" else ["--format", "jsonl"]
        taken, megabytes = run_command(command, write_clip(seconds, width, height), *words)
        return [command, f"{height}p, {seconds} s", f"{30 * seconds / taken:.0f}", f"{megabytes:.0f}"]

    cases = [("detect", 20, 1920, 1080), ("redact", 10, 1920, 1080)]
    cases += [(command, seconds, 256, 144) for command in ("detect", "redact") for seconds in (60, 600)]
    print_table(
        "Video at 30 frames a second", ["Command", "Clip", "Frames a second", "Peak MB"], (row(*c) for c in cases)
    )


def main():
    start_up()
    folders()
    video()
