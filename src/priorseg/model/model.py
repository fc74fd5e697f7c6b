"""A trained model: what it is, how it is made, and how it is applied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from priorseg.errors import InputError
from priorseg.model import archive
from priorseg.model.calibrate import Yardstick, calibrate
from priorseg.model.cases import Case
from priorseg.model.hybrid import Hybrid
from priorseg.model.scan import Convention
from priorseg.model.survey import survey
from priorseg.model.wavelet_pso import WaveletPso
from priorseg.progress import Progress, Step, portion

_METHODS: dict[str, type[Hybrid | WaveletPso]] = {Hybrid.name: Hybrid, WaveletPso.name: WaveletPso}


@dataclass(frozen=True)
class Learned:
    """A structure that a model knows: in how many training scans, and at what median size.

    ``volume_ml`` is None if a training scan had no spacing, and ``voxels`` in a file before version 3.
    """

    label: int
    name: str
    cases: int
    volume_ml: float | None
    has_shape: bool
    voxels: int | None


@dataclass(frozen=True, repr=False)
class Model:
    """What ``train`` makes and ``segment`` applies."""

    structures: tuple[Learned, ...]
    convention: Convention
    hybrid: Hybrid | None
    wavelet_pso: WaveletPso | None
    yardsticks: tuple[Yardstick | None, ...]

    def __post_init__(self) -> None:
        counts = {len(self.structures), len(self.finder.shapes), len(self.yardsticks)}
        if (self.hybrid is None) == (self.wavelet_pso is None) or len(counts) > 1:
            raise ValueError("the structures and the method do not match")

    @property
    def finder(self) -> Hybrid | WaveletPso:
        finder = self.hybrid or self.wavelet_pso
        assert finder is not None
        return finder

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
        model = Model(structures, found.convention, finder, None, calibrate(finder, cases, found, seed))
    else:
        model = Model(structures, found.convention, None, finder, (None,) * len(structures))
    progress(Step("done", 1.0))
    return model
