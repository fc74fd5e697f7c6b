"""From a scan to a classification."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from priorseg.errors import InputError
from priorseg.image.box import Box
from priorseg.image.image import Image
from priorseg.image.labels import count
from priorseg.image.orient import aligned
from priorseg.image.squeeze import Squeeze
from priorseg.intensity.background import edges, foreground, lining
from priorseg.intensity.histogram import class_moments, quantiles, sample
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step
from priorseg.segmentation import Structure, volume_ml
from priorseg.segments import Segments
from priorseg.tissues.classify import by_fcm, by_hmrf, on_one_scale
from priorseg.tissues.pure import fit_pure
from priorseg.tissues.result import Block, Classification

METHODS = "hmrf", "fcm"
_BOX_LIKE = 0.85  # of its bounding box; a disc fills 0.79


def classify_scan(
    images: Sequence[Image],
    mask: np.ndarray | None,
    classes: int,
    method: str,
    bias: bool,
    progress: Progress,
) -> Classification:
    if method not in METHODS:
        raise InputError(f"There is no tissue method {method!r}. Choose from {', '.join(METHODS)}.")
    first = images[0]
    scans = tuple(map(first.with_array, aligned(images)))
    # Work in the order in which the scan is stored.
    order = slice(None, None, -1 if first.array.flags.f_contiguous else 1)
    spacing = Squeeze(Box.whole(first.grid.shape)).kept(first.grid.spacing)[order]

    def stored(array: np.ndarray) -> np.ndarray:
        return (array.T if order.step < 0 else array).squeeze()

    arrays = [stored(scan.array) for scan in scans]
    wanted, ignored = _wanted(arrays, None if mask is None else stored(mask))
    box = Box.around(wanted)
    block, known = Block(first.grid, order.step < 0, box), np.ascontiguousarray(wanted[box.slices])

    progress(Step("finding the classes", 0.1))
    zeros = tuple(_zero(array[box.slices], known) for array in arrays)
    channels = [
        np.subtract(array[box.slices], zero, dtype=np.float32, order="C")
        for array, zero in zip(arrays, zeros, strict=True)
    ]
    if ignored or mask is not None:
        channels = [np.where(known, channel, np.float32(0)) for channel in channels]
    values, fields = channels[0], []
    if bias or method == "hmrf" or len(channels) > 1:
        pure = fit_pure(channels, known, spacing, classes, bias)
        lines = [(2 * np.arange(n) + 1) / n - 1 for n in known.shape]
        fields = [pure.field(number, lines) for number in range(len(channels) if bias else 0)]
        for channel, field in zip(channels, fields, strict=False):
            channel /= field
        values, means = on_one_scale(channels, pure)
    progress(Step("classifying", 0.5))
    decision = by_hmrf(values, known, spacing, means) if method == "hmrf" else by_fcm(values, known, classes)

    structures = tuple(
        Structure(
            label,
            f"class {label}",
            voxels,
            volume_ml(voxels, first.grid),
            mean=mean + zeros[0],
            spread=spread,
        )
        for label, (voxels, mean, spread) in enumerate(
            class_moments(channels[0], decision.labels, classes), 1
        )
    )
    progress(Step("done", 1.0))
    return Classification(
        Segments.of(block.restored(decision.labels), values=range(1, classes + 1)),
        structures,
        {"method": method, "classes": classes, "bias": bias},
        decision.converged,
        (Stop.CONVERGED if decision.converged else Stop.ITERATION_LIMIT).value,
        ignored,
        scan=first,
        whole_field=mask is None and _holds_air(wanted, decision.labels),
        _scans=scans,
        _zeros=zeros,
        _block=block,
        _probabilities=decision.probabilities,
        _fields=tuple(fields or [np.broadcast_to(np.float32(1), known.shape)] * len(scans)),
    )


def _wanted(arrays: Sequence[np.ndarray], mask: np.ndarray | None) -> tuple[np.ndarray, int]:
    """The voxels to classify, and how many were left out for being NaN or infinite."""
    wanted, ignored = reduce(np.logical_or, map(foreground, arrays)) if mask is None else mask, 0
    for finite in (np.isfinite(array) for array in arrays if array.dtype.kind == "f"):
        ignored += int(np.count_nonzero(~finite if mask is None else mask & ~finite))
        wanted = wanted & finite
    if not wanted.any():
        cause = (
            "The image is constant or all NaN" if mask is None else "The mask is empty, or covers only NaN"
        )
        raise InputError(f"{cause}, so there is nothing to classify. Check the file.")
    return wanted, ignored


def _holds_air(wanted: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the classes reach the scan's edges, or the darkest lines a field that was merely padded."""
    if edges(wanted).mean() > 0.3:
        return True
    if count(labels) < _BOX_LIKE * labels.size:
        return False
    padded = np.pad(labels, 1)
    return bool(np.mean(lining(padded, padded > 0) == 1) > 0.9)


def _zero(block: np.ndarray, known: np.ndarray) -> float:
    """The intensity of no signal: 0, unless the tissue itself goes below that, as after z-scoring."""
    values = sample(block)[sample(known)]
    return min(0.0, quantiles(values, 0.001)[0]) if values.size else 0.0
