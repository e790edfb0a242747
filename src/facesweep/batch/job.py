"""Detecting in files, with pictures and crops as side products."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facesweep.batch.inputs import Input, Inputs, output_path
from facesweep.detections import Detections
from facesweep.detector import Detector
from facesweep.drawing import crop, draw
from facesweep.errors import OutputError
from facesweep.io.folders import CAMERA_PREFIX
from facesweep.io.images import ImageSource, read_pixels
from facesweep.io.pictures import FORMATS, write_picture
from facesweep.io.results import Record
from facesweep.io.writing import InputFiles, Output
from facesweep.options import Options


@dataclass(frozen=True)
class DetectionJob:
    detector: Detector
    options: Options
    inputs: Inputs
    draw_folder: Path | None = None
    crop_folder: Path | None = None
    crop_margin: float = 0.0
    crop_size: int | None = None
    overwrite: bool = False

    def _claim(self, target: Path, source: Input) -> Output:
        self.inputs.protect(target)
        output = Output(target, self.overwrite, InputFiles([source.path]))
        output.check()
        return output

    def _write_crops(self, source: Input, image: ImageSource, detections: Detections, label: str = "") -> None:
        if self.crop_folder is not None and len(detections):
            suffix = ".png" if source.path.suffix.lower() == ".png" else ".jpg"
            for number, picture in enumerate(crop(image, detections, self.crop_margin, self.crop_size), 1):
                target = self.crop_folder / f"{source.relative}_{label}{number}{suffix}"
                write_picture([picture], self._claim(target, source))

    def photo(self, source: Input, threads: int = 1) -> Record:
        # The name is preferred for its messages; a worker in another folder needs the whole path.
        path = source.name if Path(source.name).absolute() == source.path else source.path
        detections = self.detector.run(path, self.options, threads)
        if self.draw_folder is not None or (self.crop_folder is not None and len(detections)):
            pixels = read_pixels(path)
            self._write_crops(source, pixels, detections)
            if self.draw_folder is not None:
                target = output_path(source, self.draw_folder, FORMATS.keys() - {".gif"}, ".jpg")
                write_picture([draw(pixels, detections)], self._claim(target, source))
        return {"image": source.name, **detections.to_dict()}

    def video(self, source: Input, threads: int) -> Iterator[Record]:
        from facesweep.io.video import CONTAINERS, rewrite
        from facesweep.video.detection import detect_frames

        target = None
        if self.draw_folder is not None:
            if source.name.startswith(CAMERA_PREFIX):
                raise OutputError(f"{source.name}: --draw works on video files, not on a camera")
            target = self._claim(output_path(source, self.draw_folder, CONTAINERS, ".mp4"), source)
        history = []
        for frame in detect_frames(source.name, self.detector, self.options, threads):
            self._write_crops(source, frame.pixels, frame.detections, f"{frame.frame:06}_")
            history += [frame.detections] if target else []
            yield {
                "image": source.name,
                "frame": frame.frame,
                "time": round(frame.time, 6),
                **frame.detections.to_dict(),
            }
        if target:
            rewrite(source.path, target, lambda frame: np.asarray(draw(frame.pixels, history[frame.number])))
