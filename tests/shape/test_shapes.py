import numpy as np
import pytest
from scipy import ndimage

from priorseg.image.lattice import Lattice, resample, warp
from priorseg.learned.wavelet_pso import purity
from priorseg.shape.align import align
from priorseg.shape.overlap import Points, Target, overlaps
from priorseg.shape.pose import matrices, pose
from priorseg.shape.space import ShapeSpace, soft_dice
from priorseg.shape.swarm import Limits, Swarm
from tests.phantoms import dice

PLANE = Lattice((100, 90), np.zeros(2), np.ones(2))
both = pytest.mark.parametrize("ndim", [2, 3])


def lattice(ndim):
    return Lattice((12, 10, 9)[:ndim], np.array([-6.0, -7, -9])[:ndim], np.array([1.0, 1.5, 2])[:ndim])


def some_poses(ndim, random):
    rows = [
        pose(random.normal(0, 2, ndim), random.uniform(0.7, 1.4, ndim), random.normal(0, 20))
        for _ in range(4)
    ]
    return matrices(np.array(rows), ndim)


def wedge(shift, scale, angle, length=20):
    to_frame = np.linalg.inv(matrices(pose(np.array(shift), scale, angle), 2))
    x, y = (row[0] * PLANE.lines()[0] + row[1] * PLANE.lines()[1] + row[2] for row in to_frame[:2])
    return Target(((abs(y) < (length - x) / 3) & (x > -12)).astype(np.float32), PLANE, PLANE)


def test_the_swarm_scores_whole_populations_keeps_its_limits_and_finds_the_top():
    seen = []

    def hill(particles):
        seen.append(particles.copy())
        return -((particles - (1, -2, 9)) ** 2).sum(axis=1)

    best = Swarm().maximise(hill, Limits(np.full(3, -5), np.full(3, 5), np.ones(3)), np.random.default_rng(0))
    np.testing.assert_allclose(best.position, (1, -2, 5), atol=0.02)
    assert np.shape(seen)[1:] == (25, 3)
    assert np.abs(np.diff(seen, axis=0)).max() <= 1 + 1e-9


def test_the_swarm_stops_after_thirty_iterations_without_a_gain():
    calls = []
    best = Swarm().maximise(
        lambda rows: calls.append(1) or np.zeros(len(rows)),
        Limits(*np.array([[0.0], [1], [1]])),
        np.random.default_rng(0),
    )
    assert (len(calls), best.converged) == (32, True)


def test_a_pose_is_equation_4():
    np.testing.assert_allclose(matrices(pose(np.array([3, 4]), 2, 90), 2) @ (1, 0, 1), (3, 6, 1), atol=1e-12)


@both
def test_overlaps_match_a_point_by_point_twin(ndim):
    random, frame = np.random.default_rng(0), lattice(ndim)
    scan = Lattice(frame.shape, frame.low - 1, frame.spacing * 1.1)
    target, points = (
        Target(random.random(frame.shape, np.float32), frame, scan),
        Points.of(np.ones(frame.shape, bool), frame, 90),
    )
    poses, weights = some_poses(ndim, random), random.random((4, 90), np.float32)
    expected = np.zeros((3, 4))
    for n, matrix in enumerate(poses):
        for place, weight in zip(points.places[-ndim:].T, weights[n], strict=True):
            place = (matrix @ (*place, 1))[:-1]
            if ((place >= frame.low) & (place < frame.high)).all():
                expected[0, n] += (
                    weight * target.values[tuple(((place - frame.low) // frame.spacing).astype(int))]
                )
            if ((place >= scan.low) & (place < scan.high)).all():
                expected[1:, n] += weight, weight**2
    np.testing.assert_allclose(
        overlaps(weights, points, poses, target), expected * points.volume * np.linalg.det(poses), rtol=1e-4
    )


@both
def test_warp_matches_scipy_and_grows_beyond_the_edge(ndim):
    random, frame = np.random.default_rng(0), lattice(ndim)
    array, matrix = random.random(frame.shape), some_poses(ndim, random)[0]
    index = (np.linalg.inv(frame.to_mm) @ matrix @ frame.to_mm)[:-1] @ np.vstack(
        [np.indices(frame.shape).reshape(ndim, -1), np.ones(array.size)]
    )
    held = index.clip(0, np.array(frame.shape)[:, None] - 1)
    expected = ndimage.map_coordinates(array, held, order=1) + frame.spacing @ np.abs(index - held)
    np.testing.assert_allclose(warp(array, frame, frame, matrix).ravel(), expected, atol=1e-4)


@both
def test_resampling_keeps_a_ramp_in_any_memory_order(ndim):
    source = lattice(ndim)
    target = Lattice.filling(source.low + 2, source.high - 2, 0.8)
    ramp = np.asfortranarray(sum(source.lines())[::-1])[::-1]
    np.testing.assert_allclose(resample(ramp, source, target), sum(target.lines()), atol=1e-4)


def test_alignment_undoes_shift_scale_and_rotation():
    masks = [wedge((50, 45), 1, 0), wedge((40, 50), 1.3, 20), wedge((60, 40), 0.9, -15)]
    _, maps, poses = align(masks, False, np.random.default_rng(0))
    assert min(dice(maps[0] < 0, other < 0) for other in maps[1:]) > 0.93
    np.testing.assert_allclose(poses[1:, 3] - poses[0, 3], (20, -15), atol=4)


def test_the_modes_rebuild_the_shapes_and_the_swarm_finds_a_new_one():
    random = np.random.default_rng(0)
    frame, maps, _ = align([wedge((50, 45), 1, 0, length) for length in (12, 20, 30)], False, random)
    space, weights = ShapeSpace.learn(frame, maps)
    np.testing.assert_allclose(weights.std(axis=0), [1, 1], rtol=1e-5)
    np.testing.assert_allclose(space.distances(weights[2]), maps[2], atol=1e-3)
    target = wedge((42, 50), 1.2, 25, 25)
    limits = Limits(pose(np.full(2, 30), 0.5, -90), pose(np.full(2, 70), 2, 90), pose(np.full(2, 2), 0.5, 10))
    fit = space.fit(target, soft_dice, Swarm(), limits, 2, random)
    assert dice(space.draw(fit, PLANE) < 0, target.values > 0) > 0.92
    assert not len(ShapeSpace.learn(frame, maps[[0, 0]])[0].modes)


def test_purity_is_equation_12():
    target = wedge((50, 45), 1, 0)
    expected = 500 * (100 / 125 + 1 - (target.volume - 100) / (9000 - 125))
    assert purity(np.array(100.0), np.array(125.0), target) == pytest.approx(expected)
