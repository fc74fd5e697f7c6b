"""Step 4 of the hybrid: the level set on the scan's own voxels, and one owner for each of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorseg.image.box import Box
from priorseg.image.lattice import Lattice, resample
from priorseg.levelset.solver import Costs, Stop, evolve
from priorseg.model.adapt import Verdict

_SMOOTHNESS_VOXELS = 0.7  # of the lattice that the odds were found on
_MOST_ITERATIONS = 30


class Claim(NamedTuple):
    """A structure's voxels within ``box`` of the scan, and what each costs it."""

    box: Box
    mask: np.ndarray
    cost: np.ndarray
    stop: Stop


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
