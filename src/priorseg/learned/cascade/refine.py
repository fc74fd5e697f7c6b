"""Step 4 of the hybrid: the level set on the scan's own voxels, and one owner for each of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorseg.image.box import Box
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.cascade.band import Verdict
from priorseg.learned.cascade.diagnostics import Cues
from priorseg.levelset.solver import Costs, Stop, evolve

_SMOOTHNESS_VOXELS = 0.3  # of the lattice that the odds were found on
_MOST_ITERATIONS = 30


class Claim(NamedTuple):
    """A structure's voxels within ``box`` of the scan, what each costs it, and signs of how it went."""

    box: Box
    mask: np.ndarray
    cost: np.ndarray
    stop: Stop
    cues: Cues | None = None

    def rotated(self, turns: int, shape: tuple[int, ...]) -> "Claim":
        """The claim after its scan, of ``shape``, has made so many quarter turns."""
        low, high = self.box
        for _ in range(turns % 4):
            low, high = (shape[1] - high[1], low[0], *low[2:]), (shape[1] - low[1], high[0], *high[2:])
            shape = (shape[1], shape[0], *shape[2:])
        return self._replace(
            box=Box(low, high), mask=np.rot90(self.mask, turns), cost=np.rot90(self.cost, turns)
        )


def refine(verdict: Verdict, scan: Lattice) -> Claim | None:
    odds, lattice = verdict
    if not (odds > 0).any():
        return None
    box = scan.box_over(*lattice.around(odds > 0, lattice.spacing))
    cost = resample(-odds, lattice, scan.part(box))
    contour = evolve(
        cost, Costs(cost, _SMOOTHNESS_VOXELS * lattice.spacing.min()), scan.spacing, _MOST_ITERATIONS
    )
    return Claim(box, contour.mask, cost, contour.stop)


def settle(claims: Sequence[Claim]) -> None:
    """Where two masks hold a voxel, take it from the one to which it costs more."""
    for number, first in enumerate(claims):
        for second in claims[number + 1 :]:
            shared = first.box.clipped(second.box)
            if all(shared.shape):
                one, other = shared.within(first.box), shared.within(second.box)
                both, cheaper = first.mask[one] & second.mask[other], first.cost[one] <= second.cost[other]
                first.mask[one] &= ~both | cheaper
                second.mask[other] &= ~(both & cheaper)
