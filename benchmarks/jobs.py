"""Whole commands: start-up, folders and video, on every core."""

import os
import subprocess
import sys
from functools import partial

import av
import numpy as np
from PIL import Image

from benchmarks.common import COMMAND, WORK, best_time, print_table, run_command
from benchmarks.datasets import large_photo, photos_of
from benchmarks.peers import YUNET

_HAAR_SCRIPT = """
import sys, cv2
cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
print(cascade.detectMultiScale(cv2.cvtColor(cv2.imread(sys.argv[1]), cv2.COLOR_BGR2GRAY)))
"""
_YUNET_SCRIPT = """
import sys, json, pathlib, multiprocessing, cv2
cv2.setNumThreads(1)
model = cv2.FaceDetectorYN.create(sys.argv[1], "", (320, 320), 0.6)
def detect(path):
    half = cv2.resize(cv2.imread(str(path)), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    model.setInputSize(half.shape[1::-1])
    faces = model.detect(half)[1]
    return json.dumps([str(path), [] if faces is None else (2 * faces[:, :4]).tolist()])
with multiprocessing.get_context("fork").Pool(2) as pool:
    for line in pool.imap(detect, sorted(pathlib.Path(sys.argv[2]).iterdir()), 8):
        print(line)
"""


def wall_time(words, repeats):
    return best_time(partial(subprocess.run, words, capture_output=True, check=True), repeats)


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
    def row(name, photos):
        folder = folder_of(name, photos, 2000)
        ours = wall_time([*COMMAND, "detect", folder, "--format", "jsonl"], 1)
        theirs = wall_time([sys.executable, "-c", _YUNET_SCRIPT, YUNET, folder], 1)
        return [name, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}×"]

    sets = {name: photos_of(name) for name in ("fddb_dev", "wider_dev")}
    print_table(
        "2,000 photos", ["Photos", "Our seconds", "YuNet at half size", "Speed"], (row(*pair) for pair in sets.items())
    )
    rows = ([n, f"{run_command('detect', folder_of('many', sets['fddb_dev'], n))[1]:.0f}"] for n in (1000, 10_000))
    print_table("Memory for a folder", ["Photos", "Peak MB"], rows)


def write_clip(seconds, width, height):
    """A pan across event photos at 30 frames a second. Beyond ten seconds it repeats."""
    path, backdrop = WORK / f"{height}p-{seconds}.mp4", large_photo(12)[:: 720 // height, :: 720 // height]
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

    cases = [("detect", 30, 1280, 720), ("redact", 20, 1280, 720)]
    cases += [(command, seconds, 256, 144) for command in ("detect", "redact") for seconds in (60, 600)]
    print_table(
        "Video at 30 frames a second", ["Command", "Clip", "Frames a second", "Peak MB"], (row(*c) for c in cases)
    )


def main():
    start_up()
    folders()
    video()
