"""Train a promptable network on generated scenes, and write it as ONNX.

    python -m training.promptable 2 WORK_DIR

Run it again to resume from the checkpoint in WORK_DIR. It uses a GPU if there is one.
"""

import argparse
import io
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch.nn import functional

from priorseg.networks.encoding import CHANNELS, encode
from priorseg.networks.promptable import weights_path
from priorseg.parallel import map_threads
from training.chance import Chance
from training.scenes import Scene, scene
from training.unet import Convolution, UNet
from training.user import Example, first_prompt, next_prompt


class Recipe(NamedTuple):
    """Small windows teach most things at a third of the cost, so the large ones come last."""

    steps: int
    batch: int
    sides: tuple[int, int]
    small_share: float = 0.75  # of the steps
    decay_share: float = 0.6  # of the steps, over which the rate falls to zero


RECIPES = {2: Recipe(18_000, 24, (64, 96)), 3: Recipe(38_000, 8, (32, 48))}
_RATE, _WEIGHT_DECAY, _WARM_UP_STEPS = 3e-3, 0.05, 100
_GOING_ON = 0.58  # the chance that the user adds a mark
_FRESH = 0.5  # the chance that a first prompt is on a new scene
_SCENES_KEPT, _EXAMPLES_KEPT = 200, 150
_STEPS_A_CHECKPOINT = 500


class Examples:
    """A stream of first prompts, mixed with further marks on the network's own results."""

    def __init__(self, ndim: int, side: int, *seed: int) -> None:
        self.ndim, self.side, self._chance = ndim, side, Chance(*seed)
        self._scenes: list[Scene] = []
        self._answered: list[tuple[Example, np.ndarray]] = []

    def batch(self, size: int) -> tuple[list[Example], np.ndarray]:
        """Examples, and their encoded windows with the channels last."""
        chance, sources = self._chance, []
        for _ in range(size):
            if len(self._answered) > _EXAMPLES_KEPT:
                source = self._answered.pop(chance.integers(len(self._answered)))
            elif len(self._scenes) < _SCENES_KEPT or chance.happens(_FRESH):
                source = None
            else:
                source = self._scenes.pop(chance.integers(len(self._scenes)))
            sources.append((Chance(chance.integers(2**62)), source))
        scenes, examples, windows = zip(*map_threads(lambda each: self._example(*each), sources), strict=True)
        self._scenes = [*self._scenes, *(each for each in scenes if each is not None)][-2 * _SCENES_KEPT :]
        return list(examples), np.array(windows, order="C")

    def answer(self, examples: list[Example], logits: np.ndarray) -> None:
        self._answered += [
            pair for pair in zip(examples, logits, strict=True) if self._chance.happens(_GOING_ON)
        ]

    def _example(
        self, chance: Chance, source: Scene | tuple[Example, np.ndarray] | None
    ) -> tuple[Scene | None, Example, np.ndarray]:
        fresh = scene(chance, self.ndim, self.side) if source is None else None
        source = fresh or source
        example = first_prompt(chance, source) if isinstance(source, Scene) else next_prompt(chance, *source)
        return fresh, example, np.moveaxis(encode(example.view), 0, -1)


def losses(network: UNet, windows: torch.Tensor, truth: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The loss, the mean Dice and the logits of a batch."""
    with torch.autocast(windows.device.type, torch.bfloat16):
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


def train(ndim: int, recipe: Recipe, checkpoint: Path, seed: int) -> UNet:
    torch.manual_seed(seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = UNet(ndim).to(device)
    matrices = [module.weight for module in network.modules() if isinstance(module, Convolution)]
    others = [each for each in network.parameters() if all(each is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, _RATE, _WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, _RATE, weight_decay=0, fused=True),
    ]
    parts, first = [network, *optimisers], 0
    if checkpoint.exists():
        first, states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    stream, scores, started = None, [], time.process_time()
    for step in range(first, recipe.steps):
        side = recipe.sides[step >= recipe.small_share * recipe.steps]
        if stream is None or stream.side != side:
            stream = Examples(ndim, side, seed, step)
        examples, windows = stream.batch(recipe.batch)
        truth = torch.from_numpy(np.stack([each.truth for each in examples])).to(device)
        loss, dice, logits = losses(network, torch.from_numpy(windows).to(device).movedim(-1, 1), truth)
        stream.answer(examples, logits.cpu().numpy())
        loss.backward()
        rate = _RATE * min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / recipe.steps) / recipe.decay_share)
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


def export(network: UNet, ndim: int, path: Path) -> None:
    """Write the network for windows of any size, with its weights as 16-bit floats."""
    buffer, sides = io.BytesIO(), {2 + axis: f"side{axis}" for axis in range(ndim)}
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, CHANNELS, *[32] * ndim),),
        buffer,
        dynamo=False,
        opset_version=17,
        input_names=["windows"],
        output_names=["logits", "dice"],
        dynamic_axes={"windows": {0: "batch", **sides}},
    )
    model = onnx.load_from_string(buffer.getvalue())
    for tensor in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.ndim > 1:
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ndim", type=int, choices=(2, 3))
    parser.add_argument("work", type=Path, help="the folder for the checkpoint")
    parser.add_argument("--output", type=Path, help="the package's own file by default")
    parser.add_argument("--steps", type=int, help="as for the shipped weights by default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    ndim, recipe = arguments.ndim, RECIPES[arguments.ndim]
    recipe = recipe._replace(steps=arguments.steps or recipe.steps)
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)
    network = train(ndim, recipe, arguments.work / f"promptable{ndim}d.pt", arguments.seed)
    export(network, ndim, arguments.output or weights_path(ndim))


if __name__ == "__main__":
    main()
