"""From a scan and its prompts to a segmentation."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from priorseg.errors import InputError
from priorseg.guided.auto.outline import outline_auto, pieces_of
from priorseg.guided.chan_vese.outline import outline_chan_vese
from priorseg.guided.review import Review, review
from priorseg.guided.settings import SCRIBBLED, Settings, in_range
from priorseg.image.box import Box, move
from priorseg.image.field import Field
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.labels import label_boxes
from priorseg.image.squeeze import Squeeze
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step, portion
from priorseg.prompts import Prompt
from priorseg.segmentation import Segmentation, Structure, measure
from priorseg.segments import Segment, Segments

_CONTEXT = {"auto": 0.5, "published": 0.1}  # what a method sees beyond each face of a box, in its widths
_SOFT_VOXELS = 20


class _Result(NamedTuple):
    """One object's mask, the settings that it used, the voxels that it left out, and its review."""

    mask: Field
    stop: Stop
    settings: Settings
    ignored: int
    signs: Review | None

    def judged(self, structure: Structure) -> Structure:
        return replace(structure, status="review" if self.reason else "ok", reason=self.reason)

    @property
    def reason(self) -> str:
        if self.signs is None:
            return "The contour vanished. Move the prompt onto the object."
        unsettled = self.stop is Stop.ITERATION_LIMIT
        return self.signs.reason or (
            "The contour had not settled. Allow more iterations." if unsettled else ""
        )


def segment_guided(scan: Image, prompt: Prompt, settings: Settings, progress: Progress) -> Segmentation:
    """Outline one object a box, as labels 1, 2, ..., or a single one if there is no box."""
    if not (prompt or settings.object_classes):
        raise InputError(
            "Nothing marks the object. Give a box, a point, a starting mask, or scribbles with label 1."
        )
    prompts, results, items = prompt.per_object(scan.grid), [], []
    for number, own in enumerate(prompts):
        part = portion(progress, number / len(prompts), (number + 1) / len(prompts))
        results.append(result := _outline(scan, own, settings, part))
        for other in (other for other in prompts if other is not own):
            result.mask.values[tuple(result.mask.box.local(other.inside).T)] = False
        items.append(Segment.of(number + 1, Field.around(result.mask.values, result.mask.box.low), scan.grid))
    segments = Segments(tuple(items), scan.grid)
    structures = tuple(
        each.judged(measure(label, "object", segments.mask.array[each.mask.box.slices] == label, scan.grid))
        for label, each in enumerate(results, 1)
    )
    progress(Step("done", 1.0))
    return _segmentation(scan, segments, structures, results)


def correct_guided(
    scan: Image, mask: Image, wanted: int | str | None, prompt: Prompt, progress: Progress
) -> Segmentation:
    """Mend one structure of ``mask``. It takes voxels from another only if a mark lies on that."""
    boxes = dict(label_boxes(mask.array))
    label = _chosen(wanted, list(boxes), mask.names)
    labels = mask.array.astype(np.promote_types(mask.array.dtype, np.min_scalar_type(label)))
    before = Field(boxes[label], labels[boxes[label].slices] == label) if label in boxes else None
    result = _outline(scan, prompt, Settings(), progress, before)
    yielding = [0, label, *np.unique(labels[tuple(prompt.inside.T)])]
    if before:
        labels[before.box.slices][before.values] = 0
    block, boxes[label] = labels[result.mask.box.slices], result.mask.box
    block[result.mask.values & np.isin(block, yielding) if len(boxes) > 1 else result.mask.values] = label
    measured = (
        measure(each, mask.names.get(each, "object"), labels[box.slices] == each, scan.grid)
        for each, box in sorted(boxes.items())
    )
    structures = tuple(result.judged(each) if each.label == label else each for each in measured)
    progress(Step("done", 1.0))
    return _segmentation(
        scan, Segments.of(scan.with_array(labels, mask.names), values=boxes), structures, [result]
    )


def _chosen(wanted: int | str | None, present: list[int], names: dict[int, str]) -> int:
    listed = ", ".join(f"{each} ({names[each]})" if each in names else str(each) for each in present)
    if wanted is None:
        if len(present) > 1:
            raise InputError(
                f"The mask holds several structures: {listed}. Say which to correct with label=."
            )
        return present[0] if present else 1
    if not isinstance(wanted, str):
        return int(in_range("label", wanted, (1, 2**32 - 1)))
    for value, name in names.items():
        if name.casefold() == wanted.casefold():
            return value
    raise InputError(f"The mask has no structure named {wanted!r}. Choose from {listed or 'new values'}.")


def _segmentation(
    scan: Image, segments: Segments, structures: tuple[Structure, ...], results: list[_Result]
) -> Segmentation:
    records = [each.settings.record() for each in results]
    # A choice made from the image may differ between boxes, and is then listed for each.
    record = {
        name: value if all(each[name] == value for each in records) else [each[name] for each in records]
        for name, value in records[0].items()
    }
    stop = next((each.stop for each in results if each.stop is not Stop.CONVERGED), Stop.CONVERGED)
    ignored = sum(each.ignored for each in results)
    return Segmentation(
        segments,
        structures,
        record,
        stop is Stop.CONVERGED,
        stop.value,
        ignored,
        scan=scan,
        _soften=partial(_soft, scan.grid, results),
    )


def _soft(grid: Grid, results: list[_Result]) -> np.ndarray:
    probability = np.zeros(grid.shape, np.float32)
    for mask, *_, signs in results:
        if signs:
            block = mask.box.grown(_SOFT_VOXELS).clipped(Box.whole(grid.shape))
            soft = signs.softened(move(mask.values, mask.box, block), np.array(grid.spacing))
            np.maximum(probability[block.slices], soft, out=probability[block.slices])
    return probability


def _outline(
    scan: Image, prompt: Prompt, settings: Settings, progress: Progress, before: Field | None = None
) -> _Result:
    block = whole = Box.whole(scan.grid.shape)
    if prompt.box:
        block = _block(prompt, prompt.box, settings.method).clipped(whole)
    ignored = _check_contrast(scan.array[(prompt.box or whole).slices], "box" if prompt.box else "image")
    squeeze = Squeeze(block)
    array, spacing = scan.array[block.slices].squeeze(), squeeze.kept(scan.grid.spacing)
    local = prompt.within(squeeze)
    if settings.method == "auto":
        start = pieces_of(_reshaped(before, squeeze.forward(before.box))) if before else []
        mask, stop = outline_auto(array, spacing, local, start, settings.max_iterations, progress)
        if ignored:
            mask.values[~np.isfinite(array[mask.box.slices])] = False
    else:
        contour, settings = outline_chan_vese(array, spacing, local, settings, progress)
        mask, stop = Field(Box.whole(array.shape), contour.mask), contour.stop
    signs = review(array, spacing, mask.values, mask.box, local.box) if mask.values.any() else None
    stop = stop if signs else Stop.VANISHED
    return _Result(_reshaped(mask, squeeze.inverse(mask.box)), stop, settings, ignored, signs)


def _reshaped(mask: Field, box: Box) -> Field:
    return Field(box, mask.values.reshape(box.shape))


def _block(prompt: Prompt, box: Box, method: str) -> Box:
    """What a method sees around a box. One that learns from scribbles sees them all."""
    widths = np.array(box.shape)
    block = box.grown(_CONTEXT["auto" if method == "auto" else "published"] * widths * (widths > 1))
    return block.joined(Box.of_points(prompt.outside)) if prompt.avoid and method in SCRIBBLED else block


def _check_contrast(values: np.ndarray, place: str) -> int:
    """Refuse values that show nothing, and return how many are NaN or infinite."""
    low, high, known = values.min(), values.max(), values
    if not (np.isfinite(low) and np.isfinite(high)):
        known = values[np.isfinite(values)]
        if not known.size:
            raise InputError(
                f"Every voxel in the {place} is NaN or infinite. Check the scan and the coordinates."
            )
        low, high = known.min(), known.max()
    if low == high:
        raise InputError(
            f"The {place} is constant ({low}), so there is nothing to outline. Check the scan and the prompt."
        )
    return values.size - known.size
