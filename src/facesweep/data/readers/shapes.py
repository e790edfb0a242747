"""The shapes that labelling tools draw, as upright boxes with keypoints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from facesweep.data.readers.entries import Box, Corners, Point, Statements, from_centre, numbers


def as_points(words: Sequence[object]) -> list[Point]:
    values = numbers(words)
    if not values or len(values) % 2:
        raise ValueError(f"expected pairs of x and y, and found {len(values)} numbers")
    return list(zip(values[::2], values[1::2], strict=True))


def around_points(points: Sequence[Point]) -> Corners:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def around_ellipse(x: float, y: float, across: float, down: float, radians: float = 0) -> Corners:
    cosine, sine = math.cos(radians), math.sin(radians)
    return from_centre(x, y, 2 * math.hypot(across * cosine, down * sine), 2 * math.hypot(across * sine, down * cosine))


def around_turned(corners: Corners, degrees: float, pivot: Point) -> Corners:
    """The box around a rectangle that is turned clockwise."""
    if not degrees:
        return corners
    turn, centre = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees))), complex(*pivot)
    turned = [centre + (complex(x, y) - centre) * turn for x in corners[::2] for y in corners[1::2]]
    return around_points([(point.real, point.imag) for point in turned])


def _holds(box: Box, point: Point) -> bool:
    return box.corners[0] <= point[0] <= box.corners[2] and box.corners[1] <= point[1] <= box.corners[3]


@dataclass
class Drawing:
    """One image's shapes, in which keypoints are shapes of their own and a group may tie shapes together."""

    statements: Statements
    boxes: list[Box] = field(default_factory=list)
    _groups: dict[object, list[int]] = field(default_factory=dict)
    _keypoints: list[tuple[str, str, Point, object]] = field(default_factory=list)

    def add_box(self, box: Box, group: object = None, is_piece: bool = False) -> None:
        """The pieces of one class in a group are one object, which something in front of it has cut up."""
        members = [] if group is None else self._groups.setdefault(group, [])
        for index in members if is_piece else []:
            if self.boxes[index].label == box.label:
                corners = around_points(as_points([*self.boxes[index].corners, *box.corners]))
                self.boxes[index] = self.boxes[index]._replace(corners=corners)
                return
        members.append(len(self.boxes))
        self.boxes.append(box)

    def has_group(self, group: object) -> bool:
        return group in self._groups

    def add_keypoint(self, where: str, name: str, point: Point, group: object = None) -> None:
        self._keypoints.append((where, name, point, group))

    def skip(self, where: str, kind: object) -> None:
        self.statements.skipped.append(f"{where}: a {kind} is not the outline of an object")

    def finished(self) -> list[Box]:
        """The boxes. A keypoint belongs to the box of its group, or else to the only box that it is in."""
        for where, name, point, group in self._keypoints:
            owners = self._groups.get(group, [])
            if len(owners) != 1:
                owners = [index for index in owners or range(len(self.boxes)) if _holds(self.boxes[index], point)]
            if len(owners) == 1 and name not in dict((box := self.boxes[owners[0]]).keypoints):
                self.boxes[owners[0]] = box._replace(keypoints=(*box.keypoints, (name, point)))
            else:
                self.statements.skipped.append(f"{where}: the point '{name}' has no box of its own. Group it with one")
        return self.boxes
