"""All that the hybrid keeps of a training case: the whole scan coarsely, and each structure finely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorseg.image.box import Box
from priorseg.image.labels import label_boxes
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.data.cases import Case
from priorseg.learned.data.fingerprint import Fingerprint, StructurePlan
from priorseg.shape.overlap import Target

MOST_VOXELS = 3_000_000  # in one crop or patch
_MARGIN_RADII = 1.1  # how much of the scan is kept around a structure


class LowResCase(NamedTuple):
    """A whole scan, with a soft label a structure. One that is not ``known`` may be there unlabelled."""

    values: np.ndarray
    soft_labels: np.ndarray
    lattice: Lattice
    known: Sequence[bool]


class StructureCrop(NamedTuple):
    """The part of ``scan`` around one structure, with its soft label and that of all the others."""

    values: np.ndarray
    soft_labels: np.ndarray
    lattice: Lattice
    scan: Lattice

    def respaced(self, spacing: np.ndarray) -> "StructureCrop":
        lattice = self.lattice.respaced(spacing)
        values = np.array([resample(each, self.lattice, lattice) for each in self.values])
        soft_labels = np.array([resample(each, self.lattice, lattice) for each in self.soft_labels])
        return StructureCrop(values, soft_labels, lattice, self.scan)

    @property
    def target(self) -> Target:
        lattice, own = self.lattice, self.soft_labels[0]
        box = lattice.box_over(*lattice.around(own > 0, 0.25 * (lattice.high - lattice.low).min()))
        return Target(np.ascontiguousarray(own[box.slices]), lattice.part(box), self.scan)


def extract(case: Case, fingerprint: Fingerprint) -> tuple[LowResCase, dict[int, StructureCrop]]:
    """The case at low resolution, and a crop for each label that it holds."""
    loaded = case.load()
    scan, labels = loaded.preprocessed(fingerprint.preprocessing)
    native, plans = scan.lattice, fingerprint.plans
    boxes = dict(label_boxes(labels, [plan.label for plan in plans]))

    def soft_label(label: int, lattice: Lattice) -> np.ndarray:
        if label not in boxes:
            return np.zeros(lattice.shape, np.float32)
        box = boxes[label].grown(2 * lattice.spacing / native.spacing).clipped(Box.whole(native.shape))
        return resample(labels[box.slices] == label, native.part(box), lattice)

    def crop(plan: StructurePlan) -> StructureCrop:
        own = native.part(boxes[plan.label])
        margin = max(_MARGIN_RADII * plan.radius_mm, 10 * plan.rough.unit_mm)
        block = (own.low - margin, own.high + margin) if plan.has_shape else None
        lattice = native.respaced(plan.fine.spacing, block).at_most(MOST_VOXELS)
        soft_labels = np.zeros((2, *lattice.shape), np.float32)
        for label in boxes:
            soft_labels[int(label != plan.label)] += soft_label(label, lattice)
        return StructureCrop(scan.on(lattice), soft_labels, lattice, native)

    coarse = native.respaced(fingerprint.coarse.spacing)
    soft_labels = np.array([soft_label(plan.label, coarse) for plan in plans])
    known = [loaded.complete or plan.label in boxes for plan in plans]
    crops = {plan.label: crop(plan) for plan in plans if plan.label in boxes}
    return LowResCase(scan.on(coarse), soft_labels, coarse, known), crops
