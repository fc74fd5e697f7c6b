"""From a scan and a model to a segmentation."""

from collections.abc import Sequence

import numpy as np

from priorseg.errors import InputError
from priorseg.image.box import Box
from priorseg.image.image import Image
from priorseg.image.labels import label_boxes
from priorseg.image.shear import Straightener, straightened
from priorseg.io.names import given
from priorseg.levelset.solver import Stop
from priorseg.model.model import Model
from priorseg.model.refine import settle
from priorseg.model.steer import Steering
from priorseg.progress import Progress, Step
from priorseg.segmentation import Segmentation, measure


def segment_learned(
    images: Sequence[Image], model: Model, boxes: Sequence[Box], points: np.ndarray,
    only: Sequence[int | str] | None, seed: int, progress: Progress,
) -> Segmentation:  # fmt: skip
    first, convention = images[0], model.convention
    straight = [straightened(image) for image in images]
    scan, wanted = convention.scan(straight), _wanted(model, only)
    to_mm = convention.to_mm(straight[0].grid, first.grid)
    linear, shift = to_mm[:-1, :-1].T, to_mm[:-1, -1]
    blocks = [np.sort(np.subtract(box, 0.5) @ linear + shift, axis=0) for box in boxes]
    steering = Steering([(low, high) for low, high in blocks], list(points @ linear + shift), wanted)
    claims = model.finder.find(scan, steering, np.random.default_rng(seed), progress)
    made = [claim for claim in claims if claim]
    settle(made)

    mask = straight[0].with_array(np.zeros_like(straight[0].array, np.min_scalar_type(max(model.labels))))
    turned, _ = convention.turned(mask)  # a view: writing to it fills the mask on the scan's own grid
    for structure, claim in zip(model.structures, claims, strict=True):
        if claim:
            turned[claim.box.slices][claim.mask] = structure.label
    ignored = 0
    for channel in scan.channels:
        if channel.dtype.kind == "f" and not (known := np.isfinite(channel)).all():
            turned *= known
            ignored += known.size - int(np.count_nonzero(known))
    names = {model.structures[number].label: given(model.structures[number].name) for number in wanted}
    mask = first.with_array(
        Straightener(first.grid).back(mask.array), {key: name for key, name in names.items() if name}
    )
    if boxes:
        allowed = np.zeros_like(mask.array, bool)
        for box in boxes:
            allowed[box.slices] = True
        mask.array *= allowed

    structures, found = [], dict(label_boxes(mask.array, model.labels))
    for learned in (model.structures[number] for number in wanted):
        block = found.get(learned.label, Box.whole((1,) * first.grid.ndim))
        structures.append(
            measure(learned.label, learned.name, mask.array[block.slices] == learned.label, first.grid)
        )
    stop = (
        Stop.ITERATION_LIMIT if any(claim.stop is Stop.ITERATION_LIMIT for claim in made) else Stop.CONVERGED
    )
    progress(Step("done", 1.0))
    settings = {"method": model.method, "intensity": model.intensity, "seed": seed}
    return Segmentation(mask, tuple(structures), settings, stop is Stop.CONVERGED, stop.value, ignored)


def _wanted(model: Model, only: Sequence[int | str] | None) -> list[int]:
    """The places in the model of the structures that ``only`` gives by label or by name."""
    numbers = {
        str(key).casefold(): n for n, each in enumerate(model.structures) for key in (each.name, each.label)
    }
    keys = [only] if isinstance(only, str | int) else only or model.labels
    for key in keys:
        if str(key).casefold() not in numbers:
            raise InputError(f"The model has no structure {key!r}. It knows {model.labels}.")
    return sorted({numbers[str(key).casefold()] for key in keys})
