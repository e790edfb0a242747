"""The recipes of the classic methods' bundled models."""

from dataclasses import dataclass, replace
from typing import Any

from facesweep.data.labels import Labels
from facesweep.methods.base import Model
from facesweep.scan.window import Window
from facesweep.training.methods.cascade import TreeBooster, ViolaJones
from facesweep.training.methods.eigen import BoostedEigenfaces, FirstEigenface
from facesweep.training.methods.hog import HogSvm
from facesweep.training.methods.stages import Schedule, train_stages
from facesweep.training.recipes.data import CALTECH_BOX, FaceData
from facesweep.training.run import Method, Run
from facesweep.training.sampling.augmentation import Augmentation
from facesweep.training.sampling.selection import most_typical

HAAR_WINDOW = Window(24, 24, 17.2, 22, stride=2, scale_step=2**0.2, overhang=0.15)
HAAR_SCHEDULE = Schedule(
    1150, (0.97, 0.97, 0.97, 0.975, 0.975, 0.98, 0.985), largest_stage=160, objects=150_000, negatives=80_000
)
RANKER_SCHEDULE = Schedule(48, (1.0,), stage_false_rate=1e-9, objects=20_000, negatives=20_000)
EIGENBOOST_SCHEDULE = Schedule(800, (0.97, 0.97, 0.97, 0.975), largest_stage=256, objects=100_000, negatives=80_000)


@dataclass(frozen=True)
class OnTypicalFaces:
    """Trains a method on the crops, and on the share of the photos' faces that are most like them.

    The others are so turned, blurred or covered that a weak method would spend itself on them and learn little.
    """

    method: Method
    share: float

    def fit(self, run: Run) -> Model:
        scenes = [photo for photo in run.sampler.photos if len(photo.boxes) and not photo.is_crop]
        others = [photo for photo in run.sampler.photos if photo.is_crop or not len(photo.boxes)]
        sampler = replace(run.sampler, photos=others)
        for number, share in enumerate((0.3, self.share)):
            ranking = replace(run, sampler=sampler, folder=run.folder / f"ranker-{number}")
            ranker = train_stages(TreeBooster(HAAR_WINDOW, samples=20_000), RANKER_SCHEDULE, ranking).lenient()
            sampler = replace(sampler, photos=most_typical(scenes, ranker, share, sampler) + others)
        return self.method.fit(replace(run, sampler=sampler))


def _wider_and_caltech(data: FaceData) -> Labels:
    return Labels([*data.wider, *data.crops("caltech_36", CALTECH_BOX), *data.scenes], "face")


def viola_jones(data: FaceData, with_triangles: bool = False) -> dict[str, Any]:
    cascade = ViolaJones(with_triangles=with_triangles, window=HAAR_WINDOW, schedule=HAAR_SCHEDULE)
    return {
        "labels": _wider_and_caltech(data),
        "method": OnTypicalFaces(cascade, 0.42),
        "description": f"Frontal faces: a cascade of Haar {'and triangle ' * with_triangles}features",
    }


def viola_jones_triangles(data: FaceData) -> dict[str, Any]:
    return viola_jones(data, with_triangles=True)


def hog(data: FaceData) -> dict[str, Any]:
    window = Window(50, 54, 25.6, 32, stride=4, scale_step=2**0.2, overhang=0.15)
    return {
        "labels": _wider_and_caltech(data),
        "method": OnTypicalFaces(HogSvm(templates=8, rounds=7, penalty=0.004, window=window), 0.6),
        "augmentation": Augmentation(tilt=9),
        "description": "Frontal and half-turned faces: HOG with linear SVMs",
    }


def eigenface(data: FaceData) -> dict[str, Any]:
    window = Window(20, 24, 21, 27.5, stride=2, scale_step=2**0.125, overhang=0.1)
    return {
        "labels": Labels([*data.crops("caltech_36", (7.5, 6.25, 28.5, 33.75)), *data.scenes], "face"),
        "method": FirstEigenface(window=window),
        "description": "Frontal faces, for teaching: the first eigenface as a template",
    }


def eigenboost(data: FaceData) -> dict[str, Any]:
    # The window is the inner face, from the brows to the mouth, as CBCL's crops show it.
    window = Window(19, 19, 19, 25, stride=2, scale_step=2**0.2, overhang=0.1)
    cbcl = data.crops("cbcl_19/train/face", (0, -3, 19, 22))
    return {
        "labels": Labels([*data.crops("caltech_36", (7.5, 6.75, 28.5, 34.25)), *cbcl, *data.scenes], "face"),
        "method": BoostedEigenfaces(window=window, schedule=EIGENBOOST_SCHEDULE),
        "scale_step": 2**0.25,  # sixty eigenfaces are slow, and this costs little accuracy
        "augmentation": Augmentation(tilt=3, blurred_share=0.1),
        "description": "Frontal faces, for teaching: boosted eigenface weights",
    }
