"""The recipe of `face`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from facesweep.data.labels import Labels
from facesweep.methods.ferns import Ferns
from facesweep.methods.network import Network
from facesweep.methods.verified import Verified
from facesweep.scan.window import Window
from facesweep.training.methods.ferns import FernBooster
from facesweep.training.methods.stages import Schedule, train_stages
from facesweep.training.networks.crops import CropSource
from facesweep.training.networks.fitting import Plan, train_network
from facesweep.training.networks.verified import hard_negative_miner, with_true_angles
from facesweep.training.recipes.data import FaceData
from facesweep.training.run import Run
from facesweep.training.sampling.augmentation import Augmentation
from facesweep.training.sampling.photos import PixelCache

WINDOW = Window(30, 30, 16, 20, scale_step=2 ** (1 / 3))
AUGMENTATION = Augmentation(tilt=11, blurred_share=0.1)
FERNS = Schedule(size=256, stage_recalls=(0.93, 0.93, 0.935, 0.945, 0.955, 0.975), objects=300_000, negatives=200_000)
SMALL_NETWORK = Plan(
    [(4, 2, 32), (3, 2, 32), (3, 1, 64), (3, 1, 96)], 16, 250_000, 450_000, mine_every=5, batch=768, weight_decay=0.03
)
LARGE_NETWORK = Plan(
    [(4, 2, 32), (3, 2, 64), (3, 1, 64), (3, 1, 96), (3, 1, 128), (3, 1, 128)], 38, 160_000, 200_000, mine_every=4
)


def _network(name: str, ferns: Ferns, run: Run) -> Network:
    plan, side, context, jitter = {
        "small_network": (SMALL_NETWORK, 24, 1.5, 0.11),
        "large_network": (LARGE_NETWORK, 40, 2.0, 0.07),
    }[name]
    source = CropSource(run.sampler, WINDOW, side, context, jitter)
    return train_network(
        plan, source, partial(hard_negative_miner, ferns, name == "large_network"), run.folder / f"{name}.pt"
    )


@dataclass(frozen=True)
class FernsAndNetworks:
    def fit(self, run: Run) -> Verified:
        ferns = train_stages(FernBooster(WINDOW), FERNS, run)
        in_colour = replace(run, sampler=replace(run.sampler, pixels=PixelCache(colour=True, budget=4 << 30)))
        small_network, large_network = (_network(name, ferns, in_colour) for name in ("small_network", "large_network"))
        large_network = with_true_angles(large_network, WINDOW, in_colour.sampler)
        return Verified(
            window=WINDOW,
            ferns=ferns,
            small_network=small_network,
            large_network=large_network,
            proposal_threshold=2.1,
            small_threshold=-1.6,
            large_threshold=-1.5,
        )


def face(data: FaceData) -> dict[str, Any]:
    return {
        "labels": Labels([*data.wider, *data.scenes], "face"),
        "method": FernsAndNetworks(),
        "augmentation": AUGMENTATION,
        "description": "Faces in any pose: boosted ferns, then two small networks",
    }
