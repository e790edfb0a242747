from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_same_arrays, small_plan, write_scenes
from numpy.lib.stride_tricks import sliding_window_view

import facesweep
from facesweep.imaging.warp import OUTSIDE
from facesweep.learning.convnet import CEILING, ConvNet
from facesweep.methods.base import FACE_LANDMARKS
from facesweep.simd import FLOATS_PER_WORD, padded_copy
from facesweep.training.naming import mirror_order
from facesweep.training.networks import planning, trainer
from facesweep.training.networks.variation import Hardships, draw_variations, varied

SHAPES = [(4, 2, 16), (3, 2, 32), (3, 1, 48)]


def plain_forward(state, images, padding):
    values = images / 20 - 3.0
    for number, (size, stride, _) in enumerate(SHAPES):
        values = np.pad(values, [(0, 0), *[(padding * (number > 0),) * 2] * 2, (0, 0)])
        fields = sliding_window_view(values, (size, size), (1, 2))[:, ::stride, ::stride]
        sums = np.moveaxis(fields, 3, -1).reshape(*fields.shape[:3], -1) @ state[f"weights{number}"]
        shift, scale = state[f"normalisation{number}"]
        values = ((sums - sums.mean((0, 1, 2))) / np.sqrt(sums.var((0, 1, 2)) + 1e-5) * scale + shift).clip(0, CEILING)
    return (values.reshape(-1, values.shape[-1]) @ state["head"][:-1] + state["head"][-1])[:, :6]


@pytest.mark.parametrize("padding", [0, 1])
def test_backpropagation_against_finite_differences(random, padding):
    network, images = (
        ConvNet(SHAPES, 6, (14, 24, 4), padding, random),
        random.integers(0, 128, (14, 24, 24, 4), np.uint8),
    )
    network.state["head"][:] = random.normal(0, 0.2, network.state["head"].shape)
    state, outputs = (
        {name: array.astype(float) for name, array in network.state.items()},
        network.forward(images, 0.05, -3),
    )
    tolerance = 0.02 if FLOATS_PER_WORD == 2 else 0.002  # bfloat16 has eight bits
    assert np.abs(outputs - plain_forward(state, images, padding)).max() < 3 * tolerance
    weights = random.normal(size=outputs.shape)
    gradients = network.backward(weights)
    assert len(gradients) == 2 * len(SHAPES) + 1
    for name, gradient in gradients.items():
        length = np.linalg.norm(gradient)
        for direction in (gradient / length, random.normal(size=gradient.shape) / gradient.size**0.5):
            moved = (
                plain_forward(state | {name: state[name] + step * direction}, images, padding) for step in (1e-6, -1e-6)
            )
            slope = (weights * np.subtract(*moved)).sum() / 2e-6
            assert abs(slope - (gradient * direction).sum()) < 2 * tolerance * length, name


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("train"), 25)


@pytest.mark.slow
def test_resuming_and_threads_change_nothing(scenes, tmp_path, monkeypatch):
    plan_for = planning.plan_for
    monkeypatch.setattr(planning, "plan_for", lambda run: replace(small_plan(plan_for(run), 3, 300), most_photos=9))
    options, save = {"rounds": 3, "output": tmp_path / "resumed.npz"}, trainer._Trainer._save

    def save_and_stop(self):
        save(self)
        if self.done == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer._Trainer, "_save", save_and_stop)
        facesweep.train(scenes, threads=1, **options)
    facesweep.train(scenes, threads=1, resume=True, **options)
    facesweep.train(scenes, threads=3, **options | {"output": tmp_path / "whole.npz"})
    assert_same_arrays(tmp_path / "resumed.npz", tmp_path / "whole.npz")


def test_mirrors_swap_left_and_right():
    assert mirror_order(FACE_LANDMARKS) == (1, 0, 2, 4, 3) and mirror_order(["Top Left", "Top Right"]) == (1, 0)
    assert mirror_order(["tip", "left"]) is mirror_order(["0", "1"]) is None


def test_background_is_framed_and_other_patches_show_beyond_the_frame(random):
    patches, is_object = padded_copy(random.integers(1 << 24, size=(60, 16, 16), dtype=np.uint32)), np.arange(60) < 30
    boxes, hardships = np.full((60, 2), 8.0), Hardships(cut_off=0, close_up=0, framed_background=1)
    rows = draw_variations(boxes, boxes, is_object, 16, hardships, random)
    framed = varied(patches, rows, np.arange(60))
    assert np.array_equal((framed >= OUTSIDE).any((1, 2)), ~is_object)
    rows["is_surrounded"] = True
    expected = np.where(framed >= OUTSIDE, patches[rows["cover_source"]], framed)
    assert np.array_equal(varied(patches, rows, np.arange(60)), expected)
