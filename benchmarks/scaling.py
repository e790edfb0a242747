"""Threads, memory, very large photos and crowds."""

import subprocess
import sys
from functools import partial

import numpy as np
from PIL import Image

import facesweep
from benchmarks.common import WORK, best_time, print_table
from benchmarks.datasets import large_photo

_EXTRA_MEMORY = """
import sys, numpy as np
def status(key): return int(open("/proc/self/status").read().split(key)[1].split()[0])
if sys.argv[1] == "haar-alt2":
    import cv2
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    detect = lambda pixels: cascade.detectMultiScale(pixels, 1.1, 1, minSize=(24, 24))
else:
    import facesweep
    detect = facesweep.load(sys.argv[1]).detect
pixels = np.load(sys.argv[2])
detect(pixels[:300, :300])
before = status("VmRSS:")
detect(pixels)
print((status("VmHWM:") - before) // 1024)
"""


def extra_megabytes(name, pixels):
    np.save(WORK / "pixels.npy", pixels)
    return int(subprocess.check_output([sys.executable, "-c", _EXTRA_MEMORY, name, WORK / "pixels.npy"]))


def row(name, title, pixels):
    detect = partial(facesweep.detect, pixels, name)
    one, two = (best_time(partial(detect, threads=threads), 4) for threads in (1, 2))
    speed = f"{1e9 * one / pixels[..., 0].size:.1f}"
    return [name, title, len(detect()), f"{1000 * one:.0f}", speed, f"{one / two:.2f}×", extra_megabytes(name, pixels)]


def main():
    head = Image.open(facesweep.sample_photo()).crop((130, 20, 322, 244)).resize((96, 112), Image.Resampling.LANCZOS)
    cases = [("viola-jones", "12 MP", large_photo(12))]
    cases += [("face", f"{size} MP", large_photo(size)) for size in (1, 12, 100)]
    cases += [("face", f"crowd of {25 * n}", np.tile(np.asarray(head), (25, n, 1))) for n in (4, 40)]
    header = ["Model", "Photo", "Detections", "ms, one thread", "ns a pixel", "Two threads", "Extra MB"]
    print_table("Scaling", header, (row(*case) for case in cases))
    print(f"\nhaar-alt2 needs {extra_megabytes('haar-alt2', large_photo(12))} MB more for 12 MP.")
