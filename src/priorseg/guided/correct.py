"""Mending a finished mask near a mark, and nowhere else."""

import numpy as np

from priorseg.guided.prompt import Prompt, paint
from priorseg.guided.scene import Scene
from priorseg.image.box import Box
from priorseg.image.distance import distance_to, geodesic_distance
from priorseg.image.filters import resize
from priorseg.image.labels import ball_radius, count
from priorseg.intensity.histogram import quantiles

_ACROSS = {2: 160, 3: 56}
_LEAST_REACH_VOXELS = 16
_ALIKE = 0.4  # of the usual difference from the marks
_DEEPER = 1.5  # voxels this many times deeper than the marks are not in question
_EDGE_TOLL = 3.0
_SHARE = 1.5  # the marks take what is up to this many times further from them than from what is certain


def corrected(array: np.ndarray, spacing: np.ndarray, mask: np.ndarray, prompt: Prompt) -> np.ndarray:
    """``mask`` with what lies at each seed added, and what lies at the marks to avoid taken away."""
    mask, whole = mask.copy(order="K"), Box.whole(mask.shape)
    radius_mm = ball_radius(count(mask) * spacing.prod(), mask.ndim)
    reach_mm = max(radius_mm, _LEAST_REACH_VOXELS * spacing.min())
    for marks, adding in [*((seed, True) for seed in prompt.seeds), (prompt.avoid, False)]:
        if len(marks):
            box = Box.of_points(marks).grown(reach_mm / spacing).clipped(whole)
            scene = Scene(array, spacing, box, _ACROSS[mask.ndim], 0.0)
            change = _mistaken(
                scene, resize(mask[box.slices] != adding, scene.shape) > 0.5, scene.paint(marks)
            )
            mask[box.slices][(scene.enlarged(change) > 0.5) | paint(marks, box)] = adding
    return np.asarray(mask & np.isfinite(array)) if array.dtype.kind == "f" else mask


def _mistaken(scene: Scene, side: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The part of ``side`` that belongs on the other, as the marks on it do.

    The marks compete for it with the voxels that are beyond doubt: unlike them, much deeper, or out of reach.
    """
    if not (marked := marked & side).any():
        return marked
    smooth, depth = scene.blur(scene.values, 0.02, at_least=0.7), distance_to(~side, scene.spacing)
    away, own_depth = np.abs(smooth - np.median(smooth[marked])), min(depth[marked].max(), scene.radius_mm)
    tolerance = _ALIKE * quantiles(away, 0.7)[0] + quantiles(np.abs(scene.values - smooth), 0.5)[0] + 1e-6
    beyond = distance_to(marked, scene.spacing) > 0.95 * scene.radius_mm
    certain = (
        side & ~marked & ((away > tolerance) | (depth > _DEEPER * own_depth + scene.spacing.min()) | beyond)
    )
    # Narrow places cost more, so the cut falls on a neck.
    toll = np.where(side, 1 / depth.clip(0.2 * own_depth, own_depth), 1e3)
    theirs, ours = (
        geodesic_distance(sources, smooth / tolerance * _EDGE_TOLL, toll, scene.spacing)
        for sources in (marked, certain)
    )
    taken = side & (theirs < _SHARE * ours)
    # It overlaps the old outline, so that no seam is left along it.
    return np.asarray(distance_to(taken, scene.spacing) < distance_to(side & ~taken, scene.spacing))
