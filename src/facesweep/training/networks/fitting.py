"""Training a verifying network in PyTorch, and turning it into the 8-bit form that our kernels run."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facesweep.extras import require_extra
from facesweep.io.writing import Output
from facesweep.methods.network import HIGHEST, INPUT_DEVIATION, INPUT_MEAN, OUTPUTS, Layer, Network
from facesweep.simd.target import FEATURES
from facesweep.threads import spans
from facesweep.training.networks.crops import Crops, CropSource, Finder

require_extra("networks")

import torch  # noqa: E402
from torch import nn  # noqa: E402

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    layers: Sequence[tuple[int, int, int]]
    """Each one's kernel size, stride and channels."""
    rounds: int
    objects: int
    background: int
    """Fresh crops in each round."""
    mine_every: int
    batch: int = 384
    learning_rate: float = 3e-3
    weight_decay: float = 0.08


class _Convolution(nn.Module):
    """Its weights are a matrix, as the Muon optimiser needs them."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int) -> None:
        super().__init__()
        self.shape, self.stride = (outputs, size, size, inputs), stride
        self.weight = nn.Parameter(torch.randn(outputs, size * size * inputs) / (size * inputs**0.5))

    def forward(self, activations: Any) -> Any:
        return nn.functional.conv2d(activations, self.weight.view(self.shape).permute(0, 3, 1, 2), None, self.stride)


def _build(plan: Plan) -> Any:
    modules, inputs = [], 4
    for size, stride, outputs in plan.layers:
        modules += [_Convolution(inputs, outputs, size, stride), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        inputs = outputs
    return nn.Sequential(*modules, nn.Flatten(), nn.Linear(inputs, OUTPUTS))


def _optimisers(module: Any, plan: Plan) -> list[Any]:
    kernels = [part.weight for part in module if isinstance(part, _Convolution)]
    others = [p for part in module if not isinstance(part, _Convolution) for p in part.parameters()]
    return [
        torch.optim.Muon(kernels, weight_decay=plan.weight_decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.01, fused=True),
    ]


def _as_input(pixels: np.ndarray) -> Any:
    values = torch.from_numpy((pixels & 0xFFFFFF | INPUT_MEAN << 24)[..., None].view(np.int8) - np.int8(INPUT_MEAN))
    return values.permute(0, 3, 1, 2)


def _loss(outputs: Any, answers: Any) -> Any:
    labels = answers[:, 0]
    wrongness = nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], labels.nan_to_num(), reduction="none")
    misplacement = nn.functional.smooth_l1_loss(outputs[:, 1:], answers[:, 1:], reduction="none", beta=0.05)
    return (wrongness * labels.isfinite() + (labels != 0) * (misplacement @ torch.tensor([2, 2, 1, 1, 0.4]))).mean()


def quantised(module: Any, source: CropSource, examples: np.ndarray) -> Network:
    """Fold each normalisation into its convolution, and scale every channel to the range that the examples use."""
    module.eval()
    layers = []
    # What one integer step of each input channel is worth, and the integer that stands for zero.
    steps, zero = np.array([1, 1, 1, 0]) / INPUT_DEVIATION, INPUT_MEAN
    with torch.no_grad():
        activations = _as_input(examples).float() / INPUT_DEVIATION
        for first in range(0, len(module) - 2, 3):
            convolution, normalisation = module[first], module[first + 1]
            activations = module[first : first + 3](activations)
            peaks = np.quantile(activations.amax((2, 3)).numpy(), 0.998, axis=0)
            output_steps = np.maximum(peaks, 0.05 * peaks.max()) / HIGHEST
            gains = (normalisation.weight / (normalisation.running_var + normalisation.eps).sqrt()).numpy()
            biases = normalisation.bias.numpy() - gains * normalisation.running_mean.numpy()
            weights = (
                convolution.weight.numpy().reshape(convolution.shape).transpose(1, 2, 3, 0) * gains * steps[:, None]
            )
            scales = np.maximum(np.abs(weights).max((0, 1, 2)), 1e-12) / 127
            integers = np.rint(weights / scales)
            biases = biases - zero * integers.sum((0, 1, 2)) * scales
            arrays = (scales / output_steps).astype(np.float32), (biases / output_steps).astype(np.float32)
            layers.append(Layer(integers.astype(np.int8, order="C"), *arrays, convolution.stride))
            steps, zero = output_steps, 0
        head = (module[-1].weight.numpy().T * steps[:, None]).astype(np.float32, order="C")
        return Network(source.side, source.context, tuple(layers), head, module[-1].bias.numpy().copy())


def _learn(
    module: Any, optimisers: list[Any], crops: Crops, plan: Plan, number: int, random: np.random.Generator
) -> float:
    """One round, with the learning rate's share of a warm-up and a long fall. Returns the mean loss."""
    module.train()
    order = random.permutation(len(crops.pixels))
    batches = spans(len(order) - len(order) % plan.batch, plan.batch)
    precision = torch.bfloat16 if "avx512bf16" in FEATURES else torch.float32
    total = 0.0
    for step, batch in enumerate(batches):
        progress = (number + step / len(batches)) / plan.rounds
        rate = plan.learning_rate * min(progress / 0.005 + 0.01, 1.002 - progress)
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16):
            features = module[:-1](_as_input(crops.pixels[order[batch]]).to(precision) / INPUT_DEVIATION)
        loss = _loss(module[-1](features.float()), torch.from_numpy(crops.answers[order[batch]]))
        module.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        total += loss.item()
    return total / len(batches)


def train_network(
    plan: Plan, source: CropSource, finder: Callable[[Network | None], Finder], checkpoint: Path, seed: int = 0
) -> Network:
    """Learn from fresh crops, round by round, going on from the checkpoint if there is one.

    `finder` gives the way to mine background for the network as it stands, which at first is None.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(source.sampler.threads)
    module = _build(plan)
    optimisers = _optimisers(module, plan)
    network, done = None, 0
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        module.load_state_dict(state["module"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        network, done = quantised(module, source, state["examples"].numpy()), state["done"]
    for number in range(done, plan.rounds):
        random = np.random.default_rng([seed, number])
        if number == done or number % plan.mine_every == 1:
            log.info(f"Mined {source.mine(finder(network), random)} false positives")
        crops = source.draw(plan.objects, plan.background, random)
        loss = _learn(module, optimisers, crops, plan, number, random)
        examples = random.choice(crops.pixels, 1024)
        network = quantised(module, source, examples)
        state = {"module": module.state_dict(), "optimisers": [o.state_dict() for o in optimisers], "done": number + 1}
        with Output(checkpoint, overwrite=True).draft() as draft:
            torch.save(state | {"examples": torch.from_numpy(examples)}, draft)
        log.info(f"Round {number + 1} of {plan.rounds}: loss {loss:.4f}")
    assert network is not None
    return network
