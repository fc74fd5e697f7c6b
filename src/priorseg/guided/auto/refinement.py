"""A second opinion on a whole object, from the class prior: it takes in what is like the rest."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from priorseg.guided.auto.proposal import refined
from priorseg.guided.auto.windows import Estimate, Windows, as_logits
from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.image.filters import blur

_SLACK = 0.08  # of the object's extent: room for the contour
_SHARE = 0.7


def with_class_prior(windows: Windows, estimate: Estimate) -> Estimate:
    """The estimate, blended with the mask that a level set finds near it."""
    if not estimate.voxels:
        return estimate
    (low, high), probability = estimate.bounds(), expit(estimate.values)
    box = Box.between(low, high).grown(_SLACK * (high - low)).clipped(Box.whole(windows.array.shape))
    mask = refined(windows.array, windows.spacing, box, windows.inside, Field(estimate.box, probability))
    probability += np.float32(_SHARE) * (blur(mask.on(estimate.box, probability.shape), 0.7) - probability)
    return replace(estimate, values=as_logits(probability)).marked_pieces(windows.inside)
