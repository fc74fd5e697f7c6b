import numpy as np

from priorseg.image.box import Box
from priorseg.learned.prediction import StructurePrediction, resolve_overlaps
from priorseg.levelset.solver import Stop


def row(start, costs):
    box = Box((0, start), (1, start + len(costs)))
    return StructurePrediction(box, np.array([costs]) < 0, np.array([costs]), Stop.CONVERGED)


def test_a_shared_voxel_goes_to_the_lower_cost_and_a_tie_to_the_first():
    rows = row(0, [-1, -5, -2, -1, 1]), row(1, [-1, -2, -3, -1]), row(9, [-9])
    resolve_overlaps(rows)
    assert [each.mask.astype(int).tolist() for each in rows] == [[[1, 1, 1, 0, 0]], [[0, 0, 1, 1]], [[1]]]
