"""The method of Afifi et al.: label voxels by texture, then let a swarm fit a shape to the labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from priorseg.features.wavelet import Texture, fisher
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.cascade.refine import Claim
from priorseg.learned.data.cases import Case
from priorseg.learned.data.fingerprint import Survey
from priorseg.learned.data.preprocessing import Scan
from priorseg.learned.guidance import Steering
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step
from priorseg.shape.align import align
from priorseg.shape.overlap import Target
from priorseg.shape.pose import pose
from priorseg.shape.space import Fit, ShapeSpace
from priorseg.shape.swarm import Limits, Swarm

_MOST_VOXELS = 1_000_000
_SAMPLES = 40_000  # inside a structure and outside it, over all scans


@dataclass(frozen=True)
class Prior:
    """One structure's shapes, Fisher discriminant, and mean shift from the middle of the scan."""

    shape: ShapeSpace
    discriminant: np.ndarray
    shift_mm: np.ndarray

    def labelled(self, energies: np.ndarray) -> np.ndarray:
        """The voxels that the texture calls "true"."""
        return np.asarray(
            np.tensordot(self.discriminant[:-1].astype(np.float32), energies, 1) + self.discriminant[-1] > 0
        )

    def limits(self, lattice: Lattice, centre: np.ndarray | None = None) -> Limits:
        """Table 2, with the translation in voxels about ``centre``, or about the mean training pose."""
        centre = lattice.high / 2 + self.shift_mm if centre is None else centre
        step = lattice.spacing
        return Limits(
            pose(centre - 20 * step, 0.5, -90), pose(centre + 20 * step, 2, 90), pose(2 * step, 0.5, 10)
        )

    def fit(self, target: Target, limits: Limits, random: np.random.Generator) -> Fit:
        return self.shape.fit(target, purity, Swarm(), limits, 1.0, random)


def purity(shared: np.ndarray, volume: np.ndarray, target: Target) -> np.ndarray:
    """Equation 12: the share of "true" voxels inside, and of "false" ones outside."""
    outside = (target.scan.high - target.scan.low).prod() - volume
    return np.asarray(
        500
        * (shared / (volume + 1e-9) + 1 - ((target.volume - shared) / np.maximum(outside, 1e-9)).clip(0, 1))
    )


@dataclass(frozen=True)
class WaveletPso:
    name: ClassVar = "wavelet-pso"
    spacing: np.ndarray
    textures: tuple[Texture, ...]
    priors: tuple[Prior, ...]

    @property
    def shapes(self) -> list[ShapeSpace | None]:
        return [prior.shape for prior in self.priors]

    @classmethod
    def learn(
        cls, cases: Sequence[Case], survey: Survey, random: np.random.Generator, progress: Progress
    ) -> WaveletPso:
        spacing = np.maximum(
            survey.spacing, (survey.extent_mm.prod() / _MOST_VOXELS) ** (1 / len(survey.spacing))
        )
        scans, masks = [], [[] for _ in survey.profiles]  # type: list[np.ndarray], list[list[Target]]
        for number, case in enumerate(cases):
            progress(Step("reading the cases", 0.3 * number / len(cases)))
            images, labelled, _ = case.load()
            labels, native = survey.convention.turned(labelled)
            lattice = native.respaced(spacing)
            scans.append(survey.convention.scan(images).on(lattice))
            for profile, row in zip(survey.profiles, masks, strict=True):
                row.append(Target(resample(labels == profile.label, native, lattice), lattice, native))
        progress(Step("learning textures", 0.3))
        textures = tuple(Texture.learn([scan[channel] for scan in scans]) for channel in range(len(scans[0])))
        drawn = [
            _draw(energies(textures, scan), [row[n] for row in masks], _SAMPLES // len(scans) + 1, random)
            for n, scan in enumerate(scans)
        ]
        priors = []
        for number, (profile, row) in enumerate(zip(survey.profiles, masks, strict=True)):
            progress(Step(f"aligning {profile.name}", 0.6 + 0.4 * number / len(masks)))
            present = [mask for mask in row if mask.volume]
            frame, maps, poses = align(present, False, random)
            shift = np.mean(
                [
                    each[: len(spacing)] - mask.scan.high / 2
                    for each, mask in zip(poses, present, strict=True)
                ],
                axis=0,
            )
            inside, outside = (
                np.vstack(side) for side in zip(*(each[number] for each in drawn), strict=True)
            )
            priors.append(Prior(ShapeSpace.learn(frame, maps)[0], fisher(inside, outside), shift))
        return cls(spacing, textures, tuple(priors))

    def find(
        self, scan: Scan, steering: Steering, random: np.random.Generator, progress: Progress
    ) -> list[Claim | None]:
        progress(Step("labelling by texture", 0.0))
        lattice = scan.lattice_at(self.spacing)
        features = energies(self.textures, scan.on(lattice))
        centre = next(iter([*((low + high) / 2 for low, high in steering.blocks), *steering.points]), None)
        claims: list[Claim | None] = [None] * len(self.priors)
        for number in steering.wanted:
            progress(Step("fitting shapes", 0.5 + 0.5 * number / len(claims)))
            prior = self.priors[number]
            target = Target(prior.labelled(features).astype(np.float32), lattice, scan.lattice)
            fit = prior.fit(target, prior.limits(lattice, centre), random)
            box = scan.lattice.box_over(*prior.shape.block(fit, 8 * prior.shape.frame.spacing.max()))
            distances = prior.shape.draw(fit, scan.lattice.part(box))
            claims[number] = Claim(
                box, distances < 0, distances, Stop.CONVERGED if fit.converged else Stop.ITERATION_LIMIT
            )
        return claims


def energies(textures: Sequence[Texture], channels: np.ndarray) -> np.ndarray:
    return np.array(
        [
            each
            for texture, channel in zip(textures, channels, strict=True)
            for each in texture.energies(channel)
        ]
    )


def _draw(
    features: np.ndarray, masks: Sequence[Target], count: int, random: np.random.Generator
) -> list[list[np.ndarray]]:
    """For each structure, rows of features from inside it and from outside."""
    rows, sides = (
        features.reshape(len(features), -1).T,
        [mask.values > mask.values.max() / 2 for mask in masks],
    )
    return [
        [rows[random.permutation(np.flatnonzero(side))[:count]] for side in (inside, ~inside)]
        for inside in sides
    ]
