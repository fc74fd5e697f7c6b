"""The variants of Hmida et al.: Chan-Vese alone, or steered by a reference from a classifier.

    dphi/dt = delta(phi) * (w * [mu * curvature + nu + l1 (f - c1)^2 - l2 (f - c2)^2] + (1 - w) * ref)

Both squares are divided by ``(c1 - c2)^2``, so that ``w`` means the same on any intensity scale.
"""

from dataclasses import replace

import numpy as np

from priorseg.guided.chan_vese.reference import class_reference, scribble_reference
from priorseg.guided.settings import SCRIBBLED, Settings
from priorseg.image.box import Box
from priorseg.image.distance import distance_to
from priorseg.image.field import cells
from priorseg.image.labels import main_pieces
from priorseg.image.lattice import Lattice, ellipse
from priorseg.intensity.background import foreground
from priorseg.intensity.histogram import Histogram, histogram
from priorseg.levelset.pyramid import evolve_far
from priorseg.levelset.solver import Contour, Costs, Table, evolve, level_set
from priorseg.progress import Progress
from priorseg.prompts import Prompt

_START_SIZE = 0.8  # of the ellipse in the box
_CLICK_VOXELS = 3  # the radius of the ball that starts at a mark
_HOLE_COST = 0.25


def outline_chan_vese(
    array: np.ndarray, spacing: np.ndarray, prompt: Prompt, settings: Settings, progress: Progress
) -> tuple[Contour, Settings]:
    """The contour over all of ``array``, and the settings with every choice filled in."""
    # With no prompt, the object is its classes all over the scan, numbered as ``tissue`` numbers them.
    everywhere = not prompt
    whole, known = Box.whole(array.shape), foreground(array) if everywhere else np.isfinite(array)
    binned = histogram(array, known)
    seeds, avoid = cells(prompt.inside, whole), cells(prompt.outside, whole)
    barred = avoid | ~known
    if prompt.box:
        allowed = np.zeros(array.shape, bool)
        allowed[prompt.box.slices] = True
        barred |= ~allowed
    start = _start(prompt, whole, spacing) & ~barred

    if settings.method in ("cv-fcm", "cv-hmrf"):
        reference, settings = class_reference(binned, spacing, start, settings)
    elif settings.method in SCRIBBLED:
        reference = scribble_reference(binned, spacing, prompt, settings)
    else:
        reference = np.zeros(array.shape, np.float32)
    if everywhere:
        start = reference < 0
    fixed = reference * np.float32(1 - settings.weight)
    fixed[barred], fixed[seeds & known] = np.inf, -np.inf
    if settings.smoothness is None:
        settings = replace(settings, smoothness=float(spacing.min()))
    assert settings.smoothness is not None
    table = _chan_vese(binned, settings)
    costs = Costs(
        fixed,
        settings.weight * settings.smoothness,
        None,
        binned.bins,
        len(binned.levels) + 1,
        table,
        _HOLE_COST,
    )
    solve = evolve if everywhere else evolve_far  # thin folds would be lost on a coarser grid
    contour = solve(level_set(start), costs, spacing, settings.max_iterations, progress)
    heart = seeds if prompt.seeds else start
    return Contour(level_set(main_pieces(contour.mask, heart)), contour.stop), settings


def _chan_vese(binned: Histogram, settings: Settings) -> Table:
    levels = binned.levels

    def table(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        inner, outer = (levels @ counts[:-1] / max(counts[:-1].sum(), 1) for counts in (inside, outside))
        misfit = (
            settings.inside_weight * (levels - inner) ** 2 - settings.outside_weight * (levels - outer) ** 2
        )
        scale = max((inner - outer) ** 2, (binned.width / 100) ** 2)
        return np.append(settings.weight * (settings.area_weight + misfit / scale), 0)

    return table


def _start(prompt: Prompt, whole: Box, spacing: np.ndarray) -> np.ndarray:
    """The rough mask and a ball around each seed; failing those, the ellipse in the box."""
    start = cells(prompt.marks(prompt.rough), whole)
    for seed in prompt.seeds:
        near = Box.of_points(seed).grown(_CLICK_VOXELS).clipped(whole)
        start[near.slices] |= distance_to(cells(seed, near), spacing) <= _CLICK_VOXELS * spacing.min()
    if start.any() or not prompt.box:
        return start
    voxels = Lattice(whole.shape, np.zeros(prompt.ndim), np.ones(prompt.ndim))
    return ellipse(
        voxels.squared_radii(np.mean(prompt.box, axis=0), np.divide(prompt.box.shape, 2)), _START_SIZE**2
    )
