"""The method of Afifi et al.: label voxels by texture, then let a swarm fit a shape to the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from priorseg.classifiers.fisher import WaveletFisher, energies, fisher
from priorseg.classifiers.voxel import VoxelClassifier
from priorseg.features.patch import Patch
from priorseg.features.wavelet import WaveletPacket
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.data.cases import Case
from priorseg.learned.data.fingerprint import Fingerprint
from priorseg.learned.data.preprocessing import Scan
from priorseg.learned.guidance import Guidance
from priorseg.learned.prediction import Prediction, StructurePrediction
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step
from priorseg.shape.align import align
from priorseg.shape.overlap import Target
from priorseg.shape.pose import pose
from priorseg.shape.space import ShapeSpace
from priorseg.shape.swarm import Limits, Swarm

_MOST_VOXELS = 1_000_000
_SAMPLES = 40_000  # inside a structure and outside it, over all scans


@dataclass(frozen=True)
class SwarmShape:
    """One structure's shapes, and their mean shift from the middle of the scan."""

    shape: ShapeSpace
    shift_mm: np.ndarray

    @classmethod
    def train(cls, masks: list[Target], random: np.random.Generator) -> "SwarmShape":
        frame, maps, poses = align(masks, False, random)
        shifts = poses[:, : len(frame.shape)] - [mask.scan.high / 2 for mask in masks]
        return cls(ShapeSpace.learn(frame, maps)[0], shifts.mean(axis=0))

    def fit(
        self, target: Target, centre: np.ndarray | None, random: np.random.Generator
    ) -> StructurePrediction:
        """The limits are Table 2's, with the shift in voxels about ``centre`` or the mean training pose."""
        centre = target.lattice.high / 2 + self.shift_mm if centre is None else centre
        step = target.lattice.spacing
        low, high = pose(centre - 20 * step, 0.5, -90), pose(centre + 20 * step, 2, 90)
        fit = self.shape.fit(target, purity, Swarm(), Limits(low, high, pose(2 * step, 0.5, 10)), 1.0, random)
        box = target.scan.box_over(*self.shape.block(fit, 8 * self.shape.frame.spacing.max()))
        distances = self.shape.draw(fit, target.scan.part(box))
        stop = Stop.CONVERGED if fit.converged else Stop.ITERATION_LIMIT
        return StructurePrediction(box, distances < 0, distances, stop)


def purity(shared: np.ndarray, volume: np.ndarray, target: Target) -> np.ndarray:
    """Equation 12: the share of "true" voxels inside, and of "false" ones outside."""
    outside = (target.scan.high - target.scan.low).prod() - volume
    missed = ((target.volume - shared) / np.maximum(outside, 1e-9)).clip(0, 1)
    return np.asarray(500 * (shared / (volume + 1e-9) + 1 - missed))


@dataclass(frozen=True)
class WaveletPso:
    name: ClassVar = "wavelet-pso"
    classifier: VoxelClassifier
    structures: tuple[SwarmShape, ...]

    def __post_init__(self) -> None:
        if len(self.classifier) != len(self.structures):
            raise ValueError("the classifier and the shapes do not match")

    @classmethod
    def train(
        cls, cases: Sequence[Case], fingerprint: Fingerprint, random: np.random.Generator, progress: Progress
    ) -> "WaveletPso":
        preprocessing, native, extent_mm, _, plans = fingerprint
        spacing = np.maximum(native, (extent_mm.prod() / _MOST_VOXELS) ** (1 / len(native)))
        scans, masks = [], []
        for number, case in enumerate(cases):
            progress(Step("reading the cases", 0.3 * number / len(cases)))
            scan, labels = case.load().preprocessed(preprocessing)
            lattice = scan.lattice.respaced(spacing)
            scans.append(scan.on(lattice))
            soft_labels = (resample(labels == plan.label, scan.lattice, lattice) for plan in plans)
            masks.append([Target(each, lattice, scan.lattice) for each in soft_labels])
        progress(Step("learning textures", 0.3))
        classifier = _train_classifier(spacing, scans, masks, random)
        structures = []
        for number, plan in enumerate(plans):
            progress(Step(f"aligning {plan.name}", 0.6 + 0.4 * number / len(plans)))
            structures.append(SwarmShape.train([row[number] for row in masks if row[number].volume], random))
        return cls(classifier, tuple(structures))

    def labelled(self, scan: Scan, lattice: Lattice) -> np.ndarray:
        """For each structure, the voxels that the texture calls "true"."""
        patch = Patch(scan.on(lattice), lattice, self.classifier.scale.unit_mm)
        return self.classifier.logits(patch, np.arange(patch.values[0].size)).reshape(-1, *lattice.shape) > 0

    def predict(
        self, scan: Scan, guidance: Guidance, random: np.random.Generator, progress: Progress
    ) -> Prediction:
        progress(Step("labelling by texture", 0.0))
        lattice = scan.lattice_at(self.classifier.scale.spacing)
        labelled = self.labelled(scan, lattice)
        centre = guidance.places(scan.transform)[0][0] if guidance.prompt else None
        found = {}
        for number in guidance.wanted:
            progress(Step("fitting shapes", 0.5 + 0.5 * number / len(self.structures)))
            target = Target(labelled[number].astype(np.float32), lattice, scan.lattice)
            found[number] = self.structures[number].fit(target, centre, random)
        return Prediction(found, scan.transform)


def _train_classifier(
    spacing: np.ndarray, scans: list[np.ndarray], masks: list[list[Target]], random: np.random.Generator
) -> WaveletFisher:
    packets = tuple(WaveletPacket.learn(channel) for channel in zip(*scans, strict=True))
    count = _SAMPLES // len(scans) + 1
    samples: list[tuple[list[np.ndarray], list[np.ndarray]]] = [([], []) for _ in masks[0]]
    for scan, row in zip(scans, masks, strict=True):
        features = energies(packets, scan).T
        for mask, sides in zip(row, samples, strict=True):
            inside = mask.values > mask.values.max() / 2
            for voxels, side in zip((inside, ~inside), sides, strict=True):
                side.append(features[random.permutation(np.flatnonzero(voxels))[:count]])
    return WaveletFisher(spacing, packets, tuple(fisher(*map(np.vstack, sides)) for sides in samples))
