"""The fingerprint of the training cases: every one is checked, and all settings are derived from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from priorseg.errors import InputError
from priorseg.features.patch import Scale
from priorseg.image.box import Box
from priorseg.image.image import Image
from priorseg.image.labels import ball_radius, label_boxes
from priorseg.image.lattice import Lattice
from priorseg.image.shear import Straightener
from priorseg.image.squeeze import Squeeze
from priorseg.intensity.histogram import quantiles, sample
from priorseg.intensity.hounsfield import is_ct
from priorseg.learned.data.cases import Case, LoadedCase
from priorseg.learned.data.preprocessing import Preprocessing
from priorseg.progress import Progress, Step
from priorseg.segmentation import volume_ml
from priorseg.shape.overlap import Target

# Voxels in a whole scan for locating, and in one structure for the rough and the fine stage.
_COARSE_VOXELS = {2: (10_000, 80_000), 3: (110_000, 500_000)}
_ROUGH_VOXELS = {2: 2_500, 3: 14_000}
_FINE_VOXELS = {2: 20_000, 3: 130_000}
_MOST_SPACING_RATIO = 30  # no two scans of one kind differ more


@dataclass(frozen=True)
class LearnedStructure:
    """A structure that a model knows: in how many training scans, and at what median size.

    ``volume_ml`` is None if a training scan had no spacing, and ``voxels`` in a file of version 2.
    """

    label: int
    name: str
    cases: int
    volume_ml: float | None
    has_shape: bool
    voxels: int | None


@dataclass(frozen=True)
class StructurePlan:
    """How to learn one structure from the ``cases`` that hold it.

    ``size`` is its median volume in cubic millimetres, or its area in 2-D, and ``radius_mm`` that of a ball
    as large. ``position`` holds the mean and the spread of its centre, as shares of the scan's extent.
    """

    label: int
    name: str
    cases: tuple[int, ...]
    size: float
    voxels: int
    volume_ml: float | None
    radius_mm: float
    has_shape: bool
    position: np.ndarray
    rough: Scale
    fine: Scale

    def learned(self, has_shape: bool) -> LearnedStructure:
        cases = len(self.cases)
        return LearnedStructure(self.label, self.name, cases, self.volume_ml, has_shape, self.voxels)


class Fingerprint(NamedTuple):
    preprocessing: Preprocessing
    spacing: np.ndarray
    extent_mm: np.ndarray
    coarse: Scale
    plans: tuple[StructurePlan, ...]


class _StructureStats(NamedTuple):
    """Of one structure in one case. ``limits`` holds its dark and its bright end, a column a channel."""

    size: float
    voxels: int
    volume_ml: float | None
    pieces: int
    position: np.ndarray
    limits: np.ndarray


class _CaseStats(NamedTuple):
    lattice: Lattice
    modality: str | None
    is_ct: bool
    lowest: list[float]
    highest: list[float]
    structures: dict[int, _StructureStats]


def fingerprint(
    cases: Sequence[Case], names: Mapping[int, str] | None, intensity: str | None, progress: Progress
) -> Fingerprint:
    """Raises one InputError that names every faulty case."""
    if intensity not in (None, "hu", "relative"):
        raise InputError(f"Expected intensity to be 'hu' or 'relative', got {intensity!r}.")
    preprocessing, stats = _checked(cases, names, progress)
    found = sorted({label for case in stats for label in case.structures})
    if missing := [name for label, name in sorted((names or {}).items()) if label not in found]:
        raise InputError(f"No training case holds any voxel of {', '.join(missing)}. Leave it out.")
    if not found:
        raise InputError("Every label image is empty. Label the structure in at least one scan.")
    widths = np.array([case.lattice.spacing.min() for case in stats])
    if (ratio := widths.max() / widths.min()) > _MOST_SPACING_RATIO:
        raise InputError(
            f"The voxels of {cases[int(widths.argmax())].name} are {ratio:.0f} times as wide as those of "
            f"{cases[int(widths.argmin())].name}. Mend the spacing or the units in the header that is wrong."
        )

    spacing = np.median([case.lattice.spacing for case in stats], axis=0)
    extent_mm = np.median([case.lattice.high for case in stats], axis=0)
    called = {choice.value: str(choice) for choice in cases[0].choices}
    plans = tuple(_plan(label, called[label], stats, spacing, extent_mm) for label in found)
    ndim = preprocessing.ndim
    usual, finest = ((extent_mm.prod() / voxels) ** (1 / ndim) for voxels in _COARSE_VOXELS[ndim])
    coarse = _scale(np.clip(min(plan.radius_mm for plan in plans) / 2.5, finest, usual), spacing)
    if intensity == "hu" or (intensity is None and all(case.is_ct for case in stats)):
        preprocessing = replace(preprocessing, window=_window(stats))
    if len(modalities := {"CT" if case.is_ct else case.modality for case in stats}) == 1:
        preprocessing = replace(preprocessing, modality=modalities.pop())
    return Fingerprint(preprocessing, spacing, extent_mm, coarse, plans)


def _checked(
    cases: Sequence[Case], names: Mapping[int, str] | None, progress: Progress
) -> tuple[Preprocessing, list[_CaseStats]]:
    """The preprocessing that the first usable case sets, and each case's statistics under it."""
    if not cases:
        raise InputError("There are no training cases. Give at least one scan with its labels.")
    preprocessing, stats, faults = None, [], []
    for number, case in enumerate(cases):
        progress(Step("checking the cases", number / len(cases)))
        try:
            loaded = case.load()
            proposed: Preprocessing = preprocessing or _preprocessing(loaded.images)
            stats.append(_case_stats(loaded, proposed, names))
            preprocessing = proposed
        except InputError as error:
            faults.append(f"{case.name}: {error}")
    if faults or preprocessing is None:
        summary = f"{len(faults)} of {len(cases)} training cases cannot be used."
        raise InputError("\n".join([summary, *faults]))
    return preprocessing, stats


def _preprocessing(images: Sequence[Image]) -> Preprocessing:
    axes = Straightener(images[0].grid).grid.affine.copy()
    axes[:3, 3] = 0
    return Preprocessing(len(Squeeze(Box.whole(images[0].grid.shape)).axes), len(images), axes)


def _case_stats(case: LoadedCase, preprocessing: Preprocessing, wanted: Iterable[int] | None) -> _CaseStats:
    scan, labels = case.preprocessed(preprocessing)
    lattice = scan.lattice
    structures = {}
    for label, box in label_boxes(labels, wanted):
        mask = labels[box.slices] == label
        sizes = np.bincount(ndimage.label(mask, np.ones((3,) * mask.ndim))[0][mask])
        voxels = int(sizes.sum())
        inside = [np.nan_to_num(sample(array[box.slices][mask])) for array in scan.arrays]
        structures[label] = _StructureStats(
            size=voxels * lattice.voxel_size,
            voxels=voxels,
            volume_ml=volume_ml(voxels, case.labels.grid),
            pieces=int(np.count_nonzero(sizes > sizes.max() / 20)),
            position=Target(mask, lattice.part(box), lattice).moments[0] / lattice.high,
            limits=np.transpose([quantiles(values, 0.02, 0.98) for values in inside]),
        )
    lowest = [float(np.nanmin(array)) for array in scan.arrays]
    highest = [float(np.nanmax(array)) for array in scan.arrays]
    are_ct = all(map(is_ct, case.images))
    return _CaseStats(lattice, case.images[0].modality, are_ct, lowest, highest, structures)


def _plan(
    label: int, name: str, stats: Sequence[_CaseStats], spacing: np.ndarray, extent_mm: np.ndarray
) -> StructurePlan:
    cases = tuple(number for number, case in enumerate(stats) if label in case.structures)
    rows = [stats[number].structures[label] for number in cases]
    sizes, counts, volumes, pieces, centres, _ = zip(*rows, strict=True)
    size = float(np.median(sizes))
    position = np.array([np.mean(centres, axis=0), np.std(centres, axis=0)])
    has_shape = _has_shape(size, np.array(pieces), position[1], extent_mm)
    piece = size / (1 if has_shape else float(np.mean(pieces)))
    ndim = len(spacing)
    scales = (_scale((piece / each[ndim]) ** (1 / ndim), spacing) for each in (_ROUGH_VOXELS, _FINE_VOXELS))
    voxels = round(np.median(counts))
    volume = None if None in volumes else float(np.median(volumes))
    radius_mm = ball_radius(piece, ndim)
    return StructurePlan(label, name, cases, size, voxels, volume, radius_mm, has_shape, position, *scales)


def _has_shape(size: float, pieces: np.ndarray, spread: np.ndarray, extent_mm: np.ndarray) -> bool:
    """False for a structure that turns up anywhere, or in many or varying pieces."""
    radius_mm = ball_radius(size / pieces.mean(), len(extent_mm))
    # Medians over the axes, since fields of view often differ along one.
    roams = np.median(spread) > 0.09 and np.median(spread * extent_mm) > 0.9 * radius_mm
    scatters = pieces.mean() > 2 and (np.mean(pieces == np.median(pieces)) < 0.6 or pieces.mean() > 4)
    return not (roams or scatters)


def _scale(step_mm: float, native: np.ndarray) -> Scale:
    """Nothing is gained on a lattice finer than the scans."""
    return Scale(np.maximum(step_mm, native), float(max(step_mm, native.min())))


def _window(stats: Sequence[_CaseStats]) -> np.ndarray:
    """Hounsfield units around those of the structures, within what the training scans hold."""
    dark, bright = np.stack([each.limits for case in stats for each in case.structures.values()], axis=1)
    low = np.maximum(np.median(dark, axis=0).min() - 180, np.min([case.lowest for case in stats], axis=0))
    high = np.minimum(bright.max(axis=0) + 100, np.max([case.highest for case in stats], axis=0))
    return np.column_stack([np.minimum(low, dark.min(axis=0)), high])
