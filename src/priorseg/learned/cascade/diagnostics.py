"""Measuring the quality features of a candidate."""

from dataclasses import replace

import numpy as np

from priorseg.classifiers.voxel import sigmoid
from priorseg.image.filters import blur
from priorseg.image.lattice import Lattice, resample
from priorseg.intensity.histogram import overlap, quantiles
from priorseg.learned.cascade.logits import PRUNED, LogitMap
from priorseg.learned.cascade.search import fit_shape
from priorseg.learned.cascade.structure import Candidate
from priorseg.learned.data.preprocessing import Scan
from priorseg.learned.quality.features import ErrorSignals
from priorseg.shape.space import ShapeSpace

_BINS = 32


def errors_and_intensities(
    candidate: Candidate, scan: Scan, located: np.ndarray, coarse: Lattice
) -> tuple[ErrorSignals, np.ndarray]:
    """``located`` is the locator's probability, on ``coarse``."""
    inside, lattice = candidate.rough.mask, candidate.rough.lattice
    values = scan.on(lattice)
    shell = ~inside & (blur(inside, 1.5) > 0.03)
    near = coarse.box_over(lattice.low, lattice.high)
    soft = resample(inside, lattice, coarse.part(near))
    shared = np.minimum(soft, located[near.slices]).sum()
    errors = ErrorSignals(
        shape_misfit=max(1 - candidate.fitness, 0.0),
        ambiguity=candidate.ambiguity,
        drift=1 - candidate.first.dice(candidate.rough),
        fine_change=1 - candidate.rough.dice(candidate.fine),
        uncertainty=1 - _expected_dice(candidate.rough),
        locator_mismatch=float(1 - 2 * shared / (soft.sum() + located.sum())),
        histogram_overlap=min(_overlap(channel[inside], channel[shell]) for channel in values),
    )
    return errors, np.array([quantiles(channel[inside], 0.5)[0] for channel in values])


def chirality(candidate: Candidate, shape: ShapeSpace, scan: Scan, random: np.random.Generator) -> float:
    """How much worse the shape fits the candidate with left and right swapped."""
    logits, lattice = candidate.rough
    axis = scan.transform.left_right_axis
    low = lattice.low.copy()
    low[axis] = scan.lattice.high[axis] - lattice.high[axis]
    mirrored = LogitMap(np.ascontiguousarray(np.flip(logits, axis)), replace(lattice, low=low))
    return candidate.fitness - fit_shape(shape, mirrored.target(scan.lattice), random).fitness


def _expected_dice(result: LogitMap) -> float:
    probability = sigmoid(result.logits) * (result.logits > 0.01 + PRUNED)
    return float(2 * probability[result.mask].sum() / (result.mask.sum() + probability.sum()))


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    low, high = quantiles(np.concatenate([first, second]), 0.02, 0.98)
    counts = [np.histogram(each.clip(low, high), _BINS, (low, high + 1e-3))[0] for each in (first, second)]
    return overlap(*counts)
