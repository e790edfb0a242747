"""Write docs/reference.md from the docstrings of the public names. `make reference` runs this."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import facesweep

PAGE = Path(__file__).with_name("reference.md")
CHAPTERS = {
    "Detecting": "detect load Detector Detections Detection draw crop sample_photo",
    "Many images, video and redaction": (
        "detect_many ImageResult find_images detect_video FrameResult Tracker redact redact_image"
    ),
    "Training and evaluating": "train read_labels Labels Photo evaluate Evaluation write_report",
    "Errors": "FacesweepError ImageError ModelError DataError OutputError MissingExtraError",
}
MEMBERS = {
    "Detector": "detect classify with_scale_step save landmark_names class_names",
    "Detections": "xywh to_dict",
    "Evaluation": "figures curves average_precision coco_average_precision classes confusions recall_at objects",
}
_TABLE_HEADINGS = {"Args": "Parameter", "Attributes": "Attribute", "Raises": "Raises"}


def documented(chapter: str) -> Iterator[tuple[str, Any]]:
    """Each name of a chapter and what it stands for, a class before its members."""
    for name in CHAPTERS[chapter].split():
        yield name, (thing := getattr(facesweep, name))
        for member in MEMBERS.get(name, "").split():
            yield f"{name}.{member}", getattr(thing, member)


def sections(thing: Any) -> dict[str, str]:
    """A docstring's sections by their titles. The text before the first has the title ""."""
    parts = ["", *re.split(r"^(\w+):\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)]
    return {title: textwrap.dedent(body).strip() for title, body in zip(parts[::2], parts[1::2], strict=True)}


def _signature(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    call = name + str(inspect.Signature(parameters)).replace("'", '"')
    return "```text\n" + textwrap.fill(call, 110, subsequent_indent="    ") + "\n```"


def _as_markdown(title: str, body: str) -> str:
    if title in _TABLE_HEADINGS:
        entries = (" ".join(entry.split()).split(": ", 1) for entry in re.split(r"\n(?! )", body))
        rows = [f"| `{names.replace(', ', '`, `')}` | {meaning} |" for names, meaning in entries]
        return "\n".join([f"| {_TABLE_HEADINGS[title]} | |", "|---|---|", *rows])
    if title == "Example":
        return f"```pycon\n{body.replace('  # doctest: +SKIP', '')}\n```"
    if title == "References":
        return f"**References:**\n\n{body}"
    return f"**{title}:** {body}" if title else body


def page() -> str:
    blocks = [
        "# Python reference",
        "<!-- Made from the docstrings by `make reference`. Edit those, not this. -->",
        "Every name here is in `facesweep`. The examples assume `import facesweep` and `import numpy as np`.\n"
        "`facesweep.opencv` has [its own page](opencv.md).",
    ]
    for chapter in CHAPTERS:
        blocks.append(f"## {chapter}")
        for name, thing in documented(chapter):
            blocks.append(f"{'####' if '.' in name else '###'} `{name}`")
            blocks += [_signature(name, thing)] if inspect.isfunction(thing) else []
            blocks += [_as_markdown(title, body) for title, body in sections(thing).items()]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
