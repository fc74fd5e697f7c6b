"""``auto`` in a box: the network and the class-prior level sets fail on different objects, so both vote."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from priorseg.guided.auto.proposal import propose, refined
from priorseg.guided.auto.windows import CERTAIN, Estimate, Windows
from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.image.filters import blur
from priorseg.image.labels import main_pieces
from priorseg.intensity.histogram import quantiles
from priorseg.networks.encoding import BOX_MARGIN
from priorseg.parallel import side_by_side

_BRIGHTEST = {2: 0.9, 3: 0.96}  # the quantile of a box's intensities that a thin, bright object reaches
_BRIGHT_HANDICAP = 0.05  # in Dice: the brightest thing in a box is seldom the one that is meant
_PLAIN_SHARE = 0.2  # of the network's vote, for its estimate from the box alone
# The proposal's share of the vote: so much if the network bears it out, and so much more in a faint roi.
_BORNE_OUT_SHARE, _FAINT_SHARE = 0.85, 0.3
_POWER = 4
_REFINED_SHARE = 0.6
_GENEROSITY = 0.08  # the fall of the threshold in a faint roi: people draw around a fading edge
_GEN0 = 0.02


def in_box(windows: Windows, box: Box) -> Estimate:
    """The object in ``box``, which holds any marks on the object."""
    array, spacing, marks = windows.array, windows.spacing, windows.inside
    window = windows.centred(np.mean(box, axis=0), np.multiply(box.shape, 1 + 2 * BOX_MARGIN))
    plain, proposal = side_by_side(
        lambda: windows.predict(window, box=box), lambda: propose(array, spacing, box, marks)
    )
    led, bright = side_by_side(
        lambda: windows.predict(window, proposal, box, mirrored=True),
        lambda: windows.predict(window, _brightest(plain, box), box),
    )
    if _merit(bright, box) - _BRIGHT_HANDICAP > max(_merit(plain, box), _merit(led, box)):
        plain = led = bright
    probability = _mixed(expit(led.values), expit(plain.values), _PLAIN_SHARE)

    proposed = proposal.on(window, probability.shape)
    agreement = Field(window, proposed > 0.5).dice(led)
    share = _BORNE_OUT_SHARE * agreement**_POWER + _FAINT_SHARE * proposal.faintness
    probability = _mixed(probability, proposed, min(share, 1))
    generosity = _GEN0 + _GENEROSITY * proposal.faintness
    mask = refined(array, spacing, box, marks, Field(window, probability + generosity), proposal.faintness)
    probability = _mixed(probability, blur(mask.on(window, probability.shape), 0.7), _REFINED_SHARE)
    logits = logit(probability.clip(expit(-CERTAIN), expit(CERTAIN))) - logit(0.5 - generosity)
    return replace(led, values=logits.astype(np.float32)).marked_pieces(marks)


def _mixed(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    return np.asarray(first + np.float32(share) * (second - first))


def _brightest(seen: Estimate, box: Box) -> Field:
    """A start for a bone or a vessel that curves around the middle of its box."""
    image, within = blur(seen.image, 0.6), Field.filling(box).on(seen.box, seen.image.shape) > 0
    usual, bright = quantiles(image[within], 0.5, _BRIGHTEST[image.ndim])
    return Field(seen.box, main_pieces(within & (image > (usual + bright) / 2)))


def _merit(estimate: Estimate, box: Box) -> float:
    """The expected Dice, less the mean gap between the object and the faces of the box, in its widths."""
    if not estimate.voxels:
        return -1.0
    return estimate.expected_dice - float((np.abs(np.subtract(estimate.bounds(), box)) / box.shape).mean())
