"""All that the hybrid needs of a training case: the whole scan coarsely, and each structure finely."""

import numpy as np

from priorseg.image.box import Box
from priorseg.image.labels import label_boxes
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.cascade.band import MOST_VOXELS
from priorseg.learned.cascade.locator import Overview
from priorseg.learned.cascade.train_structure import CloseUp
from priorseg.learned.data.cases import Case
from priorseg.learned.data.fingerprint import Profile, Survey

_CLOSE_UP_RADII = 1.1  # how much of the scan is kept around a structure


def extract(case: Case, survey: Survey) -> tuple[Overview, list[CloseUp | None]]:
    """The overview, and a close-up of each structure that the case holds."""
    images, labelled, complete = case.load()
    scan, (labels, native) = survey.convention.scan(images), survey.convention.turned(labelled)
    boxes = dict(label_boxes(labels, [profile.label for profile in survey.profiles]))

    def share(label: int, lattice: Lattice) -> np.ndarray:
        if label not in boxes:
            return np.zeros(lattice.shape, np.float32)
        box = boxes[label].grown(2 * lattice.spacing / native.spacing).clipped(Box.whole(native.shape))
        return resample(labels[box.slices] == label, native.part(box), lattice)

    def close_up(profile: Profile) -> CloseUp:
        own = native.part(boxes[profile.label])
        margin = max(_CLOSE_UP_RADII * profile.radius_mm, 10 * profile.rough.unit_mm)
        block = (own.low - margin, own.high + margin) if profile.stable else None
        lattice = native.respaced(profile.fine.spacing, block).at_most(MOST_VOXELS)
        shares = np.zeros((2, *lattice.shape), np.float32)
        for label in boxes:
            shares[int(label != profile.label)] += share(label, lattice)
        return CloseUp(scan.on(lattice), shares, lattice, native)

    coarse = native.respaced(survey.coarse.spacing)
    overview = Overview(
        scan.on(coarse),
        np.array([share(each.label, coarse) for each in survey.profiles]),
        coarse,
        [complete or each.label in boxes for each in survey.profiles],
    )
    return overview, [close_up(each) if each.label in boxes else None for each in survey.profiles]
