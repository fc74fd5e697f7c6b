"""Boxes and clicks that tell a model where to look."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorseg.image.lattice import Lattice, ellipse
from priorseg.learned.data.transform import Transform
from priorseg.prompts import Prompt


class Guidance(NamedTuple):
    """The numbers of the structures that are wanted, and the user's boxes and clicks on the scan."""

    wanted: Sequence[int]
    prompt: Prompt

    def places(self, transform: Transform) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """In the lattice's millimetres, the centre of each box with its half widths, and then each click."""
        boxes = [((low + high) / 2, (high - low) / 2) for low, high in self._blocks(transform)]
        return [*boxes, *((point, None) for point in transform.to_mm(self.prompt.inside))]

    def _blocks(self, transform: Transform) -> list[np.ndarray]:
        return [np.sort(transform.to_mm(np.subtract(box, 0.5)), axis=0) for box in self.prompt.boxes]

    def apply(
        self, probabilities: np.ndarray, lattice: Lattice, transform: Transform, radii_mm: Sequence[float]
    ) -> np.ndarray:
        """Probabilities in which each prompt has drawn to itself the structure that suits it best.

        Other structures are found as usual, and those that are not wanted are not looked for.
        """
        blocks = self._blocks(transform)
        if blocks:  # a structure that fits in a box is looked for only there
            inside = np.logical_or.reduce([_inside(lattice, *block) for block in blocks])
            widest = max((high - low).prod() ** (1 / len(low)) for low, high in blocks)
            masks = [inside if 2 * radius < widest else True for radius in radii_mm]
            probabilities = np.array(list(map(np.multiply, probabilities, masks)))
        guided = np.zeros_like(probabilities)
        guided[list(self.wanted)] = probabilities[list(self.wanted)]
        taken: set[int] = set()
        for centre, halves in self.places(transform):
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
    squares = lattice.squared_radii(centre, reach)
    ball = ellipse(squares, 0.7)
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
