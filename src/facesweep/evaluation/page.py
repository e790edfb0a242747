"""Parts of a self-contained HTML page."""

import base64
import io
from html import escape

import numpy as np
from PIL import Image, ImageDraw

from facesweep.boxes import around, centres_of, sizes_of
from facesweep.io.text import printable

_STYLE = """
body{font:15px/1.4 system-ui,sans-serif;max-width:1260px;margin:2em auto;padding:0 1em;color:#222;background:#fff}
section{display:flex;flex-wrap:wrap;gap:12px}
figure{margin:0}h3{margin:1em 0 .3em}h2,p,figcaption{overflow-wrap:anywhere}"""


def as_html(text: str) -> str:
    return escape(printable(text))


def page_start(title: str, style: str) -> str:
    """The page can neither run a script nor fetch anything."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
        f"style-src 'unsafe-inline'\"><title>{title}</title><style>{_STYLE}{style}</style>"
    )


def embedded(picture: Image.Image, quality: int = 85) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}">'


def thumbnail(picture: Image.Image, boxes: dict[str, np.ndarray], side: int) -> Image.Image:
    """A square around the boxes, which are given by their colours."""
    corners = np.reshape(list(boxes.values()), (-1, 2))
    whole = np.r_[corners.min(0), corners.max(0)].clip(0, np.tile(picture.size, 2))
    view = around(centres_of(whole), np.full(2, 1.6 * max(sizes_of(whole).max(), 4)))
    reduction = max(1, int(sizes_of(view)[0] / side / 2))
    picture = (picture.reduce(reduction) if reduction > 1 else picture).crop(tuple(np.rint(view / reduction).tolist()))
    picture = picture.resize((side, side)).convert("RGB")
    for colour, box in boxes.items():
        outline = np.sort((box.reshape(2, 2) - view[:2]) * side / sizes_of(view)[0], 0).clip(-2, side + 2)
        ImageDraw.Draw(picture).rectangle(outline.ravel().tolist(), outline=colour, width=2)
    return picture
