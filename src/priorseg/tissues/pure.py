"""The classes' means, the noise and the bias field, all from voxels that hold one tissue alone.

Voxels on a border hold two tissues. They widen and drag a plain mixture's classes, so here they have no say.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.polynomial import legendre

from priorseg.errors import InputError
from priorseg.intensity.fcm import best_split_means
from priorseg.intensity.histogram import histogram, robust_range

_SAMPLES = 30_000
_PURE_SHARE = 0.4  # of each class: its flattest voxels
# The field starts stiff, so that it cannot take the place of the classes.
_DEGREES = (1, 1, 2, 2, 3, 3, 3, 4, 4, 4)
_PLAIN_ROUNDS = 4
_STIFFNESS = 1e-4
_FIELD_LIMITS = (0.3, 3.0)


@dataclass(frozen=True)
class PureClasses:
    """``means`` has a row a class and a column a channel; ``fields`` has their Legendre coefficients."""

    means: np.ndarray
    noise: np.ndarray
    fields: np.ndarray | None

    def field(self, channel: int, lines: list[np.ndarray]) -> np.ndarray:
        """The bias on a grid whose coordinates run from -1 to 1 across the classified block."""
        assert self.fields is not None
        field = self.fields[channel].astype(np.float32)
        for line in lines:
            field = np.tensordot(
                field, legendre.legvander(line.clip(-1, 1), max(_DEGREES)).astype(np.float32), (0, 1)
            )
        return np.asarray(field.clip(*_FIELD_LIMITS, out=field))


def fit_pure(
    channels: list[np.ndarray], known: np.ndarray, spacing: np.ndarray, classes: int, bias: bool
) -> PureClasses:
    """Alternate between classes and field. The field multiplies, so zero must mean no signal."""
    voxels = _sample(known)
    values, slopes, noise = (
        np.array(each)
        for each in zip(*(_measure(each, known, voxels, spacing) for each in channels), strict=True)
    )
    flatness = ((slopes / noise[:, None]) ** 2).sum(axis=0)
    labels = _first_labels(values, noise, classes)
    powers = np.array(
        [each for each in np.ndindex((max(_DEGREES) + 1,) * known.ndim) if sum(each) <= max(_DEGREES)]
    )
    places = (2 * voxels + 1) / np.array(known.shape)[:, None] - 1
    terms = (
        legendre.legvander(line, max(_DEGREES))[:, column]
        for line, column in zip(places, powers.T, strict=True)
    )
    basis = reduce(np.multiply, terms) if bias else np.empty((0, 0))
    fields, corrected = np.zeros((len(channels), *(max(_DEGREES) + 1,) * known.ndim)), values.copy()
    means = np.zeros((classes, len(channels)))
    for degree in _DEGREES if bias else (0,) * _PLAIN_ROUNDS:
        pure = np.zeros(len(labels), bool)
        for label in np.unique(labels):
            members = labels == label
            members &= flatness <= np.quantile(flatness[members], _PURE_SHARE)
            pure |= members
            means[label] = np.median(corrected[:, members], axis=1)
        for channel in range(len(channels) if degree else 0):
            used = powers.sum(axis=1) <= degree
            weights = _fit_field(
                basis[pure][:, used],
                values[channel, pure],
                corrected[channel, pure],
                means[:, channel],
                labels[pure],
            )
            field = basis[:, used] @ weights
            fields[channel][tuple(powers[used].T)] = weights / field.mean()
            corrected[channel] = values[channel] / (field / field.mean()).clip(*_FIELD_LIMITS)
            means[:, channel] *= field.mean()
        labels = (((corrected - means[..., None]) / noise[:, None]) ** 2).sum(axis=1).argmin(axis=0)
    if len(np.unique(means, axis=0)) < classes:
        raise InputError(f"The intensities do not fall into {classes} classes. Ask for fewer.")
    return PureClasses(means[np.argsort(means[:, 0], kind="stable")], noise, fields if bias else None)


def _sample(known: np.ndarray) -> np.ndarray:
    """Evenly spread voxels of the mask, a row an axis."""
    step = max(1, round((np.count_nonzero(known) / _SAMPLES) ** (1 / known.ndim)))
    voxels = np.array(np.nonzero(known[(slice(None, None, step),) * known.ndim])) * step
    return voxels if voxels.shape[1] > _SAMPLES / 10 or step == 1 else np.array(np.nonzero(known))


def _measure(
    channel: np.ndarray, known: np.ndarray, voxels: np.ndarray, spacing: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """At each voxel a value with less noise, and the slope; and the noise of the whole channel."""
    own, pairs = channel[tuple(voxels)].astype(np.float64), []
    for step in np.eye(known.ndim, dtype=int)[spacing < 2 * spacing.min()]:
        sides = (tuple(np.clip(voxels.T + side * step, 0, np.subtract(known.shape, 1)).T) for side in (1, -1))
        pairs.append([np.where(known[there], channel[there], own) for there in sides])
    around = np.array(pairs)
    # Central differences do not see the voxel's own noise, so choosing by them does not bias it.
    slope, mean, count = (
        np.linalg.norm(around[:, 0] - around[:, 1], axis=0),
        around.mean(axis=(0, 1)),
        2 * len(around),
    )
    noise = 1.48 * np.median(np.abs(own - mean)[slope <= np.median(slope)]) / np.sqrt(1 + 1 / count)
    low, high = robust_range(own)
    noise = max(float(noise), 2e-3 * (high - low), 1e-12)
    return (
        (own + np.clip(mean - own, -3 * noise, 3 * noise) * count / (count + 1)).clip(low, high),
        slope,
        noise,
    )


def _first_labels(values: np.ndarray, noise: np.ndarray, classes: int) -> np.ndarray:
    """Exact k-means along the direction in which the channels vary most."""
    direction = np.linalg.eigh(np.atleast_2d(np.cov(values / noise[:, None], bias=True)))[1][:, -1]
    along = (direction / noise) @ values
    centres = best_split_means(histogram(along, np.ones(len(along), bool)), classes)
    return np.asarray(np.abs(along - centres[:, None]).argmin(axis=0))


def _fit_field(
    basis: np.ndarray, values: np.ndarray, corrected: np.ndarray, means: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Least squares for ``values = field * means[labels]``, with little say for outliers."""
    expected = means[labels]
    say = 1 / np.sqrt(1 + ((corrected - expected) / (0.15 * np.ptp(means) / len(means) + 1e-12)) ** 2)
    design = basis * (say * expected)[:, None]
    normal = design.T @ design
    # A slight pull toward no bias holds the field still where no voxel speaks.
    pull = (_STIFFNESS * normal[0, 0] + 1e-12) * np.eye(len(normal))
    return np.linalg.solve(normal + pull, design.T @ (say * values) + pull[0])
