"""A job's crops, as files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from facesweep.batch.inputs import Input
from facesweep.batch.outputs import Outputs
from facesweep.cropping import Framing
from facesweep.detections import Detections
from facesweep.io.pictures import write_picture


@dataclass(frozen=True)
class CropFiles:
    folder: Path
    """Absolute, for workers in other folders."""
    folder_name: Path
    """As the user wrote it."""
    framing: Framing
    suffix: str | None
    quality: int

    def _suffix_for(self, picture: Image.Image, source: Input) -> str:
        if self.suffix:
            return self.suffix
        is_transparent = "A" in picture.mode and np.asarray(picture)[..., -1].min() < 255
        return "png" if is_transparent or source.path.suffix.lower() == ".png" else "jpg"

    def write(
        self, picture: Image.Image, detections: Detections, source: Input, outputs: Outputs, mark: str, prefix: str
    ) -> dict[int, str]:
        """The file that shows each detection, by its index, whether this run or an earlier one wrote it."""
        names: dict[int, str] = {}
        for label, shows, crop in self.framing.crops(picture, list(detections)):
            relative = f"{source.relative}_{prefix}{label}.{self._suffix_for(crop, source)}"
            if target := outputs.claim(self.folder / relative, source, mark):
                write_picture([crop], target, self.quality)
            names |= dict.fromkeys(shows, str(self.folder_name / relative))
        return names
