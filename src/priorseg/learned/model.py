"""A trained model: what it is, how it is made, and how it is applied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from priorseg.errors import InputError
from priorseg.learned import archive
from priorseg.learned.cascade.hybrid import Hybrid
from priorseg.learned.data.cases import Case
from priorseg.learned.data.fingerprint import Learned, survey
from priorseg.learned.data.preprocessing import Convention
from priorseg.learned.quality.baseline import Yardstick, calibrate
from priorseg.learned.wavelet_pso import WaveletPso
from priorseg.progress import Progress, Step, portion

_METHODS: dict[str, type[Hybrid | WaveletPso]] = {Hybrid.name: Hybrid, WaveletPso.name: WaveletPso}


@dataclass(frozen=True, repr=False)
class Model:
    """What ``train`` makes and ``segment`` applies."""

    structures: tuple[Learned, ...]
    convention: Convention
    finder: Hybrid | WaveletPso
    yardsticks: tuple[Yardstick | None, ...]
    version_2_digest: str | None = None  # of the file that it came from, by which old batch folders know it

    def __post_init__(self) -> None:
        counts = {len(self.structures), len(self.finder.shapes), len(self.yardsticks)}
        if len(counts) > 1:
            raise ValueError("the structures and the method do not match")

    @property
    def method(self) -> str:
        return self.finder.name

    @property
    def intensity(self) -> str:
        """The word "hu" if intensities are absolute, "relative" if each scan is scaled by its own."""
        return self.convention.intensity

    @property
    def labels(self) -> dict[int, str]:
        return {structure.label: structure.name for structure in self.structures}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, by convention as ``.psm``. It holds no scan and no file name."""
        archive.save(Path(path), self)

    def __repr__(self) -> str:
        return f"Model({self.method}, {self.convention.ndim}-D, {self.labels})"


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model that ``Model.save`` or ``priorseg train`` wrote. No code is run from the file."""
    return archive.load(Path(path), Model)


def learn(
    cases: Sequence[Case],
    names: Mapping[int, str] | None,
    method: str,
    intensity: str | None,
    seed: int,
    progress: Progress,
) -> Model:
    if method not in _METHODS:
        raise InputError(f"There is no training method {method!r}. Choose from {', '.join(_METHODS)}.")
    found = survey(cases, names, intensity, portion(progress, 0, 0.08))
    finder = _METHODS[method].learn(cases, found, np.random.default_rng(seed), portion(progress, 0.08, 0.95))
    structures = tuple(
        Learned(
            profile.label,
            profile.name,
            len(profile.cases),
            profile.volume_ml,
            shape is not None,
            profile.voxels,
        )
        for profile, shape in zip(found.profiles, finder.shapes, strict=True)
    )
    if isinstance(finder, Hybrid):
        progress(Step("calibrating", 0.95))
        model = Model(structures, found.convention, finder, calibrate(finder, cases, found, seed))
    else:
        model = Model(structures, found.convention, finder, (None,) * len(structures))
    progress(Step("done", 1.0))
    return model
