"""The recipe of `face`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from facesweep.formats.labels import Labels
from facesweep.methods.ferns import Ferns
from facesweep.methods.network import Network
from facesweep.methods.verified import Verified
from facesweep.pyramid import Window
from facesweep.training.augmentation import Augmentation
from facesweep.training.crops import CropSource
from facesweep.training.ferns import FernBooster
from facesweep.training.networks import Plan, train_network
from facesweep.training.photos import PixelCache
from facesweep.training.recipes.data import FaceData
from facesweep.training.run import Run
from facesweep.training.stages import Schedule, train_stages
from facesweep.training.verified import mistake_finder, with_true_angles

WINDOW = Window(30, 30, 16, 20, scale_step=2 ** (1 / 3))
AUGMENTATION = Augmentation(tilt=11, blurred_share=0.1)
FERNS = Schedule(size=256, stage_recalls=(0.93, 0.93, 0.935, 0.945, 0.955, 0.975), objects=300_000, mistakes=200_000)
SCREEN = Plan(
    [(4, 2, 32), (3, 2, 32), (3, 1, 64), (3, 1, 96)], 16, 250_000, 450_000, mine_every=5, batch=768, weight_decay=0.03
)
JUDGE = Plan(
    [(4, 2, 32), (3, 2, 64), (3, 1, 64), (3, 1, 96), (3, 1, 128), (3, 1, 128)], 38, 160_000, 200_000, mine_every=4
)


def _network(name: str, ferns: Ferns, run: Run) -> Network:
    plan, side, context, jitter = {"screen": (SCREEN, 24, 1.5, 0.11), "judge": (JUDGE, 40, 2.0, 0.07)}[name]
    source = CropSource(run.sampler, WINDOW, side, context, jitter)
    return train_network(plan, source, partial(mistake_finder, ferns, name == "judge"), run.folder / f"{name}.pt")


@dataclass(frozen=True)
class FernsAndNetworks:
    def fit(self, run: Run) -> Verified:
        ferns = train_stages(FernBooster(WINDOW), FERNS, run)
        in_colour = replace(run, sampler=replace(run.sampler, pixels=PixelCache(colour=True, budget=4 << 30)))
        screen, judge = (_network(name, ferns, in_colour) for name in ("screen", "judge"))
        judge = with_true_angles(judge, WINDOW, in_colour.sampler)
        return Verified(
            window=WINDOW,
            ferns=ferns,
            screen=screen,
            judge=judge,
            proposal_floor=2.1,
            screen_floor=-1.6,
            judge_floor=-1.5,
        )


def face(data: FaceData) -> dict[str, Any]:
    return {
        "labels": Labels([*data.wider, *data.scenes], "face"),
        "method": FernsAndNetworks(),
        "augmentation": AUGMENTATION,
        "description": "Faces in any pose: boosted ferns, then two small networks",
    }
