import numpy as np
import pytest

from training import shapes
from training.draws import Random
from training.scenes import scene
from training.user import box_prompt, first_prompt, next_prompt


def slow_distance(shape, place):
    distance = 1e3
    for centre, axes, radii, length in zip(
        shape.centres, shape.axes, shape.radii, shape.lengths, strict=True
    ):
        offset = np.abs(axes @ (place - centre))
        offset[0] = max(offset[0] - length, 0)
        offset /= radii
        norm = np.linalg.norm(offset)
        own = (norm + shape.squareness * (offset.max() - norm) - 1) * norm / np.linalg.norm(offset / radii)
        distance = min(own, distance) - max(shape.blending - abs(own - distance), 0) ** 2 / (
            4 * shape.blending
        )
    return distance


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("kind", [shapes.ellipsoid, shapes.lobes, shapes.sausage, shapes.arch, shapes.tree])
def test_the_distance_kernel_and_its_twin(kind, ndim):
    random = Random(ndim)
    shape, places = kind(random, ndim), random.uniform(-1.5, 1.5, (ndim, 50)).astype(np.float32)
    assert shape.distance(places) == pytest.approx(
        [slow_distance(shape, each) for each in places.T], abs=1e-3
    )


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_seed_fixes_the_scene(ndim):
    first, again, other = (scene(Random(seed), ndim, 32).image for seed in (1, 1, 2))
    assert (np.array_equal(first, again), np.array_equal(first, other)) == (True, False)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_user_never_lies(ndim):
    random, marked = Random(0), np.zeros(2)
    for _ in range(60):
        example = first_prompt(random, scene(random, ndim, 32))
        view, truth = next_prompt(random, example, np.roll(example.truth - 0.5, 4, axis=0), 0.85)
        target = truth > 0.5
        assert np.isfinite(view.image).all()
        assert target[view.inside].all()
        assert not target[view.outside].any()
        assert view.box[target].all() or not view.box.any()
        marked += view.inside.any(), view.outside.any()
    assert marked.min() > 10


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_box_holds_its_target_and_fills_most_of_the_window(ndim):
    random = Random(0)
    for _ in range(30):
        view, truth = box_prompt(random, scene(random, ndim, 32, boxed=True), (32,) * ndim)
        assert view.box[truth > 0.6].min(initial=1) > 0.4
        assert view.box.mean() > 0.6**ndim
