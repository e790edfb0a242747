"""The page for checking a job, whose size is bounded however many files the job has."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from facesweep.evaluation.page import as_html, page_start
from facesweep.io.writing import Output
from facesweep.redaction.review import Review

MOST_BYTES, MOST_NAMES = 50 << 20, 10_000
_HEADINGS = "No face was found", "Near misses", "Faces left visible", "Covered"
_START = page_start(
    "facesweep review: it holds uncovered faces",
    """
.warning{background:#b00020;color:#fff;padding:.7em 1em;font-weight:bold}h2{border-bottom:2px solid;margin-top:1.6em}
h3,li{overflow-wrap:anywhere}h3 small{font-weight:normal;color:#555}h4{margin:0 0 .3em}img{vertical-align:top}
.picture,.picture img{max-width:100%}.crops{flex:1 1 460px}.crops section{gap:6px;margin-bottom:.8em}
figcaption{font-size:12px}.face figcaption{width:0;min-width:100%}.face b{font-size:14px}
""",
)


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_START)) == _START.encode()


def _group(review: Review) -> int:
    return [not review.covered + review.kept, review.near_miss > 0, review.kept > 0, True].index(True)


def _list(heading: str, lines: list[str], count: int) -> str:
    more = [f"and {count - len(lines):,} more"] * (count > len(lines))
    return f"{heading}<ul><li>{'<li>'.join(lines + more)}</ul>" if count else ""


class Report:
    """When it is full, the files that least need a look lose their pictures, and are only named."""

    def __init__(self) -> None:
        self._shown: list[tuple[int, float, int, str, str]] = []  # a heap, with the least urgent first
        self._names: list[list[str]] = [[] for _ in _HEADINGS]
        self._failures: list[str] = []
        self._counts, self._failed, self._bytes = Counter[int](), 0, 0

    def fail(self, error: Exception) -> None:
        self._failed += 1
        self._failures += [as_html(str(error))] * (self._failed <= MOST_NAMES)

    def add(self, name: str, review: Review) -> None:
        group, kept = _group(review), f", {review.kept:,} left visible" * bool(review.kept)
        title = f"<bdi>{as_html(name)}</bdi> <small>{review.covered:,} covered{kept}</small>"
        heapq.heappush(self._shown, (-group, review.near_miss, -self._counts.total(), title, review.html))
        self._counts[group] += 1
        self._bytes += len(review.html)
        while self._bytes > MOST_BYTES:
            rank, _, _, title, html = heapq.heappop(self._shown)
            self._bytes -= len(html)
            self._names[-rank] += [title] * (len(self._names[-rank]) < MOST_NAMES)

    def _parts(self) -> Iterator[str]:
        yield f"{_START}<h1>Redaction review</h1>"
        yield '<p class="warning">This page holds uncovered faces. Do not publish it or pass it on.</p>'
        links = [f'<a href="#{n}">{_HEADINGS[n]}</a>: {count:,}' for n, count in sorted(self._counts.items())]
        yield f"<p>Files: {self._counts.total():,}. {' · '.join(links)}</p>"
        yield (
            "<p>No detector finds every face. A near miss, in orange, may be one and is not covered. To leave a face "
            "visible, give its number to <code>--keep</code>. To add or remove a box, edit what "
            "<code>--save-boxes</code> wrote and give it to <code>--boxes</code>. Watch a video's copy too.</p>"
        )
        yield _list(f"<h2>Failed, with no new copy ({self._failed:,})</h2>", self._failures, self._failed)
        for group, count in sorted(self._counts.items()):
            shown = sorted((each for each in self._shown if each[0] == -group), reverse=True)
            yield f'<h2 id="{group}">{_HEADINGS[group]} ({count:,})</h2>'
            yield from itertools.chain.from_iterable((f"<h3>{title}</h3>", html) for *_, title, html in shown)
            yield _list("<h3>Not shown, as the page is full</h3>", self._names[group], count - len(shown))
        yield "</html>\n"

    def write(self, output: Output) -> None:
        with output.text() as file:
            file.writelines(self._parts())
