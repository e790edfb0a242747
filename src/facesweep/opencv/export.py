"""Writing a Haar cascade in the XML format that OpenCV 3 and 4 read."""

from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from facesweep.errors import ModelError
from facesweep.features.tables import SUMS, TILTED
from facesweep.io.writing import Output
from facesweep.methods.base import Model
from facesweep.methods.cascade import Cascade
from facesweep.opencv.cascade_xml import THRESHOLD_SLACK
from facesweep.opencv.export_threshold import last_threshold

_STAGE_GROWTH = 1.5


def _add(parent: Element, tag: str, *values: object) -> Element:
    element = SubElement(parent, tag)
    element.text = " ".join(f"{value:.9e}" if isinstance(value, np.floating) else str(value) for value in values)
    return element


def _stages(cascade: Cascade) -> Iterable[tuple[int, int, np.floating]]:
    """Each stage's first tree, last tree plus one, and threshold.

    OpenCV starts every stage from zero, so a stage that carries on the sum so far has to repeat all earlier trees.
    To bound the repeats, only stages that are well apart are kept.
    """
    last_kept, count = 0, len(cascade.stage_ends)
    for number, (end, threshold) in enumerate(zip(cascade.stage_ends.tolist(), cascade.stage_thresholds, strict=True)):
        if not cascade.cumulative:
            yield last_kept, end, threshold
        elif number == count - 1:
            yield 0, end, last_threshold(cascade)
        elif end >= _STAGE_GROWTH * last_kept:
            yield 0, end, threshold
        else:
            continue
        last_kept = end


def _add_tree(parent: Element, cascade: Cascade, tree: int) -> None:
    numbers: list[object] = []
    leaves: list[object] = []
    for node in range(cascade.tree_ends[tree - 1] if tree else 0, cascade.tree_ends[tree]):
        for child, leaf in zip(cascade.children[node], cascade.leaves[node], strict=True):
            numbers.append(child or -len(leaves))
            leaves += [] if child else [leaf]
        numbers += [node, cascade.thresholds[node]]
    element = SubElement(parent, "_")
    _add(element, "internalNodes", *numbers)
    _add(element, "leafValues", *leaves)


def _add_feature(parent: Element, corners: np.ndarray, weights: np.ndarray) -> None:
    element = SubElement(parent, "_")
    rectangles, is_tilted = SubElement(element, "rects"), corners[0, 0] == TILTED
    for area, weight in list(zip(corners.reshape(3, 4, 3), weights, strict=True))[: 3 if weights[2] else 2]:
        _, xs, ys = area.T
        size = (xs[2] - xs[0], ys[1] - ys[0]) if is_tilted else (xs[3] - xs[0], ys[3] - ys[0])
        _add(rectangles, "_", xs[0], ys[0], *size, weight)
    _add(element, "tilted", int(is_tilted))


def write_cascade(model: Model, output: Output) -> None:
    if not isinstance(model, Cascade) or len(model.subsets):
        raise ModelError(
            "only Haar cascades can be written for OpenCV, and this model is "
            f"{'an LBP cascade' if isinstance(model, Cascade) else f'of the kind {model.kind!r}'}. "
            "The model viola-jones is one, and so is what `facesweep train --method viola-jones` makes"
        )
    if not np.isin(model.corners[..., 0], (SUMS, TILTED)).all():
        raise ModelError("OpenCV's format cannot hold triangle features; train with `--method viola-jones`")
    storage = Element("opencv_storage")
    root = SubElement(storage, "cascade", type_id="opencv-cascade-classifier")
    stages = list(_stages(model))
    _add(root, "stageType", "BOOST")
    _add(root, "featureType", "HAAR")
    _add(root, "height", model.window.height)
    _add(root, "width", model.window.width)
    _add(SubElement(root, "stageParams"), "maxWeakCount", max((end - first for first, end, _ in stages), default=0))
    _add(SubElement(root, "featureParams"), "maxCatCount", 0)
    _add(root, "stageNum", len(stages))
    stage_list, features = SubElement(root, "stages"), SubElement(root, "features")
    for first, end, threshold in stages:
        stage = SubElement(stage_list, "_")
        _add(stage, "maxWeakCount", end - first)
        _add(stage, "stageThreshold", threshold + THRESHOLD_SLACK)
        trees = SubElement(stage, "weakClassifiers")
        for tree in range(first, end):
            _add_tree(trees, model, tree)
    for corners, weights in zip(model.corners, model.weights, strict=True):
        _add_feature(features, corners, weights)
    ElementTree.indent(storage, " ")
    with output.draft() as draft:
        draft.write_text(f'<?xml version="1.0"?>\n{ElementTree.tostring(storage, "unicode")}\n', "ascii")
