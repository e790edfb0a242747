"""The public data sets that the bundled models learn from, in the folder that docs/data.md describes."""

import tarfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from facesweep.data.labels import Labels, read_labels
from facesweep.data.photo import Photo
from facesweep.io.folders import find_images
from facesweep.training.sampling.photos import set_aside

# Where a box from the hairline to the chin lies in each set's crops.
CALTECH_BOX = (7.5, 5.5, 28.5, 33.0)


@dataclass(frozen=True)
class FaceData:
    folder: Path
    work: Path
    """For unpacked archives and checkpoints."""

    @cached_property
    def _wider(self) -> tuple[list[Photo], list[Photo]]:
        return set_aside(read_labels(self.folder / "wider_train" / "labels.csv").photos, 0.1)

    @property
    def wider(self) -> list[Photo]:
        """Nine tenths of the WIDER FACE training photos."""
        return self._wider[0]

    @property
    def held_out(self) -> Labels:
        """The other tenth, on which every bundled model is calibrated."""
        return Labels(self._wider[1], "face")

    @cached_property
    def scenes(self) -> list[Photo]:
        return [Photo(path) for path in find_images(self.folder / "non_face_scenes")]

    def unpacked(self, name: str) -> list[Path]:
        """The images in a folder of an archive, such as "cbcl_19/train/face"."""
        root = name.partition("/")[0]
        if not (self.work / f"{root}.unpacked").exists():
            with tarfile.open(self.folder / f"{root}.tar.xz") as archive:
                archive.extractall(self.work)
            (self.work / f"{root}.unpacked").touch()
        return list(find_images(self.work / name))

    def crops(self, name: str, box: tuple[float, float, float, float]) -> list[Photo]:
        return [Photo(path, np.array([box], float), is_crop=True) for path in self.unpacked(name)]
