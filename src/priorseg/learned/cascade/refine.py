"""Step 4 of the hybrid: the level set on the scan's own voxels, with the logits as its cost."""

from priorseg.image.lattice import Lattice, resample
from priorseg.learned.cascade.logits import LogitMap
from priorseg.learned.prediction import StructurePrediction
from priorseg.levelset.solver import Costs, evolve

_SMOOTHNESS_VOXELS = 0.3  # of the lattice that the logits lie on
_MOST_ITERATIONS = 30


def refine(fine: LogitMap, scan: Lattice) -> StructurePrediction:
    logits, lattice = fine
    box = scan.box_over(*lattice.around(fine.mask, lattice.spacing))
    cost = resample(-logits, lattice, scan.part(box))
    costs = Costs(cost, _SMOOTHNESS_VOXELS * lattice.spacing.min())
    contour = evolve(cost, costs, scan.spacing, _MOST_ITERATIONS)
    return StructurePrediction(box, contour.mask, cost, contour.stop)
