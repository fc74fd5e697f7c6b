"""Train a promptable network on generated scenes, and write it as ONNX.

    python -m training.promptable promptable2d WORK_DIR

Run it again to resume from the checkpoint in WORK_DIR. It uses a GPU if there is one.
A boxed network starts from the package's promptable one, so train that first.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from priorseg.networks.promptable import SIDES, Network
from training.examples import Examples
from training.muon import Muon
from training.unet import Convolution, UNet
from training.weights import export, restore


class Recipe(NamedTuple):
    """Small windows teach most things for much less, so the full ones come last."""

    steps: int
    batch: int
    rate: float
    decay_share: float  # of the steps, over which the rate falls to zero
    small_share: float  # of the steps
    small_side: int


RECIPES = {
    Network(2, boxed=False): Recipe(18_000, 24, 3e-3, 0.6, 0.75, 64),
    Network(3, boxed=False): Recipe(38_000, 8, 3e-3, 0.6, 0.75, 32),
    Network(2, boxed=True): Recipe(4_000, 16, 1.2e-3, 1.0, 0.5, 64),
    Network(3, boxed=True): Recipe(10_500, 8, 1.2e-3, 1.0, 0.6, 32),
}
_WEIGHT_DECAY, _WARM_UP_STEPS = 0.05, 100
_STEPS_A_CHECKPOINT = 500


def losses(network: UNet, windows: torch.Tensor, truth: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The loss, the mean Dice and the logits of a batch."""
    is_native = windows.is_cuda or torch.cpu.get_capabilities().get("avx512_bf16", False)
    with torch.autocast(windows.device.type, torch.bfloat16, enabled=is_native):
        logits, expected = network(windows)
    axes = tuple(range(1, truth.ndim))

    def dice(inside: torch.Tensor) -> torch.Tensor:
        return (2 * (inside * truth).sum(axes) + 1) / ((inside + truth).sum(axes) + 1)

    reached = dice((logits > 0).float())
    # A small target counts as much as a large one, and a wrong voxel under a mark counts most.
    weight = (1 + 2 * windows[:, 3].abs()) / (truth.mean(axes, keepdim=True) + 0.06).sqrt()
    loss = (
        functional.binary_cross_entropy_with_logits(logits, truth, weight)
        + (1 - dice(logits.sigmoid())).mean()
        + 0.2 * functional.binary_cross_entropy_with_logits(expected, reached)
    )
    return loss, reached.mean(), logits.detach()


def train(kind: Network, recipe: Recipe, checkpoint: Path, seed: int) -> UNet:
    torch.manual_seed(seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = UNet(kind.ndim)
    if kind.boxed:
        restore(network, kind._replace(boxed=False).path)
    network.to(device)
    matrices = [module.weight for module in network.modules() if isinstance(module, Convolution)]
    others = [each for each in network.parameters() if all(each is not matrix for matrix in matrices)]
    optimisers = [
        Muon(matrices, recipe.rate, _WEIGHT_DECAY),
        torch.optim.AdamW(others, recipe.rate, weight_decay=0, fused=True),
    ]
    parts, first = [network, *optimisers], 0
    if checkpoint.exists():
        first, states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    stream, scores, started = None, [], time.process_time()
    for step in range(first, recipe.steps):
        side = recipe.small_side if step < recipe.small_share * recipe.steps else SIDES[kind]
        if stream is None or stream.side != side:
            stream = Examples(kind.ndim, side, kind.boxed, seed, step)
        examples, windows = stream.batch(recipe.batch)
        truth = torch.from_numpy(np.stack([each.truth for each in examples])).to(device)
        loss, dice, logits = losses(network, torch.from_numpy(windows).to(device).movedim(-1, 1), truth)
        stream.answer(examples, logits.cpu().numpy())
        loss.backward()
        rate = recipe.rate * min(
            (step + 1) / _WARM_UP_STEPS, 1, (1 - step / recipe.steps) / recipe.decay_share
        )
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        scores.append(float(dice))
        if (step + 1) % _STEPS_A_CHECKPOINT == 0 or step + 1 == recipe.steps:
            torch.save((step + 1, [part.state_dict() for part in parts]), checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            print(
                f"step {step + 1}: Dice {np.mean(scores):.4f}, {time.process_time() - started:.0f} s",
                flush=True,
            )
            scores.clear()
    return network.cpu()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    kinds = {kind.name: kind for kind in RECIPES}
    parser.add_argument("network", choices=kinds)
    parser.add_argument("work", type=Path, help="the folder for the checkpoint")
    parser.add_argument("--output", type=Path, help="the package's own file by default")
    parser.add_argument("--steps", type=int, help="as for the shipped weights by default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    kind = kinds[arguments.network]
    recipe = RECIPES[kind]._replace(steps=arguments.steps or RECIPES[kind].steps)
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)
    network = train(kind, recipe, arguments.work / f"{kind.name}.pt", arguments.seed)
    export(network, kind.ndim, arguments.output or kind.path)


if __name__ == "__main__":
    main()
