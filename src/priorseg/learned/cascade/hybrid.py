"""The default learned method: locate, fit a shape, classify the voxels around it, refine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from priorseg.classifiers.voxel import VoxelClassifier
from priorseg.image.lattice import Lattice
from priorseg.learned.cascade.diagnostics import chirality, errors_and_intensities
from priorseg.learned.cascade.locator import locate, train_locator
from priorseg.learned.cascade.refine import refine
from priorseg.learned.cascade.structure import Candidate, StructureModel
from priorseg.learned.cascade.train_structure import train_structure
from priorseg.learned.data.cases import Case
from priorseg.learned.data.crops import extract
from priorseg.learned.data.fingerprint import Fingerprint
from priorseg.learned.data.preprocessing import Scan
from priorseg.learned.guidance import Guidance
from priorseg.learned.prediction import Prediction, StructurePrediction
from priorseg.learned.quality.features import QualityFeatures
from priorseg.parallel import map_threads
from priorseg.progress import Progress, Step, portion

_UPRIGHT_FROM = 0.96  # with this mean top probability, no turns are tried
_TURNED_FROM = 0.85  # and a turn needs this much


class _Located(NamedTuple):
    """A scan in one orientation, with the locator's map and top probability for each structure."""

    scan: Scan
    probabilities: np.ndarray
    lattice: Lattice
    tops: list[float]

    @property
    def mean_top(self) -> float:
        return float(np.mean(self.tops))


@dataclass(frozen=True)
class Hybrid:
    name: ClassVar = "hybrid"
    locator: tuple[VoxelClassifier, ...]
    structures: tuple[StructureModel, ...]

    @classmethod
    def train(
        cls, cases: Sequence[Case], fingerprint: Fingerprint, random: np.random.Generator, progress: Progress
    ) -> "Hybrid":
        progress(Step("reading the cases", 0.0))
        low_res, crops = zip(*map_threads(lambda case: extract(case, fingerprint), cases), strict=True)
        locator = train_locator(low_res, fingerprint.coarse, random, portion(progress, 0.05, 0.35))
        plans = fingerprint.plans
        shapeless = {case for plan in plans if not plan.has_shape for case in plan.cases}
        maps = {case: locate(locator, low_res[case].values, low_res[case].lattice) for case in shapeless}
        generators = random.spawn(len(plans))
        done: list[int] = []

        def train_one(number: int) -> StructureModel:
            plan = plans[number]
            progress(Step(f"learning {plan.name}", 0.35 + 0.65 * len(done) / len(plans)))
            located = [(maps[n][number], low_res[n].lattice) for n in plan.cases if not plan.has_shape]
            own = [crops[n][plan.label] for n in plan.cases]
            model = train_structure(plan, own, located, generators[number])
            done.append(number)
            return model

        return cls(locator, tuple(map_threads(train_one, range(len(plans)))))

    def predict(
        self, scan: Scan, guidance: Guidance, random: np.random.Generator, progress: Progress
    ) -> Prediction:
        progress(Step("locating", 0.0))
        upright = self._locate(scan)
        orientations = [upright, *([] if guidance.prompt else self._likelier_turn(upright))]
        progress(Step("outlining", 0.2))
        outcomes = [(each, self._outline(each, guidance, random)) for each in orientations]
        located, candidates = max(outcomes, key=lambda pair: sum(each.fitness for each in pair[1].values()))
        progress(Step("refining", 0.8))
        generators = random.spawn(len(self.structures))
        scan = located.scan

        def finished(number: int) -> StructurePrediction:
            candidate, shape = candidates[number], self.structures[number].shape
            probability = located.probabilities[number]
            errors, intensities = errors_and_intensities(candidate, scan, probability, located.lattice)
            asymmetry = chirality(candidate, shape, scan, generators[number]) if shape else 0.0
            quality = QualityFeatures(errors, located.tops[number], located.mean_top, asymmetry, intensities)
            return refine(candidate.fine, scan.lattice)._replace(quality=quality)

        found = [number for number, each in candidates.items() if each.fine.mask.any()]
        return Prediction(dict(zip(found, map_threads(finished, found), strict=True)), scan.transform)

    def _locate(self, scan: Scan) -> _Located:
        lattice = scan.lattice_at(self.locator[0].scale.spacing)
        probabilities = locate(self.locator, scan.on(lattice), lattice)
        pairs = zip(self.structures, probabilities, strict=True)
        tops = [model.top_probability(each, lattice) for model, each in pairs]
        return _Located(scan, probabilities, lattice, tops)

    def _likelier_turn(self, upright: _Located) -> list[_Located]:
        """The best quarter turn of a thick stack, which may come any way up, if it beats the upright one."""
        scan = upright.scan
        if upright.mean_top >= _UPRIGHT_FROM or not _is_thick_stack(scan.lattice):
            return []
        turned = (self._locate(scan.reoriented(scan.transform.mirrored, turns)) for turns in (1, 2, 3))
        best = max(turned, key=lambda each: each.mean_top)
        return [best] if best.mean_top > max(upright.mean_top, _TURNED_FROM) else []

    def _outline(
        self, located: _Located, guidance: Guidance, random: np.random.Generator
    ) -> dict[int, Candidate]:
        scan, probabilities, lattice, _ = located
        radii_mm = [each.radius_mm for each in self.structures]
        guided = guidance.apply(probabilities, lattice, scan.transform, radii_mm)
        jobs = zip(self.structures, guided, random.spawn(len(guided)), strict=True)
        candidates = map_threads(lambda job: job[0].outline(scan, job[1], lattice, job[2]), jobs)
        return {number: each for number, each in enumerate(candidates) if each}


def _is_thick_stack(lattice: Lattice) -> bool:
    """A few thick slices, as in MR that is planned along an organ and not along the body."""
    return lattice.spacing[-1] > 3 * lattice.spacing[0] and len(lattice.shape) == 3 and lattice.shape[2] <= 24
