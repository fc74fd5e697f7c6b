"""The maps of bytes that probes read. Stored models name them, so their meaning must not change."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from priorseg.features.patch import Patch
from priorseg.image.distance import geodesic_distance
from priorseg.image.filters import gradient


class Map(NamedTuple):
    """A kind from ``KINDS``; the channel, axis or structure that it is of; and its blur, in units."""

    kind: str
    source: int = 0
    sigma: float = 0.0

    def draw(self, patch: Patch) -> np.ndarray:
        return (KINDS[self.kind](patch, self.source, self.sigma) * np.float32(255.9)).clip(0, 255)


def _softsign(values: np.ndarray, half: float) -> np.ndarray:
    """From 0 to 1, with 0 in the middle and the finest steps near it."""
    return np.asarray(0.5 + 0.5 * values / (np.abs(values) + np.float32(half)))


def _marginal(values: np.ndarray, axis: int) -> np.ndarray:
    return np.asarray(values.sum(axis=tuple(other for other in range(values.ndim) if other != axis)))


def _band_pass(patch: Patch, channel: int, sigma: float) -> np.ndarray:
    return _softsign(patch.blurred(channel, sigma) - patch.blurred(channel, 2 * sigma + 0.1), 0.04)


def _gradient(patch: Patch, channel: int, sigma: float) -> np.ndarray:
    slopes = gradient(patch.blurred(channel, sigma), patch.lattice.spacing / patch.unit_mm)
    return 2 * _softsign(np.sqrt((slopes**2).sum(axis=0)), 0.04) - 1


def _roughness(patch: Patch, channel: int, sigma: float) -> np.ndarray:
    deviations = np.abs(patch.values[channel] - patch.blurred(channel, 1.5))
    return 2 * _softsign(patch.blur(deviations, sigma), 0.03) - 1


def _position(patch: Patch, axis: int, sigma: float) -> np.ndarray:
    """Where a voxel lies along ``axis``, in standard deviations of the body."""
    weights = _marginal(np.minimum(patch.values[0], np.float32(0.1)), axis) + 1e-6
    line = patch.lattice.lines()[axis]
    away = line - np.average(line.ravel(), weights=weights)
    return np.asarray(0.5 + away / (6 * np.sqrt(np.average(away.ravel() ** 2, weights=weights)) + 1e-6))


def _centroid_offset(patch: Patch, source: int, sigma: float) -> np.ndarray:
    """How far a voxel lies from where a structure was found, along one axis."""
    structure, axis = divmod(source, len(patch.lattice.shape))
    weights = _marginal(patch.blur(patch.probabilities[structure], sigma) ** 3, axis) + 1e-20
    line = patch.lattice.lines()[axis]
    return _softsign(line - np.average(line.ravel(), weights=weights), 15 * patch.unit_mm)


def _relative(patch: Patch, channel: int, sigma: float) -> np.ndarray:
    return _softsign(patch.blurred(channel, sigma) - patch.core_quartiles(channel, 0.7)[1], 0.15)


def _standardised(patch: Patch, channel: int, sigma: float) -> np.ndarray:
    lower, median, upper = patch.core_quartiles(channel, sigma)
    return _softsign(patch.blurred(channel, sigma) - median, 3 * (upper - lower) + 0.02)


def _locally_relative(patch: Patch, channel: int, sigma: float) -> np.ndarray:
    """Intensity against that of the nearest part of the core, which follows shading."""
    values = patch.blurred(channel, 0.7) - patch.core_quartiles(channel, 0.7)[1]
    weights = patch.core * (patch.log_likelihood_ratio(channel) > -0.5).astype(np.float32)
    return _softsign(values - patch.blur(values * weights, sigma) / (patch.blur(weights, sigma) + 0.01), 0.1)


def _log_likelihood_ratio(patch: Patch, channel: int, sigma: float) -> np.ndarray:
    return 0.5 + patch.blur(patch.log_likelihood_ratio(channel), sigma) / 10


def _signed_distance(patch: Patch, _: int, sigma: float) -> np.ndarray:
    return _softsign(patch.blur(patch.distances, sigma), patch.reach_mm / 2)


def _geodesic(patch: Patch, channel: int, sigma: float) -> np.ndarray:
    """The distance from the core, which is short through voxels that look like it."""
    ratio = patch.log_likelihood_ratio(channel)
    cost = (0.05 + (0.5 - ratio / 2).clip(0, 2)) / np.float32(patch.reach_mm)
    sources = patch.core & (ratio >= min(0, ratio[patch.core].max()))
    distances = geodesic_distance(sources, 2 * patch.blurred(channel, sigma), cost, patch.lattice.spacing, 2)
    return 2 * _softsign(distances, 0.4) - 1


def _shape_coordinate(patch: Patch, axis: int, sigma: float) -> np.ndarray:
    assert patch.prior is not None
    *weights, shift = patch.prior.to_frame[axis].astype(np.float32) / 5
    return np.asarray(0.5 + shift + sum(map(np.multiply, weights, patch.lattice.lines())))


KINDS: dict[str, Callable[[Patch, int, float], np.ndarray]] = {
    "intensity": Patch.blurred,
    "band_pass": _band_pass,
    "gradient": _gradient,
    "roughness": _roughness,
    "position": _position,
    "probability": lambda patch, structure, sigma: np.sqrt(patch.blur(patch.probabilities[structure], sigma)),
    "centroid_offset": _centroid_offset,
    "relative": _relative,
    "standardised": _standardised,
    "locally_relative": _locally_relative,
    "log_likelihood_ratio": _log_likelihood_ratio,
    "geodesic": _geodesic,
    "signed_distance": _signed_distance,
    "shape_coordinate": _shape_coordinate,
}
