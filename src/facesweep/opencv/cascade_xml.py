"""Reading OpenCV's two XML formats for cascades."""

import gc
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from facesweep.errors import ModelError
from facesweep.features.lbp import grid_corners
from facesweep.features.sums import rectangle_corners
from facesweep.io.xml import parse_xml
from facesweep.methods.base import Calibration
from facesweep.methods.cascade import Cascade
from facesweep.scan.window import Window

LARGEST_FILE = 64 << 20
THRESHOLD_SLACK = np.float32(1e-5)
"""What OpenCV takes off each stage's threshold."""
# A margin is the logarithm of the number of neighbours. A score of 0.5 needs four, as OpenCV's defaults do.
_CALIBRATION = Calibration(temperature=1.0, midpoint=float(np.log(3.5)), slope=2.0)


class _Trees(NamedTuple):
    """A cascade's trees as the newer format lists them, one after another."""

    nodes: np.ndarray
    """Left, right, feature, and then a threshold or a subset. A child of 0 or less is leaf number -child."""
    leaves: np.ndarray
    node_counts: np.ndarray
    features: list[Element]


def _child(element: Element, tag: str) -> Element:
    child = element.find(tag)
    if child is None:
        raise ModelError(f"it is not a complete cascade: <{tag}> is missing")
    return child


def _text(element: Element, tag: str) -> str:
    return (_child(element, tag).text or "").strip()


def _number_lists(texts: list[str], what: str) -> tuple[np.ndarray, np.ndarray]:
    """All the texts' numbers, and how many each has. They are parsed in one call, with a NaN after each text."""
    try:
        numbers = np.fromstring(" nan ".join([*texts, ""]), sep=" ") if texts else np.empty(0)
    except ValueError:
        numbers = np.empty(0)
    is_end = np.isnan(numbers)
    if is_end.sum() != len(texts) or not (np.abs(numbers[~is_end]) < 1e30).all():
        raise ModelError(f"{what} must hold only finite numbers")
    return numbers[~is_end], np.diff(np.flatnonzero(is_end), prepend=-1) - 1


def _rows(texts: list[str], length: int, what: str) -> np.ndarray:
    numbers, counts = _number_lists(texts, what)
    if (counts != length).any():
        raise ModelError(f"{what} number {(counts != length).argmax()} does not hold {length} numbers")
    return numbers.reshape(-1, length)


def _integers(numbers: np.ndarray, low: int, high: int, what: str) -> np.ndarray:
    wrong = (numbers != np.rint(numbers)) | (numbers < low) | (numbers > high)
    if wrong.any():
        raise ModelError(f"{what} is out of range: {numbers[wrong][0]:g} is not a whole number from {low} to {high}")
    return numbers.astype(np.int64)


def _new_trees(root: Element, trees: list[Element], per_node: int) -> _Trees:
    nodes, node_numbers = _number_lists([tree.findtext("internalNodes", "") for tree in trees], "<internalNodes>")
    leaves, leaf_counts = _number_lists([tree.findtext("leafValues", "") for tree in trees], "<leafValues>")
    wrong = (node_numbers == 0) | (node_numbers != per_node * (leaf_counts - 1))
    if wrong.any():
        raise ModelError(f"classifier {wrong.argmax()} needs {per_node} numbers a node, and one leaf more than nodes")
    return _Trees(nodes.reshape(-1, per_node), leaves, leaf_counts - 1, list(_child(root, "features")))


def _old_trees(trees: list[Element]) -> _Trees:
    nodes: list[str] = []
    leaves: list[str] = []
    features: list[Element] = []
    for number, tree in enumerate(trees):
        first_leaf = len(leaves)
        for node in tree:
            links = []
            for side in ("left", "right"):
                if node.find(f"{side}_val") is None:
                    links.append(_text(node, f"{side}_node"))
                else:
                    links.append(str(first_leaf - len(leaves)))
                    leaves.append(_text(node, f"{side}_val"))
            nodes.append(f"{links[0]} {links[1]} {len(features)} {_text(node, 'threshold')}")
            features.append(_child(node, "feature"))
        if len(leaves) - first_leaf != len(tree) + 1:
            raise ModelError(f"tree {number} needs one leaf more than nodes")
    counts = np.array([len(tree) for tree in trees])
    return _Trees(_rows(nodes, 4, "node"), _rows(leaves, 1, "leaf")[:, 0], counts, features)


def _haar_features(features: list[Element]) -> tuple[np.ndarray, np.ndarray]:
    lists = [_child(feature, "rects") for feature in features]
    counts = _integers(np.array([len(rectangles) for rectangles in lists]), 1, 3, "a feature's number of rectangles")
    rows = np.zeros((len(features), 3, 5))
    rows[np.arange(3) < counts[:, None]] = _rows([each.text or "" for part in lists for each in part], 5, "rectangle")
    tilted = _rows([feature.findtext("tilted", "0") for feature in features], 1, "<tilted>") != 0
    corners = rectangle_corners(_integers(rows[..., :4], 0, 256, "a rectangle").astype(np.int16), tilted)
    return corners.reshape(-1, 12, 3), rows[..., 4]


def _pattern_features(features: list[Element]) -> tuple[np.ndarray, np.ndarray]:
    cells = _rows([_text(feature, "rect") for feature in features], 4, "<rect>")
    return grid_corners(_integers(cells, 0, 256, "a rectangle")), np.zeros((len(cells), 3))


def _branches(trees: _Trees) -> dict[str, Any]:
    counts = trees.node_counts
    sizes = np.repeat(counts, counts)[:, None]
    # OpenCV ignores the children of a model that has only stumps.
    links = np.tile([0, -1], (len(sizes), 1)) if (counts == 1).all() else trees.nodes[:, :2]
    links = _integers(links, -counts.max(), counts.max(), "a child index")
    if (-links > sizes).any():
        raise ModelError("a child index is out of range: its tree has no such leaf")
    first_leaves = np.repeat(np.cumsum(counts + 1) - counts - 1, counts)[:, None]
    return {
        "children": np.maximum(links, 0).astype(np.int32),
        "leaves": np.where(links > 0, 0, trees.leaves[first_leaves + np.maximum(-links, 0)]).astype(np.float32),
        "tree_ends": np.cumsum(counts).astype(np.int32),
    }


def _parse(storage: Element, name: str) -> Cascade:
    if storage.tag != "opencv_storage" or not len(storage):
        raise ModelError(f"it is not an OpenCV cascade: <{storage.tag}> stands where one should begin")
    root = storage[0]
    is_old = root.find("size") is not None
    feature_type = "HAAR" if is_old else _text(root, "featureType").strip('"')
    if feature_type not in ("HAAR", "LBP") or not (is_old or _text(root, "stageType").strip('"') == "BOOST"):
        raise ModelError(f"only boosted HAAR and LBP cascades can be run, and this one's features are {feature_type}")
    is_haar = feature_type == "HAAR"
    size = _text(root, "size") if is_old else f"{_text(root, 'width')} {_text(root, 'height')}"
    width, height = _integers(_rows([size], 2, "the window's size")[0], 3, 256, "the window's size").tolist()
    stages = list(_child(root, "stages"))
    stage_trees = [list(_child(stage, "trees" if is_old else "weakClassifiers")) for stage in stages]
    if not stages or not all(stage_trees):
        raise ModelError("it has no stages, or a stage with no classifiers")
    elements = [tree for trees in stage_trees for tree in trees]
    trees = _old_trees(elements) if is_old else _new_trees(root, elements, 4 if is_haar else 11)
    corners, weights = (_haar_features if is_haar else _pattern_features)(trees.features)
    used = _integers(trees.nodes[:, 2], 0, len(corners) - 1, "a feature index")
    thresholds = [_text(stage, "stage_threshold" if is_old else "stageThreshold") for stage in stages]
    subsets = np.empty((0, 8)) if is_haar else _integers(trees.nodes[:, 3:], -(1 << 31), (1 << 31) - 1, "a subset")
    return Cascade(
        window=Window(width, height, width, height, stride=2, scale_step=1.1, overhang=0.1),
        calibration=_CALIBRATION,
        description=f"OpenCV {feature_type} cascade {name}",
        corners=corners[used].astype(np.int16, order="C"),
        weights=weights[used].astype(np.float32, order="C"),
        thresholds=trees.nodes[:, 3].astype(np.float32) * is_haar,
        subsets=subsets.astype(np.int32, order="C"),
        **_branches(trees),
        stage_ends=np.cumsum([len(trees) for trees in stage_trees]).astype(np.int32),
        stage_thresholds=_rows(thresholds, 1, "stage threshold")[:, 0].astype(np.float32) - THRESHOLD_SLACK,
        cumulative=False,
        flatness=10.0,
    )


def read_cascade(path: Path) -> Cascade:
    # The collector would search the thousands of elements again and again, which doubles the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ModelError(f"it is larger than the limit of {LARGEST_FILE >> 20} MB for a cascade")
        return _parse(parse_xml(path.read_bytes()), path.stem)
    except ValueError as error:
        raise ModelError(f"{path}: {error}") from None
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    finally:
        if was_collecting:
            gc.enable()
