from itertools import permutations

import numpy as np
import pytest

import priorseg as ps
from priorseg.image.box import Box, move
from priorseg.image.orient import array_on

AFFINE = np.array([[-0.7, 0, 0, 10], [0, 0.8, 0, -20], [0, 0, 5, 30], [0, 0, 0, 1]])


def test_a_grid_derives_everything_from_its_affine():
    grid = ps.Image(np.zeros((4, 5, 6)), affine=AFFINE).grid
    assert (grid.spacing, grid.orientation) == ((0.7, 0.8, 5), "LAS")
    assert grid.voxel_ml == pytest.approx(0.0028)
    assert (
        grid.nearest_voxel((9.3, -18.4, 45)).tolist()
        == grid.nearest_voxel((-9.3, 18.4, 45), "lps").tolist()
        == [1, 2, 3]
    )


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_flipped_and_permuted_image_is_put_back(order):
    array = np.arange(120).reshape(4, 5, 6)
    flip = np.diag([1.0, -1, 1, 1])
    flip[1, 3] = 4 + 1e-5
    stored = ps.Image(array[:, ::-1].transpose(order), affine=(AFFINE @ flip)[:, [*order, 3]])
    assert np.array_equal(array_on(ps.Grid(array.shape, AFFINE), stored, "mask"), array)


def test_an_image_elsewhere_is_refused_with_both_grids():
    shifted = AFFINE.copy()
    shifted[2, 3] = 35
    with pytest.raises(ps.InputError, match=r"another grid.*-20, 30\).*-20, 35\)"):
        array_on(ps.Grid((4, 5, 6), AFFINE), ps.Image(np.zeros((4, 5, 6)), affine=shifted), "mask")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"array": np.zeros((2, 2, 2, 2))}, "2-D or 3-D"),
        ({"array": "scan.nii"}, "priorseg.read"),
        ({"array": np.zeros((2, 2)), "spacing": (1, 0)}, "positive"),
        ({"array": np.zeros((2, 2)), "spacing": (1, 1, 1)}, "Expected 2"),
        ({"array": np.zeros((2, 2)), "affine": np.zeros((4, 4))}, "invertible"),
        ({"array": np.zeros((2, 2)), "affine": np.eye(4), "spacing": 1}, "only one"),
    ],
)
def test_bad_images_are_refused(arguments, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.Image(**arguments)


def test_boxes():
    mask = np.zeros((6, 7, 8), bool)
    mask[1, 5, 2] = mask[3, 2, 6] = True
    assert Box.around(mask) == ((1, 2, 2), (4, 6, 7))
    assert move(np.array([[1, 2], [3, 4]]), Box((0, 0), (2, 2)), Box((1, -1), (3, 1))).tolist() == [
        [0, 3],
        [0, 0],
    ]
