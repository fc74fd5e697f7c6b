"""A DICOM file, or a folder or zip of them, as one image."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder

from priorseg.errors import InputError
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.io.formats.colour import grey
from priorseg.io.formats.dicom.frames import LABEL_CLASSES, Frame, Header, lenient
from priorseg.io.formats.dicom.geometry import Source, grid_at, normal, one_volume, stack_grid
from priorseg.io.formats.dicom.stacks import choose, stacks_of
from priorseg.io.limits import check_archive, check_size
from priorseg.io.options import Options
from priorseg.io.segments import Segments
from priorseg.io.walk import files_under

_LAYOUT = {
    "rows": "Rows",
    "columns": "Columns",
    "samples_per_pixel": "SamplesPerPixel",
    "photometric_interpretation": "PhotometricInterpretation",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
}
_IN_TIME = (
    "TemporalPositionIndex",
    "TemporalPositionIdentifier",
    "AcquisitionNumber",
    "TriggerTime",
    "InstanceNumber",
)


def read(path: Path, options: Options) -> Image | Segments:
    if path.is_dir():
        return _opened_files(files_under(path), options)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
            check_archive(archive)
            archive.extractall(folder)
            return read(Path(folder), options)
    with lenient():
        header = Header.of(path)
        if header is None:
            raise InputError(
                "It is not a NIfTI, DICOM, NRRD, MetaImage, PNG, JPEG or TIFF file. "
                "Convert it to one of them."
            )
        if header.kind == uid.MediaStorageDirectoryStorage:
            return read(path.parent, options)
        return _opened([header], options)


def data_files(path: Path) -> list[Path]:
    """The images that a DICOMDIR stands for."""
    with lenient():
        header = Header.of(path)
    return files_under(path.parent) if header and header.kind == uid.MediaStorageDirectoryStorage else []


def read_files(paths: Sequence[Path], options: Options) -> Image | Segments:
    """The files of a chosen series. Only a file with several stacks needs the choice again."""
    return _opened_files(paths, options if len(paths) == 1 else replace(options, series=None))


def _opened_files(paths: Sequence[Path], options: Options) -> Image | Segments:
    with lenient():
        return _opened([header for header in map(checked_header, paths) if header], options)


def checked_header(path: Path) -> Header | None:
    """None for a stray file. A damaged slice is an error, since a stack's end would not be missed."""
    with _blamed(path):
        header = Header.of(path)
        if header is None and path.suffix.lower() in (".dcm", ".ima"):
            raise EOFError("it has no DICOM header")
        return (
            header
            if header and ((header.is_scan and header.frames) or header.kind in LABEL_CLASSES)
            else None
        )


@contextmanager
def _blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{path.name}: {error}") from error


def _opened(headers: Sequence[Header], options: Options) -> Image | Segments:
    scans = {header.path: header for header in headers if header.is_scan}
    if not scans and len(headers) == 1 and headers[0].kind in LABEL_CLASSES:
        module = "rtstruct" if headers[0].kind == uid.RTStructureSetStorage else "seg"
        segments: Segments = import_module(f"priorseg.io.formats.dicom.{module}").read(headers[0])
        return segments
    stack = choose(stacks_of(scans.values()), options.series)
    frames, first, places = stack.frames, stack.frames[0], np.arange(len(stack.frames), dtype=float)
    check_size((*first.shape, len(frames)))

    def moment(frame: Frame) -> tuple[object, ...]:
        return *(scans[frame.path].numbers(keyword, frame.number) for keyword in _IN_TIME), frame.number

    def length_mm(*keywords: str) -> float:
        return next((abs(mm) for keyword in keywords for mm in scans[first.path].numbers(keyword) if mm), 1.0)

    if not (first.position and first.directions):
        shape = (*first.shape, len(frames)) if len(frames) > 1 else first.shape
        spacing = (*first.spacing, length_mm("SpacingBetweenSlices", "SliceThickness"))
        grid = Grid.from_spacing(shape, spacing[: len(shape)], "lps")
    elif len(frames := one_volume(frames, moment, options)) > 1:
        grid, places = stack_grid(frames, options.resample)
    else:
        grid, places = grid_at(frames[0], normal(first) * length_mm("SliceThickness"), None), places[:1]
    source = Source([scans[frame.path] for frame in frames], frames, places)
    values = _evened(_intensities(source), places, options.as_labels)
    return Image(
        values.T.reshape(grid.shape),
        grid=replace(grid, header=source, calibrated=first.calibrated),
        modality=stack.modality or None,
    )


def _intensities(source: Source) -> np.ndarray:
    """The frames, stacked and rescaled, as 16-bit integers where that is exact."""
    stack, scales, last = None, [], None
    for number, (header, frame) in enumerate(zip(source.headers, source.frames, strict=True)):
        if header is not last:
            with _blamed(header.path):
                pictures, last = _pictures(header), header
        if stack is None:
            stack = np.empty((len(source.frames), *frame.shape[::-1]), pictures.dtype.newbyteorder("="))
        stack = stack.astype(np.promote_types(stack.dtype, pictures.dtype), copy=False)
        stack[number] = pictures[frame.number]
        slope, intercept = (header.numbers(f"Rescale{part}", frame.number) for part in ("Slope", "Intercept"))
        scales.append((slope or (1,)) + (intercept or (0,)))
    assert stack is not None
    slopes, intercepts = np.transpose(scales)[..., None, None]
    if (slopes == 1).all() and not intercepts.any():
        return stack
    if (slopes == 1).all() and stack.itemsize == 2 and not (intercepts % 1).any():
        low, high = int(stack.min()) + intercepts.min(), int(stack.max()) + intercepts.max()
        if low >= -(2**15) and high < 2**15:
            stack = stack.view(np.int16)
            stack += intercepts.astype(int).astype(np.int16)  # both wrap around alike
            return stack
    values = np.multiply(stack, slopes, dtype=np.float32)
    values += intercepts.astype(np.float32)
    return values


def _pictures(header: Header) -> np.ndarray:
    """Every frame of a file, with high values white."""
    dataset = header.dataset
    layout = {option: header.get(keyword) for option, keyword in _LAYOUT.items()}
    layout |= {
        "number_of_frames": len(header.frames),
        "planar_configuration": header.get("PlanarConfiguration") or 0,
    }
    stored = dataset["PixelData"]
    del dataset.PixelData
    layout |= {"pixel_keyword": "PixelData", "pixel_vr": stored.VR}
    decoder = get_decoder(dataset.file_meta.TransferSyntaxUID)
    pixels, _ = decoder.as_array(stored.value, **layout)
    if layout["photometric_interpretation"] == "PALETTE COLOR":
        pixels = grey(apply_color_lut(pixels, dataset))
    elif layout["samples_per_pixel"] > 1:
        pixels = grey(pixels)
    elif "ModalityLUTSequence" in dataset:
        pixels = apply_modality_lut(pixels, dataset)
    if layout["photometric_interpretation"] == "MONOCHROME1":
        pixels = ~pixels if dataset.PixelRepresentation else (2**dataset.BitsStored - 1) - pixels
    return np.asarray(pixels.reshape(-1, layout["rows"], layout["columns"]))


def _evened(stack: np.ndarray, places: np.ndarray, nearest: bool) -> np.ndarray:
    """The slices at whole indices, from those at ``places``."""
    if np.array_equal(places, np.arange(len(stack))):
        return stack
    between = np.interp(np.arange(round(places[-1]) + 1), places, np.arange(len(stack)))
    if nearest:
        return np.asarray(stack[np.ceil(between - 0.5).astype(int)])
    even = np.empty((len(between), *stack.shape[1:]), np.float32)
    for plane, place in zip(even, between.round(4).tolist(), strict=True):
        plane[...] = stack[int(place)] * (1 - place % 1) + stack[int(np.ceil(place))] * (place % 1)
    return even
