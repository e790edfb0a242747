"""One file's part of the review page: its covered pictures, its faces, and its near misses."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from facesweep.boxes import areas_of, overlaps, shared_areas
from facesweep.detections import Detections
from facesweep.evaluation.page import embedded, thumbnail
from facesweep.redaction.covering import Cover
from facesweep.redaction.plan import Plan, groups_of

COVERED, KEPT, NEAR_MISS = "#00e5ff", "#3cff5a", "#ff9d00"
_MOST_PICTURES, _MOST_FACES, _MOST_NEAR_MISSES = 12, 500, 12
_PHOTO_SIDE, _FRAME_SIDE, _FACE_SIDE = 720, 400, 80
_SCAN_SECONDS = 0.25
_LONG_TRACK = 25  # frames


class Review(NamedTuple):
    covered: int
    kept: int
    near_miss: float
    """The best score of a box that is not covered, or 0."""
    html: str


class _NearMiss(NamedTuple):
    score: float
    box: np.ndarray
    html: str


def _figure(pictures: str, caption: str, kind: str = "face") -> str:
    return f'<figure class="{kind}">{pictures}<figcaption>{caption}</figcaption></figure>'


def _crop(picture: Image.Image, box: np.ndarray, colour: str) -> str:
    return embedded(thumbnail(picture, {colour: box}, _FACE_SIDE), 70)


def _place(plan: Plan, frame: int) -> str:
    if not plan.is_timed:
        return f"page {frame + 1}" * (len(plan.frames) > 1)
    minutes, seconds = divmod(round(max(plan.frames["time"][frame], 0), 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f}"


def _shown_frames(plan: Plan) -> set[int]:
    """Spread over a video. Of pages, those with no face first."""
    if plan.is_timed:
        return set(np.linspace(0, len(plan.frames) - 1, _MOST_PICTURES).astype(int).tolist())
    return set(sorted(range(len(plan.frames)), key=lambda frame: len(plan.in_frame(frame)) > 0)[:_MOST_PICTURES])


def _covered_picture(
    plan: Plan, frame: int, pixels: np.ndarray, cover: Cover, near_misses: Iterable[np.ndarray]
) -> str:
    cover.apply(pixels := pixels.copy(), plan.covered(frame)["box"])
    picture, side = Image.fromarray(pixels), _PHOTO_SIDE if len(plan.frames) == 1 else _FRAME_SIDE
    picture.thumbnail((side, side))
    picture, scale = picture.convert("RGB"), picture.width / pixels.shape[1]
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    for box in near_misses:
        pen.rectangle((box * scale).tolist(), outline=NEAR_MISS, width=2)
    for row in plan.in_frame(frame):
        box, colour = (row["box"] * scale).tolist(), KEPT if row["is_kept"] else COVERED
        if row["is_kept"]:
            pen.rectangle(box, outline=colour, width=2)
        pen.text((max(box[0], 0), max(box[1], 0)), str(row["number"]), colour, font, stroke_width=2, stroke_fill=0)
    return _figure(embedded(picture, 70), _place(plan, frame), "picture")


def _uncovered(found: Detections, rows: np.ndarray) -> Detections:
    is_uncovered = shared_areas(found.xyxy, rows["box"]).max(1, initial=0) < areas_of(found.xyxy) / 2
    return found[is_uncovered][:_MOST_NEAR_MISSES]


def _best(near_misses: list[_NearMiss], is_timed: bool) -> list[_NearMiss]:
    """In video, one for each place."""
    best: list[_NearMiss] = []
    for each in sorted(near_misses, key=lambda each: -each.score):
        if not (is_timed and best and overlaps(each.box[None], np.array([other.box for other in best])).max() > 0.3):
            best.append(each)
    return best[:_MOST_NEAR_MISSES]


def _face_figure(plan: Plan, face: np.ndarray, crops: str) -> str:
    first, last = (_place(plan, frame) for frame in face["frame"][[0, -1]])
    is_kept, span = face["is_kept"][0], first if first == last else f"{first}–{last}"
    return _figure(crops, f"<b>{face['number'][0]}{' kept' * bool(is_kept)}</b> {span}")


def review(
    plan: Plan, frames: Iterable[np.ndarray], cover: Cover, detect: Callable[[np.ndarray], Detections]
) -> Review:
    """Whatever `detect` finds, and the plan lacks, is a near miss."""
    faces = [plan.rows[places] for places in groups_of(plan.rows, "number")]
    shown_faces = sorted(faces, key=lambda face: (not face["is_kept"][0], -len(face)))[:_MOST_FACES]
    wanted, crops = defaultdict(list), defaultdict[int, str](str)
    for face in shown_faces:
        for share in (0.2, 0.5, 0.8) if len(face) >= _LONG_TRACK else (0.5,):
            row = face[int(share * len(face))]
            wanted[int(row["frame"])].append(row)
    shown, pictures, near_misses, scanned = _shown_frames(plan), [], list[_NearMiss](), -np.inf
    for frame, pixels in enumerate(frames):
        is_scanned = frame in shown or not plan.frames["time"][frame] - scanned < _SCAN_SECONDS
        if not (is_scanned or frame in wanted):
            continue
        picture = Image.fromarray(pixels)
        for row in wanted.pop(frame, ()):
            crops[int(row["number"])] += _crop(picture, row["box"], KEPT if row["is_kept"] else COVERED)
        if is_scanned:
            found, scanned = _uncovered(detect(pixels), plan.in_frame(frame)), plan.frames["time"][frame]
            for score, box in zip(found.scores.tolist(), found.xyxy, strict=True):
                caption = f"score {score:.2f} {_place(plan, frame)}"
                near_misses.append(_NearMiss(score, box, _figure(_crop(picture, box, NEAR_MISS), caption)))
            near_misses = _best(near_misses, plan.is_timed)
            if frame in shown:
                pictures.append(_covered_picture(plan, frame, pixels, cover, found.xyxy))
    shown_faces.sort(key=lambda face: face["number"][0])
    galleries = {
        "Near misses, not covered": [each.html for each in near_misses],
        "Faces" + f" ({len(shown_faces)} of {len(faces):,})" * (len(faces) > _MOST_FACES): [
            _face_figure(plan, face, crops[int(face["number"][0])]) for face in shown_faces
        ],
    }
    parts = (f"<h4>{title}</h4><section>{''.join(each)}</section>" for title, each in galleries.items() if each)
    html = f'<section>{"".join(pictures)}<div class="crops">{"".join(parts)}</div></section>'
    return Review(plan.count(), plan.count(is_kept=True), near_misses[0].score if near_misses else 0, html)
