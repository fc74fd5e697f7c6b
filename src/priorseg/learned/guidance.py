"""Boxes and clicks that tell a model where to look."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorseg.image.lattice import Lattice


class Guidance(NamedTuple):
    """The numbers of the structures that are wanted, and blocks and points in the lattice's millimetres."""

    wanted: Sequence[int]
    blocks: Sequence[np.ndarray] = ()
    points: Sequence[np.ndarray] = ()

    @property
    def prompts(self) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """The centre of each, with its half widths if it is a block."""
        blocks = [((low + high) / 2, (high - low) / 2) for low, high in self.blocks]
        return [*blocks, *((point, None) for point in self.points)]

    def apply(self, probabilities: np.ndarray, lattice: Lattice, radii_mm: Sequence[float]) -> np.ndarray:
        """Probabilities in which each prompt has drawn to itself the structure that suits it best.

        Other structures are found as usual, and those that are not wanted are not looked for.
        """
        if self.blocks:  # a structure that fits in a box is looked for only there
            inside = np.logical_or.reduce([_inside(lattice, *block) for block in self.blocks])
            widest = max((high - low).prod() ** (1 / len(low)) for low, high in self.blocks)
            masks = [inside if 2 * radius < widest else True for radius in radii_mm]
            probabilities = np.array(list(map(np.multiply, probabilities, masks)))
        guided = np.zeros_like(probabilities)
        guided[list(self.wanted)] = probabilities[list(self.wanted)]
        taken: set[int] = set()
        for centre, halves in self.prompts:
            options = {n: _match(probabilities[n], lattice, centre, halves, radii_mm[n]) for n in self.wanted}
            number = max(options, key=lambda number: options[number][0])
            guided[number] = np.maximum(options[number][1], guided[number] * (number in taken))
            taken.add(number)
        return guided


def _inside(lattice: Lattice, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    inside = np.zeros(lattice.shape, bool)
    inside[lattice.box_over(low, high).slices] = True
    return inside


def _match(
    probability: np.ndarray, lattice: Lattice, centre: np.ndarray, halves: np.ndarray | None, radius_mm: float
) -> tuple[float, np.ndarray]:
    """How well a structure suits a prompt, and its probability map if it is the one meant."""
    reach = np.full(len(centre), radius_mm) if halves is None else halves
    axes = zip(lattice.lines(), centre, reach, strict=True)
    squares = sum(((line - middle) / half) ** 2 for line, middle, half in axes)
    ball = squares <= max(0.7, np.min(squares))
    if halves is None:
        near = probability * np.exp(-((squares / 6) ** 2))
        score = np.average(probability, weights=np.exp(-8 * (squares - np.min(squares))))
    else:
        near = probability * _inside(lattice, centre - halves, centre + halves)
        size_ratio = halves.prod() ** (1 / len(halves)) / (1.4 * radius_mm)
        score = (probability[ball].mean() + 1e-3) * np.exp(-4 * np.log(size_ratio) ** 2)
    # The less the locator saw there, the more the prompt itself stands in.
    weight = 1 - min(2 * float(near.max()), 1)
    return float(score), np.asarray(np.maximum(near, 0.9 * weight * ball), np.float32)
