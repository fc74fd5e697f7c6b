"""The voxel classifier of Afifi et al.: a Fisher discriminant on wavelet packet energies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorseg.features.patch import Patch, Scale
from priorseg.features.wavelet import WaveletPacket


@dataclass(frozen=True)
class WaveletFisher:
    """A packet for each channel, and a discriminant for each structure."""

    spacing: np.ndarray
    packets: tuple[WaveletPacket, ...]
    discriminants: tuple[np.ndarray, ...]

    @property
    def scale(self) -> Scale:
        return Scale(self.spacing, float(self.spacing.min()))

    def __len__(self) -> int:
        return len(self.discriminants)

    def logits(self, patch: Patch, voxels: np.ndarray) -> np.ndarray:
        rows = energies(self.packets, patch.values)
        logits = np.empty((len(self), len(voxels)), np.float32)
        for row, discriminant in zip(logits, self.discriminants, strict=True):
            row[...] = (discriminant[:-1].astype(np.float32) @ rows + discriminant[-1])[voxels]
        return logits


def energies(packets: Sequence[WaveletPacket], channels: np.ndarray) -> np.ndarray:
    """A row a band of each channel, and a column a voxel."""
    pairs = zip(packets, channels, strict=True)
    return np.array([band.ravel() for packet, channel in pairs for band in packet.energies(channel)])


def fisher(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The discriminant between two sets of rows, its offset last. It is positive for ``inside``."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    is_inside = np.repeat([True, False], [len(inside), len(outside)])
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=[0.5, 0.5])
    model.fit(np.vstack([inside, outside]), is_inside)
    return np.append(model.coef_, model.intercept_)
