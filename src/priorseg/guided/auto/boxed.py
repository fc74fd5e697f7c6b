"""``auto`` in a box: the networks and the class-prior level sets fail on different objects, so all vote."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from priorseg.guided.auto import ranking, signs
from priorseg.guided.auto.proposal import propose, refined
from priorseg.guided.auto.windows import CERTAIN, Estimate, Windows, as_logits
from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.image.filters import blur
from priorseg.image.labels import main_pieces
from priorseg.intensity.histogram import quantiles
from priorseg.metrics import dice
from priorseg.networks.encoding import BOX_MARGIN
from priorseg.parallel import map_threads, side_by_side

_NAMES = "network", "zoomed", "brightest", "proposal", "refined"
VOTERS = _NAMES
_BRIGHT = 0.9  # the quantile of a box's intensities that a thin, bright object reaches


def in_box(windows: Windows, box: Box) -> Estimate:
    """The object in ``box``, which holds any marks on the object."""
    array, spacing, marks = windows.array, windows.spacing, windows.inside
    window = windows.centred(np.mean(box, axis=0), np.multiply(box.shape, 1 + 2 * BOX_MARGIN))

    def by_networks() -> dict[str, Estimate]:
        first = windows.predict(window, box=box).marked_pieces(marks)
        found = {"network": first, "zoomed": windows.again(first)}
        if array.ndim == 2:  # in a volume it gains nothing
            found["brightest"] = windows.predict(window, _brightest(first, box), box).marked_pieces(marks)
        return found

    def by_class_prior() -> tuple[dict[str, Field], float]:
        proposal, faintness = propose(array, spacing, box, marks)
        return {"proposal": proposal, "refined": refined(array, spacing, box, marks, proposal)}, faintness

    voters, (proposals, faintness) = side_by_side(by_networks, by_class_prior)
    first, shape = voters["network"], voters["network"].values.shape
    for name, probability in proposals.items():
        voters[name] = replace(first, values=as_logits(blur(probability.on(window, shape), 0.5)))
    voters = {name: voters[name] for name in VOTERS if name in voters and voters[name].voxels}
    if not voters:
        return first
    votes = np.array([expit(each.on(window, shape, -CERTAIN)) for each in voters.values()])
    masks, rows = votes > 0.5, map_threads(lambda each: signs.in_box(each, box), voters.values())
    for name, mask, row in zip(voters, masks, rows, strict=True):
        row |= {other: float(other == name) for other in _NAMES[1:]}
        row["agreement"] = float(np.mean([dice(mask, other) for other in masks]))
        row["faint proposal"] = faintness * (name in proposals)
        if name in proposals:  # they know no Dice or logits of their own
            row |= {"expected_dice": 0.0, "stability": 0.0}
    shares = softmax(ranking.logits("box", list(voters.values()), rows)).astype(np.float32)
    return replace(first, values=as_logits(np.einsum("v,v...->...", shares, votes))).marked_pieces(marks)


def _brightest(seen: Estimate, box: Box) -> Field:
    """A start for a bone or a vessel that curves around the middle of its box."""
    image, within = blur(seen.image, 0.6), Field.filling(box).on(seen.box, seen.image.shape) > 0
    usual, bright = quantiles(image[within], 0.5, _BRIGHT)
    return Field(seen.box, main_pieces(within & (image > (usual + bright) / 2)))
