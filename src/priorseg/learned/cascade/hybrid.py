"""The default learned method: locate, fit a shape, adapt to the scan's intensities, refine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from priorseg.classifiers.probe_trees import Classifier
from priorseg.image.lattice import Lattice
from priorseg.learned.cascade.diagnostics import Cues, doubts_and_levels
from priorseg.learned.cascade.locator import learn_to_locate, locate
from priorseg.learned.cascade.refine import Claim, refine
from priorseg.learned.cascade.structure import Expert, Finding
from priorseg.learned.cascade.train_structure import teach
from priorseg.learned.data.cases import Case
from priorseg.learned.data.crops import extract
from priorseg.learned.data.fingerprint import Survey
from priorseg.learned.data.preprocessing import Scan
from priorseg.learned.guidance import Steering
from priorseg.parallel import map_threads
from priorseg.progress import Progress, Step, portion
from priorseg.shape.space import ShapeSpace

_SURE = 0.96  # a locator that is this sure is not asked about other turns
_SURE_WHEN_TURNED = 0.85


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
        overviews, close_ups = zip(*map_threads(lambda case: extract(case, survey), cases), strict=True)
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
        upright = self._locate(scan, 0)
        stances = [upright, *([] if steering.blocks or steering.points else self._surer_turn(upright))]
        progress(Step("outlining", 0.2))
        outcomes = [(stance, self._outline(stance, steering, random)) for stance in stances]
        stance, findings = max(outcomes, key=lambda pair: sum(each.fitness for each in pair[1] if each))
        progress(Step("refining", 0.8))
        generators = random.spawn(len(findings))

        def claimed(number: int) -> Claim | None:
            expert, finding, chances = self.experts[number], findings[number], stance.chances[number]
            claim = finding and refine(finding.verdict, stance.scan.lattice)
            if not (finding and claim):
                return None
            doubts, levels = doubts_and_levels(finding, stance.scan, chances, stance.lattice)
            handedness = expert.handedness(finding, stance.scan, generators[number])
            cues = Cues(doubts, expert.sureness(chances, stance.lattice), stance.sureness, handedness, levels)
            return claim._replace(cues=cues).rotated(-stance.turns, stance.scan.lattice.shape)

        return map_threads(claimed, range(len(findings)))

    def _locate(self, scan: Scan, turns: int) -> _Stance:
        scan = scan.rotated(turns)
        lattice = scan.lattice_at(self.locator[0].features.spacing)
        chances = locate(self.locator, scan.on(lattice), lattice)
        sureness = [
            expert.sureness(each, lattice) for expert, each in zip(self.experts, chances, strict=True)
        ]
        return _Stance(turns, scan, chances, lattice, float(np.mean(sureness)))

    def _surer_turn(self, upright: _Stance) -> list[_Stance]:
        """The best quarter turn of a thick stack, which may come any way up, if it beats the upright one."""
        if upright.sureness >= _SURE or not _is_thick_stack(upright.scan.lattice):
            return []
        best = max((self._locate(upright.scan, turns) for turns in (1, 2, 3)), key=lambda each: each.sureness)
        return [best] if best.sureness > max(upright.sureness, _SURE_WHEN_TURNED) else []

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
