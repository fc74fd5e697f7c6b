"""The mean of many ellipses, each weighed by how well it explains the roi.

For a faint lesion this beats any single contour: noise bends a contour, but hardly moves an average.
"""

from functools import cache

import numpy as np
from scipy.special import softmax

from priorseg.guided.roi import Roi
from priorseg.intensity.histogram import quantiles
from priorseg.parallel import kernel

_COUNT = 400
_MOST_VOXELS = 2500  # that vote on the ellipses
_VISIBLE = 0.93  # a fading edge shows this share of the true radius
_TRUST = {2: 190.0, 3: 470.0}  # in the image, against the expectation that boxes are tight
_TIGHTNESS = 2.7


def expected_ellipse(roi: Roi) -> np.ndarray:
    """Each voxel's probability of lying in the object, if that is an ellipse."""
    slack, quadrics = _ellipses(roi.ndim)
    places = np.stack(np.broadcast_arrays(*roi.lattice.lines(), np.float32(1))).reshape(roi.ndim + 1, -1)
    products = (places[:, None] * places).reshape(-1, places.shape[1])
    voters = np.flatnonzero(roi.ellipse(1.25))
    voters = voters[np.linspace(0, len(voters) - 1, min(len(voters), _MOST_VOXELS)).astype(int)]
    inside = _inside(quadrics, np.ascontiguousarray(products[:, voters]), _VISIBLE)
    fits = np.einsum("ev,v->e", inside, _votes(roi).ravel()[voters]) / len(voters)
    scores = _TRUST[roi.ndim] * fits - _TIGHTNESS * slack
    likely = np.argsort(scores)[-_COUNT // 10 :]
    shares = softmax(scores[likely]).astype(np.float32)
    return np.asarray(
        np.einsum("e,ev->v", shares, _inside(quadrics[likely], products, 1.0)).reshape(roi.shape)
    )


@kernel
def _inside(quadrics: np.ndarray, products: np.ndarray, radius: float) -> np.ndarray:
    """How far each place lies within each ellipse, from 0 to 1. BLAS would leave its threads spinning."""
    inside = np.empty((len(quadrics), products.shape[1]), np.float32)
    for number, quadric in enumerate(quadrics):
        row = inside[number]
        row[:] = 4 * radius**2 + 0.5
        for term in range(len(quadric)):
            factor, line = np.float32(4) * quadric[term], products[term]
            for place in range(len(row)):
                row[place] -= factor * line[place]
        for place in range(len(row)):
            row[place] = min(max(row[place], np.float32(0)), np.float32(1))
    return inside


def _votes(roi: Roi) -> np.ndarray:
    """Positive where a voxel is like the box's middle, negative where it is like its rim or like neither."""
    values = roi.blur(roi.values, 0.06)
    middle, rim = values[roi.ellipse(0.55)], values[roi.ellipse(1.25) & ~roi.ellipse(0.97)]
    if not rim.size:
        return np.zeros_like(values)
    (inner,) = quantiles(middle, 0.5)
    noise = 1.48 * quantiles(np.abs(middle - inner), 0.5)[0] + 1e-4
    # The organ around a lesion matters here, not the fat or the lung beyond it.
    similar = rim[np.abs(rim - inner) < 7.5 * noise]
    (outer,) = quantiles(similar if len(similar) > len(rim) / 5 else rim, 0.5)
    step = abs(inner - outer) + 1e-9
    votes = ((values - outer) * np.sign(inner - outer) / step - 0.4).clip(-0.7, 0.6)
    votes[np.abs(values - inner) > 3 * noise + step] = -0.7
    return np.asarray(votes * step / (step + 1.3 * noise), np.float32)


@cache
def _ellipses(ndim: int) -> tuple[np.ndarray, np.ndarray]:
    """How loose the box is around each ellipse, and the matrix of its quadric, flattened.

    They come with all their mirror images, so that no side of the box is favoured.
    """
    random, count = np.random.default_rng(0), _COUNT // 2**ndim
    slack = 0.04 + 0.42 * np.linspace(0, 1, count) ** 1.5
    below, above = (
        slack[:, None] + random.uniform(-1, 1, (2, count, ndim)) * (0.06 + slack[:, None] / 4)
    ).clip(0)
    halves = 1 / (1 + below + above)
    shear = np.eye(ndim) + random.normal(0, 0.13, (count, ndim, ndim))
    from_ball = np.tile(np.eye(ndim + 1), (count, 1, 1))
    from_ball[:, :-1, :-1] = shear * (halves / np.linalg.norm(shear, axis=2))[..., None]
    from_ball[:, :-1, -1] = halves * (below - above)
    mirrors = np.array([(*(1 - 2 * np.array(flips)), 1) for flips in np.ndindex((2,) * ndim)])
    to_ball = np.linalg.inv(mirrors[:, None, :, None] * from_ball)[..., :-1, :].reshape(-1, ndim, ndim + 1)
    quadrics = to_ball.transpose(0, 2, 1) @ to_ball
    return np.tile(slack, len(mirrors)), quadrics.reshape(len(quadrics), -1).astype(np.float32)
