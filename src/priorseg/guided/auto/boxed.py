"""``auto`` in a box: the network and the class-prior level set fail on different objects, so both vote."""

import numpy as np
from scipy.special import expit, logit

from priorseg.guided.auto.proposal import propose
from priorseg.guided.auto.windows import CERTAIN, Estimate, Windows
from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.networks.encoding import AROUND_BOX
from priorseg.parallel import map_threads

_PROPOSAL_SHARE = 0.4


def in_box(windows: Windows, box: Box) -> Estimate:
    window = windows.around(np.array(box.low), np.array(box.high), AROUND_BOX)
    jobs = (
        lambda: windows.predict(window, box=box),
        lambda: propose(windows.array, windows.spacing, box, windows.inside),
    )
    first, proposal = map_threads(lambda job: job(), jobs)
    chances = proposal.on(window, first.values.shape)
    second = windows.predict(window, Field(window, expit(first.values) + chances > 1), box, mirrored=True)
    chances = _PROPOSAL_SHARE * chances + (1 - _PROPOSAL_SHARE) * expit(second.values)
    return Estimate(window, logit(chances).clip(-CERTAIN, CERTAIN), second.expected_dice).marked_pieces(
        windows.inside
    )
