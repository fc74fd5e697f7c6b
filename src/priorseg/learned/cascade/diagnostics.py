"""What the hybrid can notice about its own result, with no truth to compare it to."""

from typing import NamedTuple

import numpy as np

from priorseg.classifiers.probe_trees import chance
from priorseg.image.filters import blur
from priorseg.image.lattice import Lattice, resample
from priorseg.intensity.histogram import quantiles
from priorseg.learned.cascade.band import CERTAIN, Verdict
from priorseg.learned.cascade.structure import Finding, agreement
from priorseg.learned.data.preprocessing import Scan

_BINS = 32


class Doubts(NamedTuple):
    """Each runs from 0, for nothing amiss, to 1."""

    misfit: float  # between the mask and the nearest learned shape
    rivalry: float  # how nearly a fit elsewhere won
    drift: float  # from the first round to the last
    reworking: float  # from the last round to the fine pass
    vagueness: float  # the Dice that the voxels' own chances expect to lose
    unlocated: float  # between the mask and the locator's chances
    blending: float  # the overlap of the histograms inside and just outside


class Cues(NamedTuple):
    """``sureness`` is the locator's, and ``scan_sureness`` its mean over the structures.

    ``handedness`` is how much better the shape fits than its mirror image. ``levels`` are median intensities.
    """

    doubts: Doubts
    sureness: float
    scan_sureness: float
    handedness: float
    levels: np.ndarray


def doubts_and_levels(
    finding: Finding, scan: Scan, chances: np.ndarray, coarse: Lattice
) -> tuple[Doubts, np.ndarray]:
    odds, lattice = finding.rough
    inside, values = odds > 0, scan.on(lattice)
    shell = ~inside & (blur(inside, 1.5) > 0.03)
    near = coarse.box_over(lattice.low, lattice.high)
    share = resample(inside, lattice, coarse.part(near))
    doubts = Doubts(
        max(1 - finding.fitness, 0.0),
        finding.rivalry,
        1 - agreement(finding.first, finding.rough),
        1 - agreement(finding.rough, finding.verdict),
        1 - _expected_dice(finding.rough),
        float(1 - 2 * np.minimum(share, chances[near.slices]).sum() / (share.sum() + chances.sum())),
        min(_overlap(channel[inside], channel[shell]) for channel in values),
    )
    return doubts, np.array([quantiles(channel[inside], 0.5)[0] for channel in values])


def _expected_dice(verdict: Verdict) -> float:
    # Pieces that were cut away sit at half of certainty, and do not count.
    chances, inside = chance(verdict.odds) * (verdict.odds > 0.01 - CERTAIN / 2), verdict.odds > 0
    return float(2 * chances[inside].sum() / (inside.sum() + chances.sum()))


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    if not second.size:
        return 1.0
    low, high = quantiles(np.concatenate([first, second]), 0.02, 0.98)
    shares = (
        np.histogram(each.clip(low, high), _BINS, (low, high + 1e-3))[0] / each.size
        for each in (first, second)
    )
    return float(np.minimum(*shares).sum())
