"""A copy of a labelled set in which each photo is turned by a seeded random angle."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.datasets import write_labels
from benchmarks.scorer import centres, read_labels


def write_turned(source: Path, target: Path) -> Path:
    """Each photo lies whole on a grey canvas. A box becomes the upright box around its turned inscribed ellipse."""
    (target / "images").mkdir(parents=True, exist_ok=True)
    random, labels = np.random.default_rng(0), {}
    for name, boxes in read_labels(source / "labels.csv").items():
        degrees = random.uniform(0, 360)
        photo = Image.open(source / "images" / name).convert("RGB")
        turned = photo.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=(128, 128, 128))
        turned.save(target / "images" / name, quality=92)
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        rotation = np.array([[cos, -sin], [sin, cos]])
        middles = (centres(boxes) - np.divide(photo.size, 2)) @ rotation + np.divide(turned.size, 2)
        sizes = np.sqrt(boxes[:, 2:4] ** 2 @ rotation**2)
        labels[name] = np.hstack([middles - sizes / 2, sizes, boxes[:, 4:]])
    write_labels(target, labels)
    return target
