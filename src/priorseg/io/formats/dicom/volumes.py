"""Telling apart the acquisitions and the volumes of one series, so that no stack blends two."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from priorseg.errors import InputError
from priorseg.io.formats.dicom.attributes import numbers
from priorseg.io.formats.dicom.frames import Frame
from priorseg.io.formats.dicom.geometry import SAME_PLACE_MM, WIDEST_BRIDGE, heights, is_even
from priorseg.io.formats.dicom.header import Header

Headers = Mapping[Path, Header]
Trait = Callable[[Header, int], Any]
"""What a header says of one of its frames."""

_PRIVATE_B_VALUES = {"SIEMENS": (0x0019100C, "IS"), "PHILIPS": (0x20011003, "FL"), "GE ": (0x00431039, "IS")}
_NUCLEAR_VECTORS = (
    *("EnergyWindowVector", "DetectorVector", "PhaseVector", "RotationVector", "RRIntervalVector"),
    *("TimeSlotVector", "AngularViewVector", "TimeSliceVector"),
)
_FEWEST_IN_A_PASS = 3


def _numbers(*keywords: str) -> Trait:
    return lambda header, index: tuple(round(n, 3) for each in keywords for n in header.numbers(each, index))


def _text(*keywords: str) -> Trait:
    return lambda header, index: tuple(header.text(each, index) for each in keywords)


def _b_value(header: Header, index: int) -> tuple[float, ...]:
    maker = header.text("Manufacturer").upper()
    private = (
        numbers(header.dataset, *place) for name, place in _PRIVATE_B_VALUES.items() if maker.startswith(name)
    )
    return header.numbers("DiffusionBValue", index) or next(private, ())[:1]


def _nuclear(header: Header, index: int) -> tuple[float, ...]:
    return tuple(n for keyword in _NUCLEAR_VECTORS for n in header.numbers(keyword)[index : index + 1])


_ACQUISITION = _numbers("AcquisitionNumber")
_PHASE = _numbers("TemporalPositionIndex", "TemporalPositionIdentifier")
_CONTRAST = _text("ImageType", "FrameType", "ConvolutionKernel")
_PASSES = (_ACQUISITION, _text("StackID"), _PHASE, _b_value, _CONTRAST, _numbers("SliceThickness"))
# The slices of a volume must agree in the first, and are matched by the second where they can be.
_SHARED = (_PHASE, _ACQUISITION, _b_value, _CONTRAST, _nuclear)
_ALIKE = (*map(_numbers, ("DiffusionGradientOrientation", "InversionTime", "FlipAngle")),)
_IN_ORDER = (
    *(_PHASE, _numbers("DimensionIndexValues"), _ACQUISITION),
    _numbers("TriggerTime", "NominalCardiacTriggerDelayTime", "FrameReferenceTime"),
    *(_text("AcquisitionDate", "AcquisitionTime"), _numbers("InstanceNumber")),
)


def acquisitions(frames: list[Frame], headers: Headers) -> list[list[Frame]]:
    """Like frames, parted into passes. Repeats of the very same slices stay together, as volumes."""
    if len(frames) < 2 or not frames[0].position:
        return [frames]
    levels = heights(frames)
    repeats = set(map(len, _places(levels)))
    even = repeats == {1} and is_even(levels)
    # MR takes the odd and the even slices of one volume in turn, and may number them as two acquisitions.
    if (len(repeats) == 1 and repeats != {1}) or (even and headers[frames[0].path].text("Modality") == "MR"):
        return [frames]
    for trait in _PASSES[:1] if even else _PASSES:
        if len(passes := _passes(levels, [_of(headers, [trait], frame) for frame in frames])) > 1:
            return [each for part in passes for each in acquisitions([frames[n] for n in part], headers)]
    if even:
        return [frames]
    runs = _runs(levels, [_of(headers, _IN_ORDER[-1:], frame) for frame in frames])
    return [[frames[n] for n in run] for run in runs]


def volumes(frames: Sequence[Frame], headers: Headers) -> list[list[Frame]]:
    """The volumes in order of time, each with its frames in order of position."""
    places = [[frames[n] for n in place] for place in _places(heights(frames))]
    if len(places) == len(frames):
        return [[place[0] for place in places]]
    moments = {
        frame: (_of(headers, (*_IN_ORDER, *_SHARED, *_ALIKE), frame), frame.number) for frame in frames
    }
    count = min(map(len, places))
    for number, place in enumerate(places, 1):
        if len(place) > count or len({moments[frame] for frame in place}) < count:
            raise InputError(
                f"Slice {number} is there {len(place)} times, "
                f"in {' and '.join(each.path.name for each in place[:3])}. "
                "Remove the duplicate."
            )
        place.sort(key=moments.__getitem__)
    telling = [n for n, _ in enumerate((*_SHARED, *_ALIKE)) if _tells_apart(n, places, moments)]

    def kind(frame: Frame) -> list[Any]:
        return [moments[frame][0][len(_IN_ORDER) + n] for n in telling]

    # Files are stored in any order, so slices pair up by their kind first, and only then by time.
    found = [list(volume) for volume in zip(*(sorted(place, key=kind) for place in places), strict=True)]
    return sorted(found, key=lambda volume: moments[volume[0]])


def _tells_apart(trait: int, places: list[list[Frame]], moments: dict[Frame, Any]) -> bool:
    """Whether every slice has the same values of one of the traits. Raises if they must, and do not."""
    values = [Counter(moments[frame][0][len(_IN_ORDER) + trait] for frame in place) for place in places]
    for number, (one, other) in enumerate(pairwise(values), 1):
        if trait < len(_SHARED) and one != other and one & other:
            raise InputError(
                f"Slices {number} and {number + 1} were taken at different times or with other settings. "
                "Files may be missing; export the series again."
            )
    return all(each == values[0] for each in values)


def _of(headers: Headers, traits: Sequence[Trait], frame: Frame) -> tuple[Any, ...]:
    values = []
    for trait in traits:
        try:
            values.append(trait(headers[frame.path], frame.number))
        except ValueError:  # an anonymiser's word in place of a number says nothing
            values.append(())
    return tuple(values)


def _places(levels: np.ndarray) -> list[np.ndarray]:
    """The indices of the frames at each height, from the lowest up."""
    order = np.argsort(levels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(levels[order]) > SAME_PLACE_MM) + 1)


def _passes(levels: np.ndarray, keys: list[Any]) -> list[list[int]]:
    """Frames by their keys. A group that carries on where the last one stopped is the same pass."""
    groups: dict[Any, list[int]] = {key: [] for key in sorted(keys)}
    for index, key in enumerate(keys):
        groups[key].append(index)
    if not 1 < len(groups) <= len(keys) / 2:
        return [list(range(len(keys)))]
    passes: list[list[int]] = []
    for group in groups.values():
        if passes and _adjoin(levels[passes[-1]], levels[group]):
            passes[-1] += group
        else:
            passes.append(group)
    return passes


def _adjoin(one: np.ndarray, other: np.ndarray) -> bool:
    step = max(np.ptp(each) / max(len(_places(each)) - 1, 1) for each in (one, other))
    return bool(SAME_PLACE_MM < _gap(one, other) < (WIDEST_BRIDGE * step or np.inf))


def _gap(one: np.ndarray, other: np.ndarray) -> float:
    return float(max(one.min() - other.max(), other.min() - one.max()))


def _runs(levels: np.ndarray, instances: list[Any]) -> list[list[int]]:
    """Passes that only their instance numbers reveal: even runs that cover the same part of the patient."""
    runs: list[list[int]] = [[]]
    for index in sorted(range(len(levels)), key=instances.__getitem__):
        run = runs[-1]
        if len(run) > 1 and not np.isclose(
            levels[index] - levels[run[-1]], levels[run[1]] - levels[run[0]], 0.1
        ):
            runs.append([])
        runs[-1].append(index)
    is_long = len(set(instances)) == len(levels) and min(map(len, runs)) >= _FEWEST_IN_A_PASS
    overlap = is_long and any(
        _gap(levels[one], levels[other]) < SAME_PLACE_MM for one, other in pairwise(runs)
    )
    return runs if overlap else [list(range(len(levels)))]
