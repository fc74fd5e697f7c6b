"""The default learned method: locate, fit a shape, adapt to the scan's intensities, refine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from priorseg.image.box import Box
from priorseg.image.labels import label_boxes
from priorseg.image.lattice import Lattice, resample
from priorseg.model.adapt import MOST_VOXELS
from priorseg.model.cases import Case
from priorseg.model.classifier import Classifier
from priorseg.model.expert import Expert, Finding
from priorseg.model.locate import Overview, learn_to_locate, locate
from priorseg.model.refine import Claim, refine
from priorseg.model.scan import Scan
from priorseg.model.steer import Steering
from priorseg.model.survey import Survey
from priorseg.model.teach import CloseUp, teach
from priorseg.parallel import map_threads
from priorseg.progress import Progress, Step, portion
from priorseg.shape.space import ShapeSpace

_SURE = 0.96
_SURE_WHEN_TURNED = 0.85
_CLOSE_UP_RADII = 1.1  # how much of a training scan is kept around a structure


class _Stance(NamedTuple):
    """A scan after so many quarter turns within its slices, and what the locator makes of it."""

    turns: int
    scan: Scan
    chances: np.ndarray
    lattice: Lattice
    sureness: float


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
        generators = random.spawn(len(survey.profiles))
        done: list[int] = []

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
        stances = [self._locate(scan, 0)]
        # Such stacks come any way up. A turn must be both surer and a better fit.
        if (
            _is_thick_stack(scan.lattice)
            and stances[0].sureness < _SURE
            and not (steering.blocks or steering.points)
        ):
            rival = max(
                (self._locate(scan, turns) for turns in (1, 2, 3)), key=lambda stance: stance.sureness
            )
            stances += [rival] * (rival.sureness > max(stances[0].sureness, _SURE_WHEN_TURNED))
        progress(Step("outlining", 0.2))
        outcomes = [(stance, self._outline(stance, steering, random)) for stance in stances]

        def merit(outcome: tuple[_Stance, list[Finding | None]]) -> float:
            fitness = np.mean([finding.fitness if finding else 0 for finding in outcome[1]])
            return float(fitness)

        stance, findings = max(outcomes, key=merit)
        progress(Step("refining", 0.8))
        claims = map_threads(
            lambda finding: finding and refine(finding.verdict, stance.scan.lattice), findings
        )
        return [claim and claim.rotated(-stance.turns, stance.scan.lattice.shape) for claim in claims]

    def _locate(self, scan: Scan, turns: int) -> _Stance:
        scan = scan.rotated(turns)
        lattice = scan.lattice.respaced(self.locator[0].features.spacing)
        chances = locate(self.locator, scan.on(lattice), lattice)
        sureness = [
            expert.sureness(each, lattice) for expert, each in zip(self.experts, chances, strict=True)
        ]
        return _Stance(turns, scan, chances, lattice, float(np.mean(sureness)))

    def _outline(
        self, stance: _Stance, steering: Steering, random: np.random.Generator
    ) -> list[Finding | None]:
        chances = steering.steered(
            stance.chances, stance.lattice, [expert.radius_mm for expert in self.experts]
        )
        jobs = zip(self.experts, chances, random.spawn(len(chances)), strict=True)
        return map_threads(lambda job: job[0].outline(stance.scan, job[1], stance.lattice, job[2]), jobs)


def _is_thick_stack(lattice: Lattice) -> bool:
    """A few thick slices, as in MR that is planned along an organ and not along the body."""
    return lattice.spacing[-1] > 3 * lattice.spacing[0] and len(lattice.shape) == 3 and lattice.shape[2] <= 24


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
