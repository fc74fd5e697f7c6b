"""The default learned method: locate, fit a shape, adapt to the scan's intensities, refine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from priorseg.image.box import Box
from priorseg.image.labels import label_boxes
from priorseg.image.lattice import Lattice, resample
from priorseg.model.adapt import MOST_VOXELS
from priorseg.model.cases import Case
from priorseg.model.classifier import Classifier
from priorseg.model.expert import Expert
from priorseg.model.locate import Overview, learn_to_locate, locate
from priorseg.model.refine import Claim, refine
from priorseg.model.scan import Scan
from priorseg.model.steer import Steering
from priorseg.model.survey import Survey
from priorseg.model.teach import CloseUp, teach
from priorseg.parallel import map_threads
from priorseg.progress import Progress, Step, portion
from priorseg.shape.space import ShapeSpace

_CLOSE_UP_RADII = 1.1  # how much of a training scan is kept around a structure


@dataclass(frozen=True)
class Hybrid:
    name: ClassVar = "hybrid"
    locator: tuple[Classifier, ...]
    experts: tuple[Expert, ...]

    @property
    def shapes(self) -> list[ShapeSpace | None]:
        return [expert.shape for expert in self.experts]

    @classmethod
    def learn(
        cls, cases: Sequence[Case], survey: Survey, random: np.random.Generator, progress: Progress
    ) -> Hybrid:
        progress(Step("reading the cases", 0.0))
        overviews, close_ups = zip(*map_threads(lambda case: _extract(case, survey), cases), strict=True)
        locator = learn_to_locate(overviews, *survey.coarse, random, portion(progress, 0.05, 0.35))
        if not all(profile.stable for profile in survey.profiles):
            located = [(locate(locator, each.values, each.lattice), each.lattice) for each in overviews]
            close_ups = tuple(
                [
                    each and replace(each, chances=(chances[number], lattice))
                    for number, each in enumerate(row)
                ]
                for row, (chances, lattice) in zip(close_ups, located, strict=True)
            )
        generators, done = random.spawn(len(survey.profiles)), []

        def learn_one(number: int) -> Expert:
            profile = survey.profiles[number]
            progress(Step(f"learning {profile.name}", 0.35 + 0.65 * len(done) / len(survey.profiles)))
            expert = teach(profile, [row[number] for row in close_ups if row[number]], generators[number])
            done.append(number)
            return expert

        return cls(locator, tuple(map_threads(learn_one, range(len(survey.profiles)))))

    def find(
        self, scan: Scan, steering: Steering, random: np.random.Generator, progress: Progress
    ) -> list[Claim | None]:
        progress(Step("locating", 0.0))
        lattice = scan.lattice.respaced(self.locator[0].features.spacing)
        chances = steering.steered(
            locate(self.locator, scan.on(lattice), lattice),
            lattice,
            [expert.radius_mm for expert in self.experts],
        )
        progress(Step("outlining", 0.2))
        generators = random.spawn(len(self.experts))

        def find_one(number: int) -> Claim | None:
            verdict = self.experts[number].outline(scan, chances[number], lattice, generators[number])
            return verdict and refine(verdict, scan.lattice)

        return map_threads(find_one, range(len(self.experts)))


def _extract(case: Case, survey: Survey) -> tuple[Overview, list[CloseUp | None]]:
    """All that training needs of a case: the whole scan coarsely, and each structure finely."""
    images, labelled = case.load()
    scan, (labels, native) = survey.convention.scan(images), survey.convention.turned(labelled)
    coarse = native.respaced(survey.coarse.spacing)
    boxes = dict(label_boxes(labels, [profile.label for profile in survey.profiles]))

    def share(label: int, lattice: Lattice) -> np.ndarray:
        if label not in boxes:
            return np.zeros(lattice.shape, np.float32)
        box = boxes[label].grown(2 * lattice.spacing / native.spacing).clipped(Box.whole(native.shape))
        return resample(labels[box.slices] == label, native.part(box), lattice)

    close_ups: list[CloseUp | None] = []
    for profile in survey.profiles:
        if profile.label not in boxes:
            close_ups.append(None)
            continue
        block, margin = (
            native.part(boxes[profile.label]),
            max(_CLOSE_UP_RADII * profile.radius_mm, 10 * profile.rough.unit_mm),
        )
        lattice = native.respaced(
            profile.fine.spacing, (block.low - margin, block.high + margin) if profile.stable else None
        ).at_most(MOST_VOXELS)
        others = sum(
            (share(label, lattice) for label in boxes if label != profile.label),
            np.zeros(lattice.shape, np.float32),
        )
        close_ups.append(
            CloseUp(scan.on(lattice), np.array([share(profile.label, lattice), others]), lattice, native)
        )
    shares = np.array([share(profile.label, coarse) for profile in survey.profiles])
    return Overview(scan.on(coarse), shares, coarse), close_ups
