"""The last step of ``auto``: on the scan's own voxels, put the outline halfway up the edge."""

import numpy as np

from priorseg.guided.scene import Scene
from priorseg.image.filters import resize
from priorseg.image.labels import count
from priorseg.intensity.histogram import cleaned
from priorseg.levelset.solver import Contour, Costs, evolve

_SIDE_BLUR = 0.05  # how far along the outline the two sides' means are taken, in radii
_PRIOR_BLUR = 0.01
_PRIOR_WEIGHT = 1.9
_EDGE_WEIGHT = (2.4, 0.4)
_EDGE_LIMIT = 2.6
_CLEAN_EDGE = 0.02  # noise below this share of the squared step counts as none
_SMOOTHNESS = (0.025, 0.05)  # in radii, on a clear scene and on a doubtful one
_HALFWAY = 0.55
_BIAS = (0.1, -0.4)


def snap(
    array: np.ndarray, spacing: np.ndarray, scene: Scene, phi: np.ndarray, barred: np.ndarray, iterations: int
) -> Contour:
    """Carry ``phi`` from the scene to the box's voxels, and move it where both sides are clearly apart."""
    mask = phi < 0
    size = scene.size_of(count(mask))
    side = 1 - 2 * scene.blur(mask, _PRIOR_BLUR * size, at_least=0.6)
    level = scene.values[mask].mean()
    inner, inner_variance = _local_moments(scene, scene.values - level, side.clip(None, 0) ** 2 * mask, size)
    outer, outer_variance = _local_moments(scene, scene.values - level, side.clip(0, None) ** 2 * ~mask, size)
    # The log odds of two Gaussians of one variance is a straight line in the intensity.
    step = outer - inner
    gain = (
        scene.between(*_EDGE_WEIGHT)
        * step
        / (_CLEAN_EDGE * step**2 + inner_variance + outer_variance + 1e-12)
    )
    values = cleaned(array[scene.box.slices], like=array[scene.window.slices])
    cost = scene.enlarged(gain) * values - scene.enlarged(gain * (level + inner + _HALFWAY * step))
    cost = cost.clip(-_EDGE_LIMIT, _EDGE_LIMIT) + scene.enlarged(_PRIOR_WEIGHT * side + scene.between(*_BIAS))
    cost[barred] = np.inf
    smoothness_mm = scene.between(*_SMOOTHNESS) * size * scene.radius_mm
    return evolve(scene.enlarged(phi), Costs(cost, smoothness_mm), spacing, iterations)


def _local_moments(
    scene: Scene, values: np.ndarray, weights: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and variance around each place, at half the scene's resolution."""
    shape = np.maximum(np.array(scene.shape) // 2, 1)
    sigmas = np.maximum(_SIDE_BLUR * size * scene.radius_mm / scene.spacing, 1)
    weights = weights + np.float32(1e-6)
    total, first, second = (
        resize(term, shape, sigmas) for term in (weights, weights * values, weights * values**2)
    )
    mean = first / total
    return mean, np.maximum(second / total - mean**2, 0)
