"""A small 3-D U-Net, trained on the same scans for as long as the hybrid takes, and for ten times as long.

It needs PyTorch, which nothing else here does.
"""

import time
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import priorseg as ps
from benchmarks.stand_ins import Pair
from priorseg.image.box import Box
from priorseg.image.labels import main_pieces
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.data import augment
from priorseg.learned.data.preprocessing import Preprocessing

_SPACING_MM, _PATCH, _WIDTHS = 5.0, (48, 48, 32), (8, 16, 32, 64)
_PREPROCESSING = Preprocessing(3, 1, np.eye(4))


def _block(before: int, after: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv3d(before, after, 3, stride, 1), nn.BatchNorm3d(after), nn.ReLU()),
        *(nn.Conv3d(after, after, 3, 1, 1), nn.BatchNorm3d(after), nn.ReLU()),
    )


class UNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(1, _WIDTHS[0]), *(_block(*pair, 2) for pair in pairwise(_WIDTHS))])
        self.grow = nn.ModuleList(nn.ConvTranspose3d(wide, thin, 2, 2) for thin, wide in pairwise(_WIDTHS))
        self.up = nn.ModuleList(_block(width, width) for width in _WIDTHS[:-1])
        self.last = nn.Conv3d(_WIDTHS[0], classes, 1)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        levels = []
        for block in self.down:
            levels.append(values := block(values.contiguous(memory_format=torch.channels_last_3d)))
        for level in reversed(range(len(self.up))):
            values = self.up[level](self.grow[level](values) + levels[level])
        return 3 * self.last(values)  # few steps could not grow the weights to confident odds


def _shrunk(scan: ps.Image) -> tuple[np.ndarray, Lattice, Lattice]:
    seen = _PREPROCESSING.apply([scan])
    lattice = seen.lattice.respaced(_SPACING_MM)
    return seen.on(lattice), lattice, seen.lattice


def _patch(values: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> torch.Tensor:
    """Values over shares, in a turned and stretched block with the hybrid's own changes of appearance."""
    near = shares[random.integers(len(shares))] > 0.5 if random.random() < 0.75 else values[0] > 0.1
    centre = random.choice(np.argwhere(near)) + random.normal(0, 5, 3)
    offsets = np.moveaxis(np.indices(_PATCH), 0, -1) - np.divide(_PATCH, 2)
    places = 2 * (centre + offsets @ augment.linear_map(3, random)) / values.shape[1:] - 1
    grid = torch.tensor(places[None, ..., ::-1].copy(), dtype=torch.float32)
    both = functional.grid_sample(torch.tensor(np.vstack([values, shares]))[None], grid, align_corners=False)[
        0
    ]
    both[:1] = torch.tensor(augment.appearance(both[:1].numpy(), both[1:].numpy(), random))
    return both


def trained(cases: Sequence[Pair], labels: Sequence[int], seconds: float) -> UNet:
    """Adam on cross-entropy plus Dice, with a rate that falls to nothing as the time runs out."""
    torch.manual_seed(0)
    start, random, network, data = time.perf_counter(), np.random.default_rng(0), UNet(len(labels) + 1), []
    for scan, truth in cases:
        values, lattice, native = _shrunk(scan)
        turned = _PREPROCESSING.transform(truth.grid).forward(truth.array, fill=0)
        data.append((values, np.array([resample(turned == label, native, lattice) for label in labels])))
    optimiser = torch.optim.AdamW(network.to(memory_format=torch.channels_last_3d).parameters())
    while (spent := (time.perf_counter() - start) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = 1.5e-2 * min(1, 2 * (1 - spent))
        batch = torch.stack([_patch(*data[number], random) for number in random.integers(len(data), size=2)])
        wanted = torch.cat([1 - batch[:, 1:].sum(1, keepdim=True), batch[:, 1:]], 1).clamp(0, 1)
        odds = network(batch[:, :1])
        chances, over = odds.softmax(1), (0, 2, 3, 4)
        overlap = 2 * (chances * wanted).sum(over) / ((chances + wanted).sum(over) + 1)
        # Rare classes count more, which is what gets a short run off the ground.
        weights = (wanted.mean(over) + 0.01) ** -0.7
        optimiser.zero_grad()
        (functional.cross_entropy(odds, wanted, weights) - overlap[1:].mean()).backward()
        optimiser.step()
    return network.eval()


def predicted(network: UNet, scan: ps.Image, labels: Sequence[int]) -> ps.Image:
    """The largest piece of each structure, on the scan's own grid."""
    values, lattice, native = _shrunk(scan)
    padded = np.pad(values, [(0, 0), *((0, -length % 8) for length in lattice.shape)])
    with torch.no_grad():
        chances = network(torch.tensor(padded)[None]).softmax(1)[0].numpy()[:, *map(slice, lattice.shape)]
    mask = np.zeros(native.shape, np.uint8)
    for label, own in zip(labels, chances[1:], strict=True):
        kept = resample(main_pieces(own > 0.3), lattice, native) > 0
        mask[kept & (resample(own, lattice, native) > 0.5)] = label
    transform = _PREPROCESSING.transform(scan.grid)
    return scan.with_array(transform.inverse([(Box.whole(mask.shape), mask)], mask.dtype))
