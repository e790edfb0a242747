"""The figures of evaluations, as rows of text."""

from collections.abc import Sequence

from facesweep.evaluation.measures import Evaluation
from facesweep.io.text import printable


def cell(value: float | None, style: str = ".3f") -> str:
    return "-" if value is None else format(value, style)


def figure_rows(evaluations: Sequence[Evaluation]) -> list[list[str]]:
    """A header, and a row for each measure, with a column for each evaluation."""
    columns = [evaluation.figures() for evaluation in evaluations]

    def row(title: str, key: str, style: str = ".3f", part: str | None = None) -> list[str]:
        values = (column[key] if part is None else column[key][part] for column in columns)
        return [title, *(cell(value, style) for value in values)]

    def class_row(name: str) -> list[str]:
        values = (column["classes"].get(name, {}).get("average_precision") for column in columns)
        return [f"  of {printable(name)}", *(cell(value) for value in values)]

    names = sorted({name for column in columns for name in column["classes"]})
    has_coco = any(column["coco_average_precision"] is not None for column in columns)
    return [
        ["", *(printable(evaluation.name) for evaluation in evaluations)],
        row("Images", "images", ","),
        row("Objects", "objects", ","),
        row("Average precision" + ", mean of the classes" * bool(names), "average_precision"),
        *map(class_row, names),
        *[row("COCO's AP, at IoU 0.5 to 0.95", "coco_average_precision")] * has_coco,
        row("Recall at 0.1 false positives per image", "found_at_false_per_image", part="0.1"),
        row("Recall at 10 false positives", "found_at_false_detections", part="10"),
        row("Threshold for the rows below", "threshold", "g"),
        row("Recall", "detection_rate"),
        row("Precision", "precision"),
        row("False positives", "false_detections", ","),
        row("False positives per detection", "false_share_of_detections"),
        row("False positives per window", "false_per_window", ".1e"),
        row("False positives per image", "false_per_image"),
    ]


def as_table(evaluations: Sequence[Evaluation]) -> str:
    rows = figure_rows(evaluations)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([title.ljust(first), *map(str.rjust, cells, widths, strict=True)]) for title, *cells in rows
    )
