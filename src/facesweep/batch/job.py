"""Detecting in files, with pictures and crops as side products."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from facesweep.batch.crops import CropFiles
from facesweep.batch.inputs import Input
from facesweep.batch.outputs import Outputs, copy_path
from facesweep.detections import Detections
from facesweep.detector import Detector
from facesweep.drawing import draw
from facesweep.errors import OutputError, blaming
from facesweep.io.appearance import read_picture
from facesweep.io.folders import is_live
from facesweep.io.pictures import FORMATS, write_picture
from facesweep.io.results import Record
from facesweep.options import Options


@dataclass(frozen=True)
class DetectionJob:
    detector: Detector
    options: Options
    outputs: Outputs
    draw_folder: Path | None = None
    crops: CropFiles | None = None
    every: int = 1

    def _with_crops(
        self, source: Input, mark: str, image: Image.Image | np.ndarray, detections: Detections, prefix: str = ""
    ) -> Record:
        """The detections as a record has them, once the crops that they name are written."""
        record = detections.to_dict()
        if self.crops and len(detections):
            picture = read_picture(image) if isinstance(image, np.ndarray) else image
            for index, name in self.crops.write(picture, detections, source, self.outputs, mark, prefix).items():
                record["detections"][index]["crop"] = name
        return record

    def photo(self, source: Input, threads: int = 1) -> Record:
        # The name is preferred for its messages; a worker in another folder needs the whole path.
        path = source.name if Path(source.name).absolute() == source.path else source.path
        with blaming(source.name):
            detections = self.detector.run(path, self.options, threads)
            if self.draw_folder is None and not (self.crops and len(detections)):
                return {"image": source.name, **detections.to_dict()}
            mark, picture = self.outputs.mark(source), read_picture(path)
            found = self._with_crops(source, mark, picture, detections)
            drawn = self.draw_folder and copy_path(source, self.draw_folder, FORMATS.keys() - {".gif"})
            if drawn and (target := self.outputs.claim(drawn, source, mark)):
                write_picture([draw(picture, detections, alpha=True)], target)
        return {"image": source.name, **found}

    def video(self, source: Input, threads: int) -> Iterator[Record]:
        from facesweep.io.video import VideoFile, rewrite
        from facesweep.video.detection import detect_frames

        mark, target = self.outputs.mark(source) if self.draw_folder or self.crops else "", None
        if self.draw_folder is not None:
            if is_live(source.name):
                raise OutputError(f"{source.name}: --draw works on video files, not on a camera or an address")
            target = self.outputs.claim(copy_path(source, self.draw_folder, ()), source, mark)
        history, file = [], VideoFile(source.name)
        video = file if target else source.address or source.name
        for frame in detect_frames(video, self.detector, self.options, threads, self.every):
            found = self._with_crops(source, mark, frame.pixels, frame.detections, f"{frame.frame:06}_")
            history += [frame.detections] if target else []
            yield {"image": source.name, "frame": frame.frame, "time": round(frame.time, 6), **found}
        if target:
            rewrite(file, target, lambda frame: np.asarray(draw(frame.pixels, history[frame.number // self.every])))
