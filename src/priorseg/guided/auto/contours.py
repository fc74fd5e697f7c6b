"""The class prior's costs, and the contours that they give on a roi."""

import math
from dataclasses import dataclass

import numpy as np

from priorseg.guided.roi import CLASSES, Roi
from priorseg.image.filters import blur
from priorseg.image.labels import count, main_pieces
from priorseg.levelset.solver import Contour, Costs, Stop, Table, evolve, level_set

_RARE = 0.03  # a share that every class is granted, so that none is ruled out
_FAR_BACKGROUND = (0.06, 0.2)  # how much of a cell's background is that of the whole roi
_CELL_BLUR = {2: 1.0, 3: 0.6}
_CLASS_BLUR = (0.25, 0.65)
_DRAFT_ROUNDS = 2
_DRAFT_ITERATIONS, _FINE_ITERATIONS = 4, 20


@dataclass(frozen=True)
class Terms:
    """The weights of the costs. A pair is the weight on a clear roi and on a faint one."""

    log_ratio: tuple[float, float]  # of a class's share inside, against its share in the nearby background
    evenness: tuple[float, float]  # of a class's distance from the object's median
    shape: tuple[float, float]  # of the pull toward the expected shape
    bias: tuple[float, float]
    smoothness: tuple[float, float]  # in radii of the object
    inflation: float  # the share of smoothing's shrinkage that is given back
    size: float  # of the pull toward the expected size
    hole: float  # a voxel that costs more than this opens a hole


# Tuned by hand on the guided benchmark's compact organs and lesions, and on generated shapes.
MIXED = Terms(
    log_ratio=(2.2, 3.0), evenness=(0.1, 0.7), shape=(2.4, 7.5), bias=(0.65, 0.6), smoothness=(0.09, 0.22),
    inflation=1.2, size=0.35, hole=1.1,
)  # fmt: skip
EVEN = Terms(
    log_ratio=(2.2, 1.8), evenness=(2.0, 0.6), shape=(2.2, 4.3), bias=(0.9, 1.0), smoothness=(0.15, 0.19),
    inflation=0.55, size=1.15, hole=1.3,
)  # fmt: skip
FINE = Terms(
    log_ratio=(0.9, 0.75), evenness=(1.25, 0.1), shape=(2.2, 5.2), bias=(0.0, -0.3), smoothness=(0.35, 0.5),
    inflation=1.4, size=1.3, hole=0.85,
)  # fmt: skip
_FOLLOWING = 0.8
_OVERSIZE = 1.3
_PRIOR_BLUR = 0.085


def draft(roi: Roi, terms: Terms, size: float, barred: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Guess the object, expecting an ellipse of about ``size`` that shifts and turns to follow it."""
    mask = roi.ellipse(size * _OVERSIZE)
    phi, radius = level_set(mask), roi.radius
    for number in range(_DRAFT_ROUNDS):
        if number:
            radius = fitted_radius(roi, mask, _FOLLOWING)
        shape = radius / np.float32(size) - 1
        contour = _evolved(roi, terms, size, phi, shape, barred, seeds, _DRAFT_ITERATIONS, holes=number > 0)
        if contour.stop is Stop.VANISHED:
            break
        phi, mask = contour.phi, contour.mask
    return mask


def refine(roi: Roi, prior: np.ndarray, barred: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Fit a mask to the roi near ``prior``, a map from 0 to 1 of where the object is expected."""
    mask = prior >= prior.max() / 2
    size = roi.size_of(count(mask))
    shape = 1 - 2 * roi.blur(prior, _PRIOR_BLUR * size)
    contour = _evolved(roi, FINE, size, level_set(mask), shape, barred, seeds, _FINE_ITERATIONS, holes=True)
    return np.asarray(mask) if contour.stop is Stop.VANISHED else contour.mask


def fitted_radius(roi: Roi, mask: np.ndarray, following: float = 1.0) -> np.ndarray:
    """``roi.radius``, shifted and stretched toward the moments of ``mask`` with no change in volume."""
    low, steps = roi.lattice.low, roi.lattice.spacing
    points = ((np.array(np.nonzero(mask), np.float32).T + 0.5) * steps + low).T
    centre = points.mean(axis=1, keepdims=True)
    spread = (points - centre) @ (points - centre).T / points.shape[1] + np.diag(steps**2 / 12)
    spread = following * _unit_volume(spread) + (1 - following) * np.eye(roi.ndim)
    factor = np.linalg.cholesky(np.linalg.inv(_unit_volume(spread))).astype(np.float32)
    away = [
        axis - np.float32(following * middle)
        for axis, middle in zip(roi.lattice.lines(), centre[:, 0], strict=True)
    ]
    return np.asarray(
        np.sqrt(sum(sum(factor[i, j] * away[i] for i in range(j, roi.ndim)) ** 2 for j in range(roi.ndim)))
    )


def _unit_volume(spread: np.ndarray) -> np.ndarray:
    return np.asarray(spread / np.linalg.det(spread) ** (1 / len(spread)))


def _evolved(
    roi: Roi, terms: Terms, size: float, phi: np.ndarray, shape: np.ndarray,
    barred: np.ndarray, seeds: np.ndarray, iterations: int, holes: bool,
) -> Contour:  # fmt: skip
    fixed = np.where(barred, np.float32(np.inf), roi.between(*terms.shape) * shape)
    smoothness_mm = roi.between(*terms.smoothness) * size * roi.radius_mm
    costs = Costs(
        fixed,
        smoothness_mm,
        roi.edge,
        roi.bins,
        math.prod(roi.cells) * CLASSES,
        _appearance(roi, terms, size),
        terms.hole if holes else None,
    )
    contour = evolve(phi, costs, roi.spacing, iterations)
    kept = main_pieces(contour.mask, seeds)
    return Contour(np.where(kept, contour.phi, np.abs(contour.phi)), contour.stop)


def _appearance(roi: Roi, terms: Terms, size: float) -> Table:
    """The cost of each class in each cell: is it more like the object, or like the background nearby?"""
    log_ratio, evenness, bias = (roi.between(*pair) for pair in (terms.log_ratio, terms.evenness, terms.bias))
    shrinkage = roi.between(*terms.smoothness) * size * (roi.ndim - 1)
    sigmas = [_CELL_BLUR[roi.ndim]] * roi.ndim + [roi.between(*_CLASS_BLUR)]
    classes, rare = np.arange(CLASSES), _RARE / CLASSES

    def table(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        own = blur(inside.reshape(-1, CLASSES).sum(axis=0), sigmas[-1])
        reached = roi.size_of(own.sum())
        own /= own.sum()
        lower, median, upper = np.interp([0.25, 0.5, 0.75], own.cumsum(), classes + 0.5)
        oddness = np.log1p(((classes - median) / (upper - lower + 0.5)) ** 2) - 0.5
        pressure = (
            bias + terms.size * np.log(reached / size) - terms.inflation * shrinkage / max(reached, 0.2)
        )

        cells = outside.reshape(-1, CLASSES).astype(np.float32)
        cells += roi.between(*_FAR_BACKGROUND) * cells.mean(axis=0) + 1e-6
        nearby = blur(cells.reshape(*roi.cells, CLASSES), sigmas).reshape(-1, CLASSES)
        nearby /= nearby.sum(axis=1, keepdims=True)
        by_class = (evenness * oddness - log_ratio * np.log(own + rare) + pressure).astype(np.float32)
        return np.ravel(log_ratio * np.log(nearby + rare) + by_class)

    return table
