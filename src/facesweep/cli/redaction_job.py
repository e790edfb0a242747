"""What `facesweep redact` does with each of its files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from facesweep.batch.inputs import Input
from facesweep.batch.outputs import Outputs, copy_path
from facesweep.errors import blaming
from facesweep.io.pictures import FORMATS
from facesweep.io.writing import Output
from facesweep.redaction.keeping import Keep
from facesweep.redaction.plan import Plan
from facesweep.redaction.redactor import Redactor

if TYPE_CHECKING:
    from facesweep.cli.keep_option import KeepChoice
    from facesweep.redaction.given import BoxesFile
    from facesweep.redaction.review import Review


class Redacted(NamedTuple):
    was_finished: bool
    plan: Plan | None = None
    review: Review | None = None


@dataclass(frozen=True)
class RedactionJob:
    redactor: Redactor
    outputs: Outputs
    output: Path
    into_folder: bool
    boxes: BoxesFile | None
    keep: tuple[KeepChoice, ...]
    saves_boxes: bool
    reviews: bool

    def __call__(self, file: Input, threads: int = 1) -> Redacted:
        with blaming(file.name):
            source = Path(file.name)
            given = self.boxes.of(source) if self.boxes else None
            keep = Keep.of(face for choice in self.keep if choice.is_for(source) for face in choice.faces)
            # Only this file's boxes and kept faces are in its mark, so that correcting it outdates no other copy.
            mark = replace(self.outputs, settings=f"{self.outputs.settings}{given and given.digest()}{keep}").mark(file)
            path = copy_path(file, self.output, FORMATS) if self.into_folder else self.output
            target = self.outputs.claim(path, file, mark)
            if target is None and not (self.saves_boxes or self.reviews):
                return Redacted(True)
            plan = self.redactor(source, target or Output(path), given, keep, threads, is_finished=target is None)
            return Redacted(target is None, plan, self.redactor.review(source, plan, threads) if self.reviews else None)
