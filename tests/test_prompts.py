import numpy as np

from priorseg.image.box import Box
from priorseg.image.grid import Grid
from priorseg.image.squeeze import Squeeze
from priorseg.prompts import parse

GRID = Grid.from_spacing((20, 1, 30))
BOXES = [((0, 0, 0), (12, 1, 12)), ((8, 0, 8), (20, 1, 20))]


def test_a_later_mark_overrules_its_opposite_and_a_box_starts_afresh():
    first = parse(GRID, BOXES[0], points=[(1, 0, 1), (2, 0, 2)])
    both = first.then(parse(GRID, exclude=[(2, 0, 2)]))
    assert (both.boxes, both.inside.tolist(), both.outside.tolist()) == ((), [[1, 0, 1]], [[2, 0, 2]])
    assert both.then(first) is first


def test_a_mark_in_two_boxes_goes_to_the_nearer_middle():
    prompts = parse(GRID, BOXES, points=[(9, 0, 9), (11, 0, 11)], exclude=[(5, 0, 5)]).per_object(GRID)
    assert [each.inside.tolist() for each in prompts] == [[[9, 0, 9]], [[11, 0, 11]]]
    assert [len(each.avoid) for each in prompts] == [1, 1]


def test_a_block_sees_its_own_marks_without_its_axis_of_one_voxel():
    squeeze = Squeeze(Box((5, 0, 6), (20, 1, 30)))
    seen = parse(GRID, BOXES[1], points=[(9, 0, 9), (1, 0, 1)]).within(squeeze)
    assert (seen.box, seen.inside.tolist()) == (((3, 2), (15, 14)), [[4, 3]])
    assert np.array_equal(squeeze.inverse(seen.box), BOXES[1])
