"""Coarse to fine: let the contour do its travelling where voxels are few."""

from dataclasses import replace

import numpy as np

from priorseg.image.filters import resize
from priorseg.levelset.solver import Contour, Costs, Stop, evolve
from priorseg.progress import Progress, portion, silent

_FEW_VOXELS = 20_000
_NARROWEST = 24  # a shorter axis is not halved


def evolve_far(
    phi: np.ndarray, costs: Costs, spacing: np.ndarray, max_iterations: int, progress: Progress = silent
) -> Contour:
    """``evolve``, starting from the result on every second voxel, and so on down."""
    strides = np.where((spacing < 1.5 * spacing.min()) & (np.array(phi.shape) >= _NARROWEST), 2, 1)
    every = tuple(slice(None, None, stride) for stride in strides)
    if phi.size > _FEW_VOXELS and strides.max() > 1 and (phi[every] < 0).any():
        maps = {
            name: array[every]
            for name in ("fixed", "edge", "bins")
            if (array := getattr(costs, name)) is not None
        }
        coarse = evolve_far(
            phi[every], replace(costs, **maps), spacing * strides, max_iterations, portion(progress, 0, 0.3)
        )
        if coarse.stop is not Stop.VANISHED:
            phi, progress = resize(coarse.phi, phi.shape), portion(progress, 0.3, 1)
    return evolve(phi, costs, spacing, max_iterations, progress)
