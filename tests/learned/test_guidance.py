import numpy as np

from priorseg.image.grid import Grid
from priorseg.image.lattice import Lattice
from priorseg.learned.data.transform import Transform
from priorseg.learned.guidance import Guidance
from priorseg.prompts import parse
from tests.phantoms import ball

LATTICE = Lattice((60, 60), np.zeros(2), np.ones(2))
LEFT, RIGHT, LOW = (ball(LATTICE.shape, centre, 4) for centre in ((10, 10), (50, 10), (30, 50)))
LOCATED = np.array([LEFT | RIGHT, LOW], np.float32)


def guided(wanted, **prompts):
    grid = Grid.from_spacing(LATTICE.shape)
    guidance = Guidance(wanted, parse(grid, **prompts))
    return guidance.apply(LOCATED, LATTICE, Transform(grid, grid.affine), [4.0, 4.0]) > 0.5


def test_an_unwanted_structure_is_not_looked_for():
    assert np.array_equal(guided([1]), [0 * LOW, LOW])


def test_a_click_picks_one_of_two_places_and_leaves_the_other_structure():
    assert np.array_equal(guided([0, 1], points=[(50, 10)]), [RIGHT, LOW])


def test_a_box_where_nothing_was_located_stands_in_for_the_locator():
    found = guided([0], box=((25, 20), (35, 30)))
    assert np.argwhere(found).mean(axis=0).tolist() == [0, 29.5, 24.5]
