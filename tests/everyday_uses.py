"""A program that detects and redacts in every way that the manual has. It prints its level and what it found."""

import io
import itertools
import json
import logging
from pathlib import Path

import numpy as np
from PIL import Image
from video_helpers import clip

import facesweep
import facesweep.opencv
from facesweep.models.catalogue import bundled_models, stock_cascades
from facesweep.simd.target import ARCHIVE

logging.basicConfig(level="INFO")
photo = Image.open(facesweep.sample_photo()).crop((100, 0, 356, 256))
colour, grey = np.array(photo), np.array(photo.convert("L"))
images = [
    photo,
    colour[::-1, ::2],
    np.asfortranarray(grey),
    colour // 5,
    grey / 255,
    grey[:1],
    colour[:30, :1],
    0 * grey,
]
stock = [name for name in stock_cascades() if name.endswith(("_default", "_alt2", "_eyeglasses", "_frontalface"))]
settings = [
    {},
    {"min_size": 30.5, "max_size": 200, "threshold": 0, "bgr": True, "threads": 3},
    {"min_size": "20%", "max_size": "90%", "threshold": 1, "rotations": True},
    {"min_size": np.int32(60), "threshold": np.float32(0.25), "rotations": True, "bgr": np.True_},
]
found = {}
for name in [*bundled_models(), *stock, Path(__file__).with_name("format_1") / "verified.npz"]:
    detector = facesweep.load(name)
    for image, keywords in itertools.product(images, settings):
        detector.detect(image, **keywords)
    detector.with_scale_step(2).detect(photo)
    detector.classify(images)
    found[detector.name] = detector.detect(photo).xyxy.round(1).tolist()
for name, image in itertools.product(["face", *stock], [colour, grey, grey[:, ::2], grey[:1]]):
    classifier = facesweep.opencv.CascadeClassifier(name)
    classifier.detectMultiScale(image)
    classifier.detectMultiScale3(image, 2, 1, minSize=(40, 40), outputRejectLevels=True)
facesweep.opencv.groupRectangles([[1, 1, 9, 9]] * 3, 1, 1)
photo.resize((2100, 1300)).save(large := io.BytesIO(), "JPEG")
facesweep.detect(Image.open(large), min_size=200, threads=2)
facesweep.crop(large, facesweep.detect(large, min_size=200), size=112, align=True)
for number, mode in enumerate(["RGB", "L", "RGBA", "LA"]):
    photo.convert(mode).save("photo.png")
    facesweep.redact("photo.png", f"{number}.png", style="blur")
clip("plain.mp4", [colour] * 3)
clip("hdr.mp4", [colour] * 3, color_trc=16, color_primaries=9, colorspace=9)
for video in ("plain.mp4", "hdr.mp4"):
    list(facesweep.detect_video(video))
    facesweep.redact(video, f"covered-{video}")
print(json.dumps([ARCHIVE and ARCHIVE.level.name, found]))
