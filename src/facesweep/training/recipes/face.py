"""The recipe of `face`."""

import math
from typing import Any

from facesweep.data.labels import Labels, read_labels
from facesweep.methods.base import FACE_LANDMARKS
from facesweep.scan.window import Window
from facesweep.training.networks.patches import Framing
from facesweep.training.networks.planning import PROPOSER, WIDE_REFINERS
from facesweep.training.networks.trainer import Plan, StagePlan
from facesweep.training.networks.variation import Hardships
from facesweep.training.recipes.data import FaceData
from facesweep.training.recipes.landmarks import portraits, with_landmarks

# Faces from 12 to 24 pixels high fill this window, so at the default sizes the levels are the image's halvings.
_HEIGHT = 12 * math.sqrt(2)
WINDOW = Window(48, 48, 0.78 * _HEIGHT, _HEIGHT, stride=8, scale_step=2, overhang=0.4)
PLAN = Plan(
    WINDOW,
    (
        StagePlan(
            PROPOSER,
            Framing(48, _HEIGHT, shift=0, zoom=0.47, tilt=7, turned_share=0.17, slides=True, object_share=0.55),
            patches=150_000,
            learning_rate=4e-3,
            weight_decay=0.03,
        ),
        StagePlan(
            WIDE_REFINERS[0],
            Framing(40, 19, shift=0.085, zoom=0.12, tilt=7, turned_share=0.19),
            patches=110_000,
        ),
        StagePlan(
            WIDE_REFINERS[1],
            Framing(48, 31, shift=0.06, zoom=0.085, tilt=8, turned_share=0.04, is_aligned=True, object_share=0.55),
            patches=56_000,
        ),
    ),
    weights=(0.2, 0.3, 0.25, 0.25),
    thresholds=((-0.55, -0.22), (-1.1, -0.5), (-1.2, -0.4)),
    rounds=220,
    mine_every=8,
    hardships=Hardships(covered=0.15, upside_down=0.03),
    has_angles=True,
    views=4,
    gate_lenience=0.75,
    cached_bytes=5 << 30,
)


def _labels(data: FaceData) -> Labels:
    wider = with_landmarks(data.wider, data.folder / "wider_train" / "landmarks.csv")
    masked, empty = (
        read_labels(data.folder / name / "labels.csv").photos for name in ("masked_train", "no_faces_train")
    )
    helen = portraits(data.folder / "helen_train" / "landmarks.csv", wider)
    return Labels([*wider, *masked, *helen, *empty, *data.scenes], "face", landmark_names=FACE_LANDMARKS)


def face(data: FaceData) -> dict[str, Any]:
    return {
        "labels": _labels(data),
        "method": PLAN,
        "false_per_image": 0.2,
        "description": "Faces at any pose, with five landmarks: a cascade of three small networks",
    }
