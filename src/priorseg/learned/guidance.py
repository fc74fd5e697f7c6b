"""Boxes and clicks that tell a model where to look."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorseg.image.lattice import Lattice


@dataclass(frozen=True)
class Steering:
    """Blocks and points in the scan's millimetres, and the numbers of the structures that are wanted."""

    blocks: Sequence[tuple[np.ndarray, np.ndarray]]
    points: Sequence[np.ndarray]
    wanted: Sequence[int]

    def steered(self, chances: np.ndarray, lattice: Lattice, radii_mm: Sequence[float]) -> np.ndarray:
        """Chances in which each prompt has drawn to itself the structure that suits it best.

        Other structures are found as usual, and those that are not wanted are not looked for.
        """
        steered, wanted = np.zeros_like(chances), list(self.wanted)
        if self.blocks:  # a structure that fits in a box is looked for only there
            inside = np.logical_or.reduce([_inside(lattice, *block) for block in self.blocks])
            widest = max((high - low).prod() ** (1 / len(low)) for low, high in self.blocks)
            chances = np.array(
                [
                    each * inside if 2 * radius < widest else each
                    for each, radius in zip(chances, radii_mm, strict=True)
                ]
            )
        steered[wanted] = chances[wanted]
        prompts = [((low + high) / 2, (high - low) / 2) for low, high in self.blocks] + [
            (point, None) for point in self.points
        ]
        taken: set[int] = set()
        for centre, halves in prompts:
            options = {
                number: _pull(chances[number], lattice, centre, halves, radii_mm[number]) for number in wanted
            }
            number = max(options, key=lambda number: options[number][0])
            steered[number] = np.maximum(options[number][1], steered[number] * (number in taken))
            taken.add(number)
        return steered


def _inside(lattice: Lattice, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    inside = np.zeros(lattice.shape, bool)
    inside[lattice.box_over(low, high).slices] = True
    return inside


def _pull(
    chances: np.ndarray, lattice: Lattice, centre: np.ndarray, halves: np.ndarray | None, radius_mm: float
) -> tuple[float, np.ndarray]:
    """How well a structure suits a click, or a box of these half widths, and its chances if it is meant."""
    reach = np.full(len(centre), radius_mm) if halves is None else halves
    squares = sum(
        ((line - middle) / half) ** 2
        for line, middle, half in zip(lattice.lines(), centre, reach, strict=True)
    )
    ball = squares <= max(0.7, np.min(squares))
    if halves is None:
        near, suits = (
            chances * np.exp(-((squares / 6) ** 2)),
            np.average(chances, weights=np.exp(-8 * (squares - np.min(squares)))),
        )
    else:
        near = chances * _inside(lattice, centre - halves, centre + halves)
        suits = (chances[ball].mean() + 1e-3) * np.exp(
            -4 * np.log(halves.prod() ** (1 / len(halves)) / (1.4 * radius_mm)) ** 2
        )
    # The less the locator saw there, the more the prompt itself stands in.
    doubt = 1 - min(2 * float(near.max()), 1)
    return float(suits), np.asarray(np.maximum(near, 0.9 * doubt * ball), np.float32)
