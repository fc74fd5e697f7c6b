"""A first look at the training cases: check every one, and derive all settings from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from priorseg.errors import InputError
from priorseg.image.labels import ball_radius, label_boxes
from priorseg.image.lattice import Lattice
from priorseg.intensity.histogram import quantiles, sample
from priorseg.learned.data.cases import Case
from priorseg.learned.data.preprocessing import Convention
from priorseg.progress import Progress, Step
from priorseg.segmentation import volume_ml
from priorseg.shape.overlap import Target

# Voxels in a whole scan for locating, and in one structure for the rough and the fine decision.
_COARSE_VOXELS = {2: (10_000, 80_000), 3: (110_000, 500_000)}
_ROUGH_VOXELS = {2: 2_500, 3: 14_000}
_FINE_VOXELS = {2: 20_000, 3: 130_000}
_ONLY_CT_BELOW = -100
_MOST_SCALE = 30  # no two scans of one kind differ more in their spacing


class Scale(NamedTuple):
    """A lattice's spacing, and the length that its features count in."""

    spacing: np.ndarray
    unit_mm: float


@dataclass(frozen=True)
class Profile:
    """One structure over the ``cases`` that hold it. ``radius_mm`` is that of a ball of its usual size.

    ``places`` holds the mean and the spread of its centre, as shares of the scan's extent.
    """

    label: int
    name: str
    cases: tuple[int, ...]
    size: float
    voxels: int
    volume_ml: float | None
    radius_mm: float
    stable: bool
    places: np.ndarray
    rough: Scale
    fine: Scale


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


@dataclass(frozen=True)
class Survey:
    convention: Convention
    spacing: np.ndarray
    extent_mm: np.ndarray
    coarse: Scale
    profiles: tuple[Profile, ...]


class _Sighting(NamedTuple):
    """One structure in one case."""

    size: float
    voxels: int
    volume_ml: float | None
    pieces: int
    place: np.ndarray
    darkest: np.ndarray
    brightest: np.ndarray


class _Look(NamedTuple):
    """One case."""

    lattice: Lattice
    modality: str | None
    is_ct: bool
    lowest: list[float]
    highest: list[float]
    sightings: dict[int, _Sighting]


def survey(
    cases: Sequence[Case], names: Mapping[int, str] | None, intensity: str | None, progress: Progress
) -> Survey:
    """Raises one InputError that names every faulty case."""
    if intensity not in (None, "hu", "relative"):
        raise InputError(f"Expected intensity to be 'hu' or 'relative', got {intensity!r}.")
    if not cases:
        raise InputError("There are no training cases. Give at least one scan with its labels.")
    convention, looks, faults = None, [], []
    for number, case in enumerate(cases):
        progress(Step("checking the cases", number / len(cases)))
        try:
            convention, look = _look(case, convention, names)
            looks.append(look)
        except InputError as error:
            faults.append(f"{case.name}: {error}")
    if faults or convention is None:
        raise InputError(
            "\n".join([f"{len(faults)} of {len(cases)} training cases cannot be used.", *faults])
        )

    found = sorted({label for look in looks for label in look.sightings})
    if missing := sorted(set(names or ()) - set(found)):
        raise InputError(
            f"No training case holds any voxel of {', '.join((names or {})[label] for label in missing)}. "
            "Leave it out."
        )
    if not found:
        raise InputError("Every label image is empty. Label the structure in at least one scan.")
    spacing = np.median([look.lattice.spacing for look in looks], axis=0)
    extent_mm = np.median([look.lattice.high for look in looks], axis=0)
    _check_scales(cases, looks)
    called = {choice.value: str(choice) for choice in cases[0].choices}
    profiles = tuple(_profile(label, called[label], looks, spacing, extent_mm) for label in found)
    usual, most = (
        (extent_mm.prod() / voxels) ** (1 / len(spacing)) for voxels in _COARSE_VOXELS[len(spacing)]
    )
    coarse = _scale(np.clip(min(profile.radius_mm for profile in profiles) / 2.5, most, usual), spacing)
    if intensity == "hu" or (intensity is None and all(look.is_ct for look in looks)):
        convention = replace(convention, window=_window(looks))
    modalities = {"CT" if look.is_ct else look.modality for look in looks}
    convention = replace(convention, modality=modalities.pop() if len(modalities) == 1 else None)
    return Survey(convention, spacing, extent_mm, coarse, profiles)


def _check_scales(cases: Sequence[Case], looks: Sequence[_Look]) -> None:
    """Refuse cases whose spacings are in different units."""
    widths = np.array([look.lattice.spacing.min() for look in looks])
    if (ratio := widths.max() / widths.min()) > _MOST_SCALE:
        raise InputError(
            f"The voxels of {cases[int(widths.argmax())].name} are {ratio:.0f} times as wide as those of "
            f"{cases[int(widths.argmin())].name}. Mend the spacing or the units in the header that is wrong."
        )


def _look(
    case: Case, convention: Convention | None, names: Mapping[int, str] | None
) -> tuple[Convention, _Look]:
    images, labelled, _ = case.load()
    if convention is None:
        axes = images[0].grid.affine.copy()
        axes[:3, 3] = 0
        convention = Convention(images[0].array.squeeze().ndim, len(images), axes, None, None)
    if convention.ndim < 2:
        raise InputError("The scan is a single line of voxels. Give a slice or a volume.")
    scan, (labels, lattice) = convention.scan(images), convention.turned(labelled)
    sightings: dict[int, _Sighting] = {}
    for label, box in label_boxes(labels, names):
        mask = labels[box.slices] == label
        sizes = np.bincount(ndimage.label(mask, np.ones((3,) * mask.ndim))[0][mask])
        inside = [np.nan_to_num(sample(channel[box.slices][mask])) for channel in scan.channels]
        darkest, brightest = np.transpose([quantiles(values, 0.02, 0.98) for values in inside])
        place = Target(mask, lattice.part(box), lattice).moments[0] / lattice.high
        pieces = np.count_nonzero(sizes > sizes.max() / 20)
        sightings[label] = _Sighting(
            sizes.sum() * lattice.voxel_size,
            int(sizes.sum()),
            volume_ml(int(sizes.sum()), labelled.grid),
            int(pieces),
            place,
            darkest,
            brightest,
        )
    lowest, highest = zip(
        *((float(np.nanmin(each)), float(np.nanmax(each))) for each in scan.channels), strict=True
    )
    is_ct = all(
        image.modality == "CT" or (image.modality is None and low < _ONLY_CT_BELOW)
        for image, (low, _) in zip(images, scan.windows, strict=True)
    )
    return convention, _Look(lattice, images[0].modality, is_ct, list(lowest), list(highest), sightings)


def _profile(
    label: int, name: str, looks: Sequence[_Look], spacing: np.ndarray, extent_mm: np.ndarray
) -> Profile:
    sightings, ndim = [look.sightings[label] for look in looks if label in look.sightings], len(spacing)
    size, pieces = np.median([each.size for each in sightings]), np.array([each.pieces for each in sightings])
    stable, places = _is_stable(sightings, extent_mm), [each.place for each in sightings]
    whole, size = float(size), size / (1 if stable else pieces.mean())
    rough, fine = (
        _scale((size / voxels[ndim]) ** (1 / ndim), spacing) for voxels in (_ROUGH_VOXELS, _FINE_VOXELS)
    )
    volumes = [each.volume_ml for each in sightings if each.volume_ml is not None]
    return Profile(
        label,
        name,
        tuple(n for n, look in enumerate(looks) if label in look.sightings),
        whole,
        round(np.median([each.voxels for each in sightings])),
        float(np.median(volumes)) if len(volumes) == len(sightings) else None,
        ball_radius(size, ndim),
        stable,
        np.array([np.mean(places, axis=0), np.std(places, axis=0)]),
        rough,
        fine,
    )


def _is_stable(sightings: Sequence[_Sighting], extent_mm: np.ndarray) -> bool:
    """False for a structure that turns up anywhere, or in many or varying pieces."""
    pieces = np.array([each.pieces for each in sightings])
    radius_mm = ball_radius(np.median([each.size for each in sightings]) / pieces.mean(), len(extent_mm))
    # Medians over the axes, since fields of view often differ along one.
    wander = np.std([each.place for each in sightings], axis=0)
    roams = np.median(wander) > 0.09 and np.median(wander * extent_mm) > 0.9 * radius_mm
    scatters = pieces.mean() > 2 and (np.mean(pieces == np.median(pieces)) < 0.6 or pieces.mean() > 4)
    return not (roams or scatters)


def _scale(step_mm: float, native: np.ndarray) -> Scale:
    """Nothing is gained on a lattice finer than the scans."""
    return Scale(np.maximum(step_mm, native), float(max(step_mm, native.min())))


def _window(looks: Sequence[_Look]) -> np.ndarray:
    """Hounsfield units around those of the structures, within what the training scans hold."""
    sightings = [sighting for look in looks for sighting in look.sightings.values()]
    low = np.maximum(
        np.median([each.darkest for each in sightings], axis=0).min() - 180,
        np.min([look.lowest for look in looks], axis=0),
    )
    low = np.minimum(low, np.min([each.darkest for each in sightings], axis=0))
    high = np.minimum(
        np.max([each.brightest for each in sightings], axis=0) + 100,
        np.max([look.highest for look in looks], axis=0),
    )
    return np.column_stack([low, high])
