"""A model in pictures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from facesweep.features.hog import DIRECTIONS, UNSIGNED
from facesweep.features.tables import FALLING, RISING, SUMS, TILTED
from facesweep.inspection.facts import Stage, stages_of
from facesweep.methods.base import Model
from facesweep.methods.cascade import Cascade
from facesweep.methods.eigenboost import EigenBoost
from facesweep.methods.eigenface import Eigenface
from facesweep.methods.ferns import Ferns
from facesweep.methods.hog import Hog
from facesweep.methods.network_cascade import NetworkCascade
from facesweep.methods.verified import Verified

_WIDTH, _TILE, _GAP, _SHOWN = 1064, 120, 12, 16
_BLUE, _ORANGE = "#0072b2", "#d55e00"
Panel = tuple[str, Sequence[Image.Image]]


def _as_tile(values: np.ndarray, side: int = _TILE) -> Image.Image:
    picture = Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
    scale = side / max(picture.size)
    size = max(1, round(scale * picture.width)), max(1, round(scale * picture.height))
    return picture.resize(size, Image.Resampling.NEAREST).convert("RGB")


def _backdrop(model: Model) -> Image.Image:
    known = (
        model.mean_object.astype(float)
        if model.mean_object.size
        else np.zeros((model.window.height, model.window.width))
    )
    return _as_tile(known) if model.mean_object.size else Image.new("RGB", _as_tile(known).size, "grey")


def feature_weights(model: Cascade, node: int) -> np.ndarray:
    """How much each pixel of the window counts in a node's feature. For a pattern, a chequerboard of its cells."""
    ys, xs = np.indices((model.window.height, model.window.width))

    def summed(plane: int, x: int, y: int) -> np.ndarray:
        rising, falling = xs < x + y - ys, xs < x - y + ys
        left = {SUMS: xs < x, RISING: rising, FALLING: falling, TILTED: (xs < x + y - ys - 1).astype(int) - falling}
        return left.get(plane, 0) * (ys < y).astype(float)

    if len(model.subsets):
        weights = np.outer([1, -2, 2, -1], [1, -2, 2, -1]).reshape(-1)
    else:
        weights = np.outer(model.weights[node], [1, -1, -1, 1]).reshape(-1)
    return sum((w * summed(*corner) for w, corner in zip(weights, model.corners[node].tolist(), strict=True)), 0.0 * xs)


def _feature_tile(model: Cascade, node: int) -> Image.Image:
    weights, backdrop = feature_weights(model, node), _backdrop(model)
    strength = np.where(np.abs(weights) > 0.4 * min(np.abs(weights).max(), 2), 190, 0).astype(np.uint8)
    layer = Image.fromarray(np.dstack([np.where(weights > 0, 255, 0).astype(np.uint8), strength]))
    layer = layer.resize(backdrop.size, Image.Resampling.NEAREST).convert("RGBA")
    backdrop.paste(layer, mask=layer)
    return backdrop


def _fern_tile(model: Ferns, fern: int) -> Image.Image:
    tile = _backdrop(model)
    pen, scale = ImageDraw.Draw(tile), tile.width / model.window.width
    for test in model.cells[fern].tolist():
        ends = [(scale * (2 * column + 2), scale * (2 * row + 2)) for _, row, column in test]
        colour = _ORANGE if test[0][0] % 6 == 0 else _BLUE
        pen.line(ends, colour, 2)
        for end in ends:
            pen.circle(end, 3, colour)
    return tile


def _strokes(template: np.ndarray) -> Image.Image:
    """Each cell's positive weights, as strokes along the edges that they favour."""
    signed = template[..., :DIRECTIONS].astype(float)
    weights = np.maximum(
        signed[..., :UNSIGNED] + signed[..., UNSIGNED:] + template[..., DIRECTIONS:][..., :UNSIGNED], 0
    )
    cell = max(4, 2 * _TILE // max(weights.shape[:2]))
    picture = Image.new("RGB", (cell * weights.shape[1], cell * weights.shape[0]))
    pen = ImageDraw.Draw(picture)
    for row, column, direction in sorted(np.ndindex(weights.shape), key=lambda index: weights[index]):
        angle, x, y = math.pi * direction / UNSIGNED, cell * (column + 0.5), cell * (row + 0.5)
        across, down = -math.sin(angle) * cell * 0.45, math.cos(angle) * cell * 0.45
        shade = int(255 * min(1, 1.3 * weights[row, column, direction] / (weights.max() or 1)))
        pen.line([x - across, y - down, x + across, y + down], (shade, shade, shade), 1 + cell // 20)
    return picture


def _stage_chart(stages: list[Stage]) -> Image.Image:
    picture = Image.new("RGB", (_WIDTH - 2 * _GAP, 200), "white")
    pen, step, largest = ImageDraw.Draw(picture), (picture.width - 90) / len(stages), max(s.size for s in stages)
    for power in range(7):
        pen.line([40, 8 + 30 * power, picture.width - 50, 8 + 30 * power], "#e4e4e4")
        pen.text((0, 2 + 30 * power), f"1e-{power}" if power else "1", _ORANGE)
        pen.text((picture.width - 44, 2 + 30 * power), f"{largest * (6 - power) / 6:.0f}", _BLUE)
    for number, stage in enumerate(stages):
        pen.rectangle([40 + step * number, 188 - 180 * stage.size / largest, 40 + step * (number + 0.7), 188], _BLUE)
    left = [(40 + step * (n + 0.35), 8 - 30 * math.log10(max(stage.passed, 1e-6))) for n, stage in enumerate(stages)]
    pen.line([(40, 8), *left], _ORANGE, 3)
    return picture


def _panels(model: Model) -> Iterator[Panel]:
    if isinstance(model, Cascade):
        yield "The first features", [_feature_tile(model, node) for node in range(min(_SHOWN, len(model.corners)))]
    elif isinstance(model, Ferns):
        title = "The first ferns: the cells that each test compares, by brightness (orange) or by gradient (blue)"
        yield title, [_fern_tile(model, fern) for fern in range(min(_SHOWN, len(model.votes)))]
    elif isinstance(model, Hog):
        yield "The templates", [_strokes(template) for template in model.templates[:_SHOWN]]
    elif isinstance(model, Eigenface):
        yield "The first eigenface", [_as_tile(model.template, 2 * _TILE)]
    elif isinstance(model, EigenBoost):
        yield "The first eigenfaces", [_as_tile(face) for face in model.eigenfaces[:_SHOWN]]
    elif isinstance(model, Verified):
        yield from _panels(replace(model.ferns, mean_object=model.mean_object))
        filters = np.moveaxis(model.large_network.layers[0].weights[:, :, :3].astype(float), -1, 0)
        yield "The last network's first filters", [_as_tile(weights, 54) for weights in filters[:32]]
    elif isinstance(model, NetworkCascade):
        yield "The mean object in the window", [_backdrop(model)]
        for number, network in enumerate((model.proposer, *model.refiners), 1):
            filters = np.moveaxis(network.layers[0].weights[:, :, 0].astype(float), -1, 0)
            yield f"Stage {number}: the first filters, on local contrast", [_as_tile(each, 54) for each in filters[:32]]


def visualise(model: Model) -> Image.Image:
    panels, stages = list(_panels(model)), stages_of(model)
    if stages:
        panels.append(
            ("Each stage's size (bars), and the share of windows left after it (line)", [_stage_chart(stages)])
        )
    page = Image.new("RGB", (_WIDTH, 3000), "white")
    pen, y = ImageDraw.Draw(page), _GAP
    for title, tiles in panels:
        pen.text((_GAP, y), title, "black", ImageFont.load_default(15))
        x, y = _GAP, y + 26
        for tile in tiles:
            if x + tile.width > _WIDTH:
                x, y = _GAP, y + tile.height + _GAP
            page.paste(tile, (x, y))
            x += tile.width + _GAP - 1
        y += max((tile.height for tile in tiles), default=0) + _GAP
    return page.crop((0, 0, _WIDTH, y))
