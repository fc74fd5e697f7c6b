"""DICOM-SEG."""

from functools import cache, partial
from importlib.metadata import version
from typing import BinaryIO

import numpy as np
from pydicom import Dataset
from pydicom.pixels import pixel_array
from pydicom.uid import generate_uid

from priorseg.errors import InputError
from priorseg.image.box import Box, move
from priorseg.image.colours import rgb
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.place import Patch
from priorseg.io.formats.dicom.derived import (
    bridged,
    check_belongs,
    completed,
    short_name,
    source_of,
    value_and_name,
)
from priorseg.io.formats.dicom.frames import Frame, Header, lenient
from priorseg.io.formats.dicom.geometry import SAME_PLACE_MM, grid_at, heights, is_resampled, normal
from priorseg.io.names import encode_names
from priorseg.io.segments import Segment, Segments, moved, structures_of

_SHARED = ("PixelMeasuresSequence", "PlaneOrientationSequence")


def read(header: Header) -> Segments:
    dataset, frames = header.dataset, header.frames
    kind = dataset.SegmentationType
    placed = bool(frames[0].position and frames[0].directions)
    own = (
        _own_grid(header, frames) if placed else Grid.from_spacing(frames[0].shape, frames[0].spacing, "lps")
    )
    owners = np.array([header.numbers("ReferencedSegmentNumber", frame.number) or (0,) for frame in frames])
    # A fraction counts from one half up.
    least = (int(dataset.MaximumFractionalValue) + 1) // 2 if kind == "FRACTIONAL" else 1
    pixels = cache(lambda: pixel_array(dataset).reshape(len(frames), dataset.Rows, dataset.Columns))

    def draw(number: int, target: Grid) -> Patch | None:
        check_belongs(header, dataset.get("FrameOfReferenceUID"), target)
        # Empty frames are left out of a SEG, so only its scan can say how thick the others are.
        grid = target if placed and _slices_on(target, frames) is not None else own
        slices = _slices_on(grid, frames) if placed else np.zeros(len(frames), int)
        assert slices is not None
        mask = np.zeros((*grid.shape, 1)[:3], bool, "F")
        for index in range(len(frames)) if kind == "LABELMAP" else np.flatnonzero(owners == number):
            picture = pixels()[index].T
            mask[..., slices[index]] |= picture == number if kind == "LABELMAP" else picture >= least
        return bridged(moved(Patch.around(mask.reshape(grid.shape)), grid, target), target)

    items = (
        Segment(
            *value_and_name(each.SegmentNumber, each.get("SegmentLabel"), each.get("SegmentDescription")),
            partial(draw, each.SegmentNumber),
        )
        for each in dataset.SegmentSequence
        if each.SegmentNumber
    )
    return Segments.listed(items, own)


def _slices_on(grid: Grid, frames: list[Frame]) -> np.ndarray | None:
    """The slice of ``grid`` that each frame is, or None if the frames are not its slices."""
    first = frames[0]
    steps = np.reshape(first.directions, (2, 3)) * np.multiply(first.spacing, first.shape)[:, None]
    found = grid.to_index([frame.position for frame in frames], "lps")
    across = grid.to_index(first.position + steps, "lps") - found[0]
    slices = np.rint(found[:, 2]).astype(int)
    fits = (
        grid.placed
        and first.shape == grid.shape[:2]
        and np.abs(across - np.eye(2, 3) * (*first.shape, 1)).max() < 0.5
        and np.abs(found[:, :2]).max() < 0.5
        and (is_resampled(grid) or np.abs(found[:, 2] - slices).max() < 0.25)
        and 0 <= slices.min() <= slices.max() < (*grid.shape, 1)[2]
    )
    return slices if fits else None


def _own_grid(header: Header, frames: list[Frame]) -> Grid:
    """The coarsest even stack that has a slice at every frame, at the stated spacing if that fits."""
    levels = heights(frames)
    first, last, rises = frames[levels.argmin()], frames[levels.argmax()], np.sort(levels) - levels.min()
    stated = [
        abs(mm) for name in ("SpacingBetweenSlices", "SliceThickness") for mm in header.numbers(name) if mm
    ]
    gaps = np.diff(rises)[np.diff(rises) > SAME_PLACE_MM]
    if not len(gaps):
        return grid_at(first, normal(first) * [*stated, 1.0][0], 1)
    between = [abs(mm) for mm in header.numbers("SpacingBetweenSlices") if mm]
    for step in [*between, *(gaps.min() / parts for parts in range(1, 9))]:
        count = max(round(rises[-1] / step), 1)
        grid = grid_at(first, np.subtract(last.position, first.position) / count, count + 1)
        if _slices_on(grid, frames) is not None:
            return grid
    raise InputError("Its frames do not lie on one stack of slices. Export it again from its scan.")


def write(file: BinaryIO, image: Image, name: str) -> None:
    import highdicom as hd  # slow to load, and not needed for reading

    source, structures = source_of(image.grid), list(structures_of(image))
    if image.grid.ndim == 3 and not image.grid.placed:
        raise InputError("A SEG of several frames needs a scan with positions. Write .nii.gz instead.")
    whole = Box.whole(image.grid.shape)
    numbers = np.zeros(image.grid.shape, np.min_scalar_type(len(structures)), "F")
    tissue = hd.sr.CodedConcept("85756007", "SCT", "Tissue")
    family = hd.sr.CodedConcept("123110", "DCM", "Artificial Intelligence")
    algorithm = hd.AlgorithmIdentificationSequence("priorseg", family, version("priorseg"))
    descriptions = []
    for number, (value, label, patch) in enumerate(structures or [(1, "label 1", None)], 1):
        if patch:
            numbers[move(patch.values, patch.box, whole)] = number
        description = hd.seg.SegmentDescription(
            number, short_name(label), tissue, tissue, "SEMIAUTOMATIC", algorithm,
            display_color=hd.color.CIELabColor.from_rgb(*rgb(number - 1)),
        )  # fmt: skip
        description.SegmentDescription = encode_names({value: label})
        descriptions.append(description)
    pictures = np.atleast_3d(numbers).T[np.rint(source.places).astype(int)]
    with lenient():
        datasets = completed(source)
        if (count := int(datasets[0].get("NumberOfFrames") or 1)) > 1:
            # The frames of one file go in its own order, and those of other volumes stay empty.
            pictures, ordered = np.zeros((count, *pictures.shape[1:]), pictures.dtype), pictures
            pictures[[frame.number for frame in source.frames]] = ordered
            # highdicom looks for these among the shared groups only.
            own = datasets[0].get("PerFrameFunctionalGroupsSequence", [Dataset()] * count)[
                source.frames[0].number
            ]
            for shared in datasets[0].get("SharedFunctionalGroupsSequence", []):
                shared.update(Dataset({each.tag: each for each in own if each.keyword in _SHARED}))
        for dataset in datasets:
            if source.frames[0].position and count == 1:
                dataset.SliceThickness = dataset.get("SliceThickness") or f"{_thickness_mm(image.grid):.6g}"
                # A stated spacing is often wrong, and readers trust it over the positions.
                dataset.SpacingBetweenSlices = f"{_thickness_mm(image.grid):.8g}"
            elif not source.frames[0].position:
                del dataset.FrameOfReferenceUID
        segmentation = hd.seg.Segmentation(
            datasets, pictures, "BINARY", descriptions, generate_uid(), 300, generate_uid(), 1,
            "priorseg", "priorseg", version("priorseg"), "0",
            series_description="priorseg segmentation", content_label="PRIORSEG",
            omit_empty_frames=False, specific_character_set="ISO_IR 192",
        )  # fmt: skip
        if not image.grid.placed:
            segmentation.setdefault("PatientOrientation", "")
        segmentation.save_as(file)


def _thickness_mm(grid: Grid) -> float:
    return 1000 * grid.voxel_ml / (grid.spacing[0] * grid.spacing[1])
