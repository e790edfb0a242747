"""The default detector at its default threshold, in dim light and turned, and what redaction misses."""

import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np

import facesweep
from benchmarks.common import SHARED, WORK, labels_of, measure, ours, print_table
from facesweep.boxes import areas_of, sizes_of
from facesweep.io.images import read_pixels
from facesweep.options import redaction_options
from facesweep.redaction.covering import Cover


def dimmed(labels, gain, random):
    def darken(photo):
        pixels = read_pixels(photo.source) * gain
        return replace(photo, source=np.rint(pixels + random.normal(0, 1, pixels.shape)).clip(0, 255).astype(np.uint8))

    return facesweep.Labels(list(map(darken, labels.photos)))


def at_the_default_threshold():
    wider, random = facesweep.read_labels(labels_of("wider_dev")), np.random.default_rng(0)
    sets = {"FDDB dev": labels_of("fddb_dev"), "CMU+MIT": labels_of("cmu_mit"), "WIDER dev": wider}
    sets |= {f"WIDER dev at 1/{divisor} brightness": dimmed(wider, 1 / divisor, random) for divisor in (4, 10)}
    found = {name: facesweep.evaluate(labels, fit=not name.startswith("WIDER")) for name, labels in sets.items()}
    rows = ([name, e.figures()["detection_rate"], e.figures()["false_per_image"]] for name, e in found.items())
    print_table("face at the default threshold", ["Set", "Found", "False a photo"], rows)
    rows = ([name, *pair] for name, pair in found["WIDER dev"].recall_by_size().items())
    print_table("face on WIDER dev, by height", ["Pixels", "Faces", "Found"], rows)


def turned():
    subprocess.run(
        [sys.executable, "-B", SHARED / "tools/turn.py", labels_of("fddb_dev").parent, WORK / "turned"], check=True
    )
    figures = measure(ours("face", rotations=True), WORK / "turned/labels.csv")
    print_table("Turned FDDB dev", ["AP", "ms a photo"], [[figures["ap"], figures["ms_per_image"]]])


def redaction():
    """A face is hidden if nine tenths of its box are covered."""

    def row(name):
        shares, heights, needless = [], [], []
        photos = facesweep.read_labels(labels_of(name)).photos
        options = asdict(redaction_options())
        for photo, result in zip(photos, facesweep.detect_many([p.source for p in photos], **options), strict=True):
            visible = np.ones(result.detections.image_size[::-1], np.uint8)
            Cover().apply(visible, result.detections.xyxy)
            for box, region in zip(
                photo.boxes, Cover(margin=0).regions(photo.boxes, *visible.shape[::-1]), strict=True
            ):
                shares.append(visible[region].sum() / areas_of(box))
                heights.append(sizes_of(box)[1])
            for region in Cover(margin=0.5).regions(np.vstack([photo.boxes, photo.ignored]), *visible.shape[::-1]):
                visible[region] = 1
            needless.append(1 - visible.mean())
        is_missed = np.array(shares) > 0.1
        return [name, is_missed.mean(), is_missed[np.array(heights) >= 48].mean(), float(np.mean(needless))]

    header = ["Set", "Faces missed", "Of 48 px and more", "Share of the picture covered needlessly"]
    print_table("Redaction with its defaults", header, map(row, ("fddb_dev", "wider_dev")))


def main():
    at_the_default_threshold()
    turned()
    redaction()
