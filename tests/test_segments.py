import pickle

import numpy as np
import pytest

import priorseg as ps
from priorseg.image.field import Field
from priorseg.segments import Segment, Segments
from tests.phantoms import ball, box_around, dice, noisy

GRID = ps.Grid.from_spacing((1, 6))
LONG, SHORT = (Field.around(np.array([row], bool)) for row in ([1, 1, 1, 1, 0, 0], [0, 0, 0, 1, 1, 0]))


@pytest.mark.parametrize("order", [1, -1])
def test_the_smaller_structure_has_a_shared_voxel_in_any_order(order):
    segments = Segments((Segment.of(7, LONG, GRID), Segment.of(300, SHORT, GRID))[::order], GRID)
    assert pickle.loads(pickle.dumps(segments)).mask.array.tolist() == [[7, 7, 7, 300, 300, 0]]
    with pytest.raises(ps.InputError, match="share 1 voxels"):
        segments.flattened()


def test_a_result_keeps_nested_objects_whole():
    organ, lesion = ball((90, 90), 45, 35), ball((90, 90), (35, 40), 9)
    result = ps.segment(noisy(2.0 * organ + 0.3 * lesion), box=[box_around(organ), box_around(lesion)])
    assert dice(result.mask.array == 1, organ & ~lesion) > 0.98
    whole, holed = (ps.evaluate(each, organ)[1].voxels for each in (result.segments, result.mask))
    assert whole - holed == pytest.approx(lesion.sum(), rel=0.1)
