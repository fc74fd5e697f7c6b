"""From channels to labels: correct the bias, put the channels on one scale, and decide each voxel."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from priorseg.intensity.denoise import bilateral
from priorseg.intensity.fcm import fuzzy_centres, memberships
from priorseg.intensity.histogram import Histogram, check_classes, histogram
from priorseg.intensity.hmrf import icm, neighbour_boosts
from priorseg.intensity.mixture import Mixture
from priorseg.tissues.pure import PureClasses

_BETA = 0.2
_MOST_SWEEPS = 8
_TOLERANCE = 0.002  # share of the voxels that may still change class
# Noise is measured against the gap between the two closest classes.
_NOISES, _SIGMAS = (0.03, 0.12, 0.2, 0.4, 0.8), (0.18, 0.44, 0.6, 1.0, 1.8)
_EDGE_NOISES = 5.0


class Decision(NamedTuple):
    """Labels from 1, 0 outside the mask, and what computes each class's probabilities."""

    labels: np.ndarray
    converged: bool
    probabilities: Callable[[], np.ndarray]


def by_fcm(values: np.ndarray, known: np.ndarray, classes: int) -> Decision:
    binned = histogram(values, known)
    shares = memberships(binned.levels, fuzzy_centres(binned, classes))
    labels = binned.paint(1 + shares.argmax(axis=1).astype(np.uint8))
    return Decision(labels, True, partial(_painted, binned, shares))


def by_hmrf(values: np.ndarray, known: np.ndarray, spacing: np.ndarray, means: np.ndarray) -> Decision:
    """``values`` and ``means`` count in standard deviations of the noise.

    A mixed voxel belongs to the tissue that fills most of it, so classes meet halfway between their pure
    means. The noisier the scan, the more its neighbours' intensities and labels count.
    """
    gap = float(np.diff(means).min())
    sigma = np.interp(1 / gap, _NOISES, _SIGMAS) * spacing.min() / spacing
    binned = histogram(bilateral(values, known, sigma, _EDGE_NOISES), known, 1024)
    check_classes(binned, len(means))
    spreads = np.full(len(means), np.hypot(1.0, 0.12 * gap))
    mixture = Mixture(means, spreads, np.ones(len(means)))
    likelihoods = mixture.likelihoods(binned.levels)
    labels = binned.paint(1 + likelihoods.argmax(axis=1).astype(np.uint8))
    _, converged = icm(labels, binned, spacing, mixture, _BETA, _MOST_SWEEPS, _TOLERANCE)
    return Decision(labels, converged, partial(_posteriors, binned, likelihoods, labels, spacing))


def _painted(binned: Histogram, table: np.ndarray) -> np.ndarray:
    """A map for each column of a table with a row a bin."""
    return np.array([binned.paint(column) for column in table.T.astype(np.float32)])


def _posteriors(
    binned: Histogram, likelihoods: np.ndarray, labels: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    odds = _painted(binned, likelihoods)
    for label, own in enumerate(odds, 1):
        for axis, boost in enumerate(neighbour_boosts(spacing, _BETA)):
            along, agrees = own.swapaxes(0, axis), (labels == label).swapaxes(0, axis)
            along[1:][agrees[:-1]] *= boost
            along[:-1][agrees[1:]] *= boost
    odds /= np.maximum(odds.sum(axis=0), 1e-30)
    return odds


def on_one_scale(channels: list[np.ndarray], pure: PureClasses) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's place on the path through the classes' means, and those means' own, in units of noise.

    A voxel that mixes two tissues lies between their means, so the path keeps what matters of all channels.
    """
    corners = (pure.means / pure.noise).astype(np.float32)
    lengths = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    stations = np.append(np.float32(0), lengths.cumsum())
    away = [
        channel * np.float32(1 / noise) - start
        for channel, noise, start in zip(channels, pure.noise, corners[0], strict=True)
    ]
    if len(away) == 1:
        return away[0], stations
    place, nearest = np.zeros_like(away[0]), np.full_like(away[0], np.inf)
    for number, (step, length) in enumerate(zip(np.diff(corners, axis=0), lengths, strict=True)):
        along = sum(each * part for each, part in zip(away, step / length, strict=True))
        # The path runs on beyond both its ends.
        along = np.clip(
            along, -np.inf if number == 0 else 0, np.inf if number == len(lengths) - 1 else length
        )
        distance = sum((each - along * part) ** 2 for each, part in zip(away, step / length, strict=True))
        np.copyto(place, along + stations[number], where=distance < nearest)
        nearest = np.minimum(nearest, distance)
        away = [each - part for each, part in zip(away, step, strict=True)]
    return place, stations
