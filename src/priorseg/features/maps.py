"""The maps of bytes that probes read. Stored models name them, so their meaning must not change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorseg.image.distance import geodesic_distance
from priorseg.image.filters import blur, gradient, resize
from priorseg.image.lattice import Lattice
from priorseg.intensity.histogram import quantiles

_LEVELS = 96


class Map(NamedTuple):
    """A kind of map from ``KINDS``; the channel, axis or structure that it is of; and its blur in voxels."""

    kind: str
    source: int = 0
    sigma: float = 0.0


@dataclass(frozen=True)
class Guide:
    """Where a structure is thought to be: a signed distance map, and the matrix to its frame in radii."""

    distances: np.ndarray
    reach_mm: float
    to_frame: np.ndarray


class View:
    """Channels on a lattice, with a guide or with earlier chances. Blurs count in ``unit_mm``."""

    def __init__(
        self,
        values: np.ndarray,
        lattice: Lattice,
        unit_mm: float,
        guide: Guide | None = None,
        chances: Sequence[np.ndarray] = (),
    ) -> None:
        self.values, self.lattice, self.unit_mm, self.chances = values, lattice, unit_mm, chances
        self._guide = guide
        self._blurred: dict[tuple[int, float], np.ndarray] = {}
        self._odds: dict[int, np.ndarray] = {}

    def stack(self, maps: Sequence[Map]) -> np.ndarray:
        stack = np.empty((len(maps), *self.lattice.shape), np.uint8)
        for row, (kind, source, sigma) in zip(stack, maps, strict=True):
            row[...] = (KINDS[kind](self, source, sigma) * np.float32(255.9)).clip(0, 255)
        return stack

    @property
    def guide(self) -> Guide:
        assert self._guide is not None
        return self._guide

    def blur(self, array: np.ndarray, sigma: float) -> np.ndarray:
        sigmas = sigma * self.unit_mm / self.lattice.spacing
        if sigma < 2.5:
            return blur(array, sigmas)
        # A wide blur needs few voxels.
        return resize(resize(array, np.ceil(array.shape / np.maximum(sigmas / 1.5, 1)), sigmas), array.shape)

    def blurred(self, channel: int, sigma: float) -> np.ndarray:
        if (channel, sigma) not in self._blurred:
            self._blurred[channel, sigma] = self.blur(self.values[channel], sigma)
        return self._blurred[channel, sigma]

    @cached_property
    def core(self) -> np.ndarray:
        """The voxels well inside the guide; never none."""
        deepest = self.guide.distances.min()
        return np.asarray(self.guide.distances <= max(0.25 * deepest, deepest))

    def core_quartiles(self, channel: int, sigma: float) -> list[float]:
        values = self.blurred(channel, sigma)[self.core]
        return quantiles(values[:: len(values) // 3000 + 1], 0.25, 0.5, 0.75)

    def odds(self, channel: int) -> np.ndarray:
        """The log ratio of the core's histogram to the surroundings': the prior of Hmida et al."""
        if channel not in self._odds:
            levels = (self.blurred(channel, 0.7).clip(0, 1) * np.float32(_LEVELS - 1)).astype(np.uint8)
            around = (self.guide.distances > 0.1 * self.guide.reach_mm) & (
                self.guide.distances < self.guide.reach_mm
            )
            inner, outer = (
                blur(np.bincount(levels[part], minlength=_LEVELS), 1) for part in (self.core, around)
            )
            table = np.log((inner / (inner.sum() + 1) + 1e-3) / (outer / (outer.sum() + 1) + 1e-3))
            self._odds[channel] = table.take(levels)
        return self._odds[channel]


def _squeezed(values: np.ndarray, half: float) -> np.ndarray:
    """From 0 to 1, with 0 in the middle and the finest steps near it."""
    return np.asarray(0.5 + 0.5 * values / (np.abs(values) + np.float32(half)))


def _relative(view: View, channel: int, sigma: float) -> np.ndarray:
    return _squeezed(view.blurred(channel, sigma) - view.core_quartiles(channel, 0.7)[1], 0.15)


def _standard(view: View, channel: int, sigma: float) -> np.ndarray:
    lower, median, upper = view.core_quartiles(channel, sigma)
    return _squeezed(view.blurred(channel, sigma) - median, 3 * (upper - lower) + 0.02)


def _local(view: View, channel: int, sigma: float) -> np.ndarray:
    """Intensity against that of the nearest part of the core, which follows shading."""
    values = view.blurred(channel, 0.7) - view.core_quartiles(channel, 0.7)[1]
    weights = view.core * (view.odds(channel) > -0.5).astype(np.float32)
    return _squeezed(values - view.blur(values * weights, sigma) / (view.blur(weights, sigma) + 0.01), 0.1)


def _slope(view: View, channel: int, sigma: float) -> np.ndarray:
    slopes = gradient(view.blurred(channel, sigma), view.lattice.spacing / view.unit_mm)
    return 2 * _squeezed(np.sqrt((slopes**2).sum(axis=0)), 0.04) - 1


def _roughness(view: View, channel: int, sigma: float) -> np.ndarray:
    return (
        2 * _squeezed(view.blur(np.abs(view.values[channel] - view.blurred(channel, 1.5)), sigma), 0.03) - 1
    )


def _flood(view: View, channel: int, sigma: float) -> np.ndarray:
    """How hard it is to get here from the core through voxels that look like it."""
    odds = view.odds(channel)
    toll = (0.05 + (0.5 - odds / 2).clip(0, 2)) / np.float32(view.guide.reach_mm)
    sources = view.core & (odds >= min(0, odds[view.core].max()))
    return (
        2
        * _squeezed(
            geodesic_distance(sources, 2 * view.blurred(channel, sigma), toll, view.lattice.spacing, 2), 0.4
        )
        - 1
    )


def _place(view: View, axis: int, sigma: float) -> np.ndarray:
    row = view.guide.to_frame[axis].astype(np.float32) / 5
    return np.asarray(
        0.5 + row[-1] + sum(weight * line for weight, line in zip(row, view.lattice.lines(), strict=False))
    )


def _position(view: View, axis: int, sigma: float) -> np.ndarray:
    """Where a voxel lies along ``axis``, in standard deviations of the body."""
    body = np.minimum(view.values[0], np.float32(0.1))
    weights = body.sum(axis=tuple(other for other in range(body.ndim) if other != axis)) + 1e-6
    line = view.lattice.lines()[axis]
    away = line - np.average(line.ravel(), weights=weights)
    return np.asarray(0.5 + away / (6 * np.sqrt(np.average(away.ravel() ** 2, weights=weights)) + 1e-6))


def _bearing(view: View, source: int, sigma: float) -> np.ndarray:
    """How far a voxel lies from where a structure was found, along one axis."""
    structure, axis = divmod(source, len(view.lattice.shape))
    peak = view.blur(view.chances[structure], sigma) ** 3
    weights = peak.sum(axis=tuple(other for other in range(peak.ndim) if other != axis)) + 1e-20
    line = view.lattice.lines()[axis]
    return _squeezed(line - np.average(line.ravel(), weights=weights), 15 * view.unit_mm)


KINDS: dict[str, Callable[[View, int, float], np.ndarray]] = {
    "intensity": View.blurred,
    "band_pass": lambda view, channel, sigma: _squeezed(
        view.blurred(channel, sigma) - view.blurred(channel, 2 * sigma + 0.1), 0.04
    ),
    "gradient": _slope,
    "roughness": _roughness,
    "position": _position,
    "probability": lambda view, structure, sigma: np.sqrt(view.blur(view.chances[structure], sigma)),
    "centroid_offset": _bearing,
    "relative": _relative,
    "standardised": _standard,
    "locally_relative": _local,
    "log_likelihood_ratio": lambda view, channel, sigma: 0.5 + view.blur(view.odds(channel), sigma) / 10,
    "geodesic": _flood,
    "signed_distance": lambda view, _, sigma: _squeezed(
        view.blur(view.guide.distances, sigma), view.guide.reach_mm / 2
    ),
    "shape_coordinate": _place,
}
