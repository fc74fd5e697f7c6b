"""The texture features of Afifi et al.: local energies of an undecimated wavelet packet transform."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pywt

from priorseg.image.filters import Taps, filter_axes

_WAVELET = "db2"
_WINDOW = 5  # 2m + 1 in equation 9


@dataclass(frozen=True)
class WaveletPacket:
    """The low and the high pass, and which second-level band was chosen in each first-level band."""

    filters: np.ndarray
    window: int
    choices: np.ndarray

    @classmethod
    def learn(cls, images: Sequence[np.ndarray]) -> WaveletPacket:
        """Choose the second-level bands with the most variance once, so that features keep their meaning."""
        filters = np.array(pywt.Wavelet(_WAVELET).filter_bank[:2]) / np.sqrt(2)
        variances = [
            [[second.var() for second in bands(first, filters, 2)] for first in bands(image, filters, 1)]
            for image in images
        ]
        return cls(filters, _WINDOW, np.sum(variances, axis=0).argmax(axis=1))

    def energies(self, image: np.ndarray) -> Iterator[np.ndarray]:
        """Equation 9 for each first-level band and its chosen second-level band."""
        box = np.full(self.window, 1 / self.window)
        for first, choice in zip(bands(image, self.filters, 1), self.choices, strict=True):
            passes = self.filters[list(np.unravel_index(choice, (2,) * image.ndim))]
            for band in first, _convolve(first, passes, 2):
                yield _convolve(band**2, [box] * image.ndim, 1)


def bands(image: np.ndarray, filters: np.ndarray, step: int) -> Iterator[np.ndarray]:
    """One undecimated level: a low or a high pass along each axis, with taps ``step`` voxels apart."""
    for passes in np.ndindex((2,) * image.ndim):
        yield _convolve(image, filters[list(passes)], step)


def _convolve(image: np.ndarray, kernels: Sequence[np.ndarray] | np.ndarray, step: int) -> np.ndarray:
    span = (len(kernels[0]) - 1) * step
    filters = []
    for length, kernel in zip(image.shape, kernels, strict=True):
        weights = np.zeros((length, span + 1), np.float32)
        weights[:, ::step] = kernel[::-1]
        filters.append(Taps(np.arange(length), weights))
    return filter_axes(np.pad(image, (span // 2, span - span // 2), "symmetric"), filters)
