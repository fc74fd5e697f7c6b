"""What can be measured of an estimate with no truth at hand. No sign depends on the unit of intensity."""

import math

import numpy as np

from priorseg.guided.auto.windows import Estimate, Windows
from priorseg.image.box import Box
from priorseg.image.distance import depth
from priorseg.image.field import Field, cells
from priorseg.image.filters import blur, gradient, resize
from priorseg.image.labels import ball_radius, count
from priorseg.intensity.histogram import quantiles

Signs = dict[str, float]

_SIDE = {2: 48, 3: 24}  # of the grid on which an estimate's looks are measured
_DEPTH_SIDE = {2: 64, 3: 32}
_STABLE_LOGIT = 1.5
_DEEP = (0.5, 0.8)  # a first mark, and a later one, lies at least this share as deep as the deepest voxel
_SMALL, _HUGE = 0.15, 0.55  # shares of the scan's width
_USUAL_GAP = 0.25  # the most that even a loose box leaves at a face, in its widths


class Looks:
    """An estimate that has voxels, and its image, smoothed in proportion to its size."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate, ndim = estimate, estimate.values.ndim
        share = resize(estimate.values > 0, (_SIDE[ndim],) * ndim)
        self.mask = share >= share.max() / 2
        radius = ball_radius(count(self.mask), ndim)
        self.image = resize(estimate.image, share.shape, max(0.2 * radius, 1.2))
        self.near = blur(share, 0.12 * radius + 0.5)
        self.near /= self.near.max()
        shell = ~self.mask & (self.near > 0.02) & (self.near < 0.35)
        self.around = self.image[shell if shell.any() else self.mask]
        self.darkest, lower, self.level, upper, self.brightest = quantiles(
            self.image[self.mask], 0.05, 0.25, 0.5, 0.75, 0.95
        )
        self.span = float(np.ptp(quantiles(self.image, 0.1, 0.9))) + 1e-3
        self.spread = upper - lower + 0.01 * self.span
        self.brighter = float(np.sign(self.level - self.around).mean())  # than all around it, or -1 if darker

    def network_signs(self) -> Signs:
        logits = self.estimate.values
        stability = count(logits > _STABLE_LOGIT) / count(logits > -_STABLE_LOGIT)
        return {"expected_dice": self.estimate.expected_dice, "stability": stability}


def in_box(estimate: Estimate, box: Box) -> Signs:
    """How well an estimate suits the box that was drawn around the object."""
    looks, (low, high) = Looks(estimate), estimate.bounds()
    gaps = (np.array([low - box.low, box.high - high]) / box.shape).clip(0)
    slope = np.linalg.norm(gradient(looks.image, np.ones(len(low))), axis=0)
    rim = np.abs(looks.near - 0.5) <= max(0.25, np.abs(looks.near - 0.5).min())
    return looks.network_signs() | {
        "brighter": looks.brighter,
        "edge": math.log(slope[rim].mean() / looks.span + 1e-3),
        "uneven_gaps": float(gaps.std()),
        "wide_gaps": float((gaps - _USUAL_GAP).clip(0).mean()),
        "filling": math.log(estimate.voxels / math.prod(box.shape)),
    }


def at_mark(estimate: Estimate, windows: Windows, mark: np.ndarray, before: Field | None) -> Signs:
    """How well ``mark`` speaks for turning the mask ``before``, or none, into an estimate."""
    looks, (low, high) = Looks(estimate), estimate.bounds()
    span = float(np.sort((high - low) / windows.array.shape)[-2])
    centrality = _centrality(windows, estimate, mark, before)
    (step,) = quantiles(np.abs(looks.around - looks.level), 0.5)
    (noise,) = quantiles(np.abs(estimate.image - blur(estimate.image, 1))[estimate.values > 0], 0.5)
    grain, one_sided = math.log(noise / (step + 1e-3) + 0.02), looks.brighter**4
    marked = looks.image[cells(mark, estimate.box, looks.mask.shape)]
    return looks.network_signs() | {
        "spill": float(windows.spill(estimate).max()),
        "centrality": centrality,
        "deep_enough": min(centrality, _DEEP[before is not None]),
        "small": min(math.log(span / _SMALL), 0),
        "huge": max(math.log(span / _HUGE), 0),
        "odd_mark": math.log1p(abs(marked.mean() - looks.level) / looks.spread) if len(marked) else 0.0,
        "separation": float(np.mean((looks.around < looks.darkest) | (looks.around > looks.brightest))),
        "contrast": math.log(step / looks.spread + 0.3),
        "grain": grain,
        # A lesion is all brighter or all darker than its host, and the network doubts it for its noise.
        "one_sided": one_sided * (span > _SMALL / 1.5),
        "faint_blob": one_sided * float(np.interp(grain, (-2.3, -1.3), (0, 1))),
    }


def _centrality(windows: Windows, estimate: Field, mark: np.ndarray, before: Field | None) -> float:
    """The depth of ``mark`` in what would change, over the greatest. People mark the middle of an error."""
    box = estimate.box.joined(before.box) if before else estimate.box
    shape = (_DEPTH_SIDE[len(box.shape)],) * len(box.shape)
    changed = estimate.on(box, shape, -1) > 0
    if before:
        changed ^= before.on(box, shape) > 0.5
    depths = depth(changed, windows.spacing * box.shape / shape)
    return float(depths[cells(mark, box, shape)].max(initial=0) / (depths.max() or 1))
