import numpy as np
import pytest

from priorseg.image.box import Box
from priorseg.image.field import Field, cells


def test_a_field_is_stretched_over_its_box_and_filled_beyond_it():
    field = Field(Box((2, 0), (6, 1)), np.array([[0.0], [4.0]]))
    assert field.on(Box((0, 0), (8, 1)), (8, 1), fill=-1).ravel().tolist() == [-1, -1, 0, 1, 3, 4, -1, -1]


def test_size_and_bounds_are_in_voxels_of_the_scan():
    field = Field(Box((10, 20), (18, 26)), np.array([[1, -1], [1, -1], [-1, -1], [-1, -1]]))
    assert (field.voxels, np.array(field.bounds()).tolist()) == (12, [[10, 20], [14, 23]])


@pytest.mark.parametrize(
    ("other", "dice"), [(Box((0, 0), (8, 8)), 1), (Box((4, 0), (12, 8)), 0.5), (Box((9, 0), (12, 8)), 0)]
)
def test_dice_across_resolutions(other, dice):
    assert Field(Box((0, 0), (8, 8)), np.ones((4, 4))).dice(Field.filling(other)) == dice


def test_cells_leave_out_marks_beyond_the_box():
    marked = cells(np.array([[10, 0], [17, 3], [18, 0]]), Box((10, 0), (18, 4)), (2, 2))
    assert marked.tolist() == [[True, False], [False, True]]
