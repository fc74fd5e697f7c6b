import numpy as np
import pytest

from priorseg.image.box import Box
from priorseg.image.grid import Grid
from priorseg.learned.data.transform import Transform

PERMUTED = np.array([[0, 0, -3, 9], [1, 0, 0, 2], [0, -2, 0, 5], [0, 0, 0, 1]])
SHEARED = np.array([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 3, 0], [0, 0, 0, 1]])
GRIDS = {
    "picture": Grid.from_spacing((4, 5), (1, 2)),
    "permuted": Grid((4, 5, 6), PERMUTED),
    "one slice": Grid((4, 1, 6), PERMUTED),
    "sheared": Grid((4, 5, 6), SHEARED),
}


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize(("mirrored", "turns"), [(False, 0), (True, 0), (False, 1), (False, 2), (True, 3)])
def test_voxels_and_points_go_the_same_way_and_come_back(name, mirrored, turns):
    grid = GRIDS[name]
    transform = Transform(grid, np.eye(4), mirrored, turns)
    array = np.arange(1, np.prod(grid.shape) + 1).reshape(grid.shape)
    moved = transform.forward(array, fill=0)
    assert moved.shape == transform.lattice.shape
    assert np.array_equal(transform.inverse([(Box.whole(moved.shape), moved)], array.dtype), array)

    indices = transform.to_mm(np.argwhere(array)) / transform.lattice.spacing - 0.5
    np.testing.assert_allclose(indices, np.rint(indices), atol=1e-9)
    assert np.array_equal(moved[*np.rint(indices).astype(int).T], array.ravel())


def test_the_axes_become_the_models():
    array = np.arange(120).reshape(4, 5, 6)
    transform = Transform(GRIDS["permuted"], np.eye(4))
    assert np.array_equal(transform.forward(array), array.transpose(2, 0, 1)[::-1, :, ::-1])
    assert transform.lattice.spacing.tolist() == [3, 1, 2]
