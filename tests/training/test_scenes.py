import numpy as np
import pytest

from training import shapes
from training.chance import Chance
from training.scenes import scene
from training.user import first_prompt, next_prompt


def slow_distance(shape, place):
    distance = 1e3
    for centre, axes, radii, length in zip(shape.centres, shape.axes, shape.radii, shape.lengths, strict=True):
        offset = np.abs(axes @ (place - centre))
        offset[0] = max(offset[0] - length, 0)
        offset /= radii
        norm = np.linalg.norm(offset)
        own = (norm + shape.squareness * (offset.max() - norm) - 1) * norm / np.linalg.norm(offset / radii)
        distance = min(own, distance) - max(shape.blending - abs(own - distance), 0) ** 2 / (4 * shape.blending)
    return distance


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("kind", [shapes.ellipsoid, shapes.lobes, shapes.sausage, shapes.arch, shapes.tree])
def test_the_distance_kernel_and_its_twin(kind, ndim):
    chance = Chance(ndim)
    shape, places = kind(chance, ndim), chance.uniform(-1.5, 1.5, (ndim, 50)).astype(np.float32)
    assert shape.distance(places) == pytest.approx([slow_distance(shape, each) for each in places.T], abs=1e-3)


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_seed_fixes_the_scene(ndim):
    first, again, other = (scene(Chance(seed), ndim, 32).image for seed in (1, 1, 2))
    assert (np.array_equal(first, again), np.array_equal(first, other)) == (True, False)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_user_never_lies(ndim):
    chance, marked = Chance(0), np.zeros(2)
    for _ in range(60):
        example = first_prompt(chance, scene(chance, ndim, 32))
        view, truth = next_prompt(chance, example, np.roll(example.truth - 0.5, 4, axis=0))
        target = truth > 0.5
        assert np.isfinite(view.image).all()
        assert target[view.inside].all()
        assert not target[view.outside].any()
        assert view.box[target].all() or not view.box.any()
        marked += view.inside.any(), view.outside.any()
    assert marked.min() > 10
