"""Small line charts as inline SVG."""

from collections.abc import Sequence
from html import escape

import numpy as np

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LEFT, _TOP, _WIDTH, _HEIGHT = 50, 10, 330, 220
_MOST_POINTS = 600
Ticks = dict[float, str]
"""Labels by their place along an axis, from 0 to 1."""
SHARES: Ticks = {place / 5: f"{place / 5:g}" for place in range(6)}


def line_chart(
    title: str,
    lines: Sequence[tuple[str, np.ndarray, np.ndarray]],
    x_title: str,
    y_title: str,
    x_ticks: Ticks = SHARES,
    y_ticks: Ticks = SHARES,
) -> str:
    """A figure of named lines, whose coordinates run from 0 to 1."""
    bottom, right = _TOP + _HEIGHT, _LEFT + _WIDTH
    parts = [
        f'<text x="{_LEFT + _WIDTH / 2}" y="{bottom + 38}" text-anchor="middle">{escape(x_title)}</text>',
        f'<text transform="translate(12 {bottom / 2}) rotate(-90)" text-anchor="middle">{escape(y_title)}</text>',
    ]
    for place, label in x_ticks.items():
        x = _LEFT + place * _WIDTH
        parts.append(f'<path class="grid" d="M{x:.1f} {_TOP}V{bottom}"/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 17}" text-anchor="middle">{escape(label)}</text>')
    for place, label in y_ticks.items():
        y = bottom - place * _HEIGHT
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{right}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{escape(label)}</text>')
    legend = []
    for number, (name, xs, ys) in enumerate(lines):
        colour = COLOURS[number % len(COLOURS)]
        shown = np.unique(np.geomspace(1, len(xs), _MOST_POINTS).round()).astype(int) - 1 if len(xs) else []
        points = " ".join(f"{_LEFT + xs[i] * _WIDTH:.1f},{bottom - ys[i] * _HEIGHT:.1f}" for i in shown)
        parts.append(f'<polyline points="{points}" stroke="{colour}"/>')
        for across, down in (point.split(",") for point in points.split() if len(shown) < 10):
            parts.append(f'<circle cx="{across}" cy="{down}" r="3.5" fill="{colour}"/>')
        legend.append(f'<span><i style="background:{colour}"></i>{escape(name)}</span>')
    return (
        f'<figure class="chart"><h3>{escape(title)}</h3><svg viewBox="0 0 400 275" role="img" '
        f'aria-label="{escape(title)}">{"".join(parts)}</svg><figcaption>{" ".join(legend)}</figcaption></figure>'
    )
