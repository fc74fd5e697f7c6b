"""From a scan and its prompts to a segmentation."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from priorseg.errors import InputError
from priorseg.guided.auto import Outline, outline_auto
from priorseg.guided.correct import corrected
from priorseg.guided.prompt import Prompt
from priorseg.guided.published import outline_published
from priorseg.guided.review import Review, review
from priorseg.guided.settings import Settings
from priorseg.image.box import Box, move
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step, portion
from priorseg.segmentation import Segmentation, measure

_CONTEXT = {"auto": 0.5, "published": 0.1}  # what a method sees beyond each face of a box, in its widths
_SOFT_VOXELS = 20


class _Result(NamedTuple):
    """One object's outline, the settings that it used, the voxels that it left out, and its review."""

    outline: Outline
    settings: Settings
    ignored: int
    signs: Review | None

    @property
    def reason(self) -> str:
        if self.signs is None:
            return "The contour vanished. Move the prompt onto the object."
        unsettled = self.outline.stop is Stop.ITERATION_LIMIT
        return self.signs.reason or (
            "The contour had not settled. Allow more iterations." if unsettled else ""
        )


def segment_guided(
    scan: Image, prompts: list[Prompt], settings: Settings, progress: Progress
) -> Segmentation:
    """Outline one object a prompt, as labels 1, 2, ... Where two claim a voxel, the smaller object has it."""
    results = [
        _outline(
            scan, prompt, settings, portion(progress, number / len(prompts), (number + 1) / len(prompts))
        )
        for number, prompt in enumerate(prompts)
    ]
    outlines = [each.outline for each in results]
    # Zeroed pages cost nothing until they are written, so a large scan is no slower than a small one.
    order: Any = "F" if scan.array.flags.f_contiguous else "C"
    labels = np.zeros(scan.grid.shape, np.min_scalar_type(len(prompts)), order)
    for label, outline in sorted(enumerate(outlines, 1), key=lambda pair: -np.count_nonzero(pair[1].mask)):
        labels[outline.box.slices][outline.mask] = label
    structures = tuple(
        replace(
            measure(label, "object", labels[each.outline.box.slices] == label, scan.grid),
            status="review" if each.reason else "ok",
            reason=each.reason,
        )
        for label, each in enumerate(results, 1)
    )
    records = [each.settings.record() for each in results]
    # A choice made from the image may differ between boxes, and is then listed for each.
    record = {
        name: value if all(each[name] == value for each in records) else [each[name] for each in records]
        for name, value in records[0].items()
    }
    stop = next((outline.stop for outline in outlines if outline.stop is not Stop.CONVERGED), Stop.CONVERGED)
    progress(Step("done", 1.0))
    ignored = sum(each.ignored for each in results)
    return Segmentation(
        scan.with_array(labels),
        structures,
        record,
        stop is Stop.CONVERGED,
        stop.value,
        ignored,
        scan=scan,
        _soften=partial(_soft, scan.grid, results),
    )


def correct_guided(scan: Image, mask: np.ndarray, prompt: Prompt) -> Segmentation:
    """Mend ``mask``. As in ``segment_guided``, a slice is the same problem however it is stored."""
    spacing = np.compress(np.array(scan.grid.shape) > 1, scan.grid.spacing)
    local = prompt.within(Box.whole(scan.grid.shape))
    mended = corrected(scan.array.squeeze(), spacing, mask.squeeze(), local).reshape(mask.shape)
    block = Box.around(mended) if mended.any() else Box.whole((1,) * mask.ndim)
    structure = measure(1, "object", mended[block.slices], scan.grid)
    return Segmentation(
        scan.with_array(mended.view(np.uint8)), (structure,), {}, True, Stop.CONVERGED.value, scan=scan
    )


def _soft(grid: Grid, results: list[_Result]) -> np.ndarray:
    chances = np.zeros(grid.shape, np.float32)
    for (box, mask, _), _, _, signs in results:
        if signs:
            block = box.grown(_SOFT_VOXELS).clipped(Box.whole(grid.shape))
            soft = signs.chances(move(mask, box, block), np.array(grid.spacing))
            np.maximum(chances[block.slices], soft, out=chances[block.slices])
    return chances


def _outline(scan: Image, prompt: Prompt, settings: Settings, progress: Progress) -> _Result:
    block = whole = Box.whole(scan.grid.shape)
    if prompt.box:
        widths = np.array(prompt.box.shape)
        context = _CONTEXT["auto" if settings.method == "auto" else "published"]
        block = prompt.box.grown(context * widths * (widths > 1)).clipped(whole)
    ignored = _check_contrast(scan.array[(prompt.box or whole).slices], "box" if prompt.box else "image")
    # Axes of one voxel are dropped, so a slice is the same 2-D problem however it is stored.
    axes = np.array(block.shape) > 1
    if axes.sum() < 2:
        raise InputError("The image is a single line of voxels. Pass a slice or a volume.")
    array, spacing = scan.array[block.slices].squeeze(), np.array(scan.grid.spacing)[axes]
    local = prompt.within(block)
    if settings.method == "auto":
        outline = outline_auto(array, spacing, local, settings.max_iterations, progress)
    else:
        contour, settings = outline_published(array, spacing, local, settings, progress)
        outline = Outline(Box.whole(array.shape), contour.mask, contour.stop)
    signs = review(array, spacing, outline.mask, outline.box, local.box) if outline.mask.any() else None
    low, high = np.array(block.low), np.array(block.high)
    high[axes], low[axes] = low[axes] + outline.box.high, low[axes] + outline.box.low
    box = Box.between(low, high)
    return _Result(Outline(box, outline.mask.reshape(box.shape), outline.stop), settings, ignored, signs)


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
