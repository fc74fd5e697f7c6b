"""The work on one case of a batch. It runs in a worker, and writes the case's files itself."""

import time
from dataclasses import replace

import numpy as np

from priorseg import api
from priorseg.cohort.identity import signature, voxel_digest
from priorseg.cohort.ledger import Record, mask_digest
from priorseg.cohort.migration import is_first_format, was_measured
from priorseg.cohort.recipe import Recipe
from priorseg.cohort.remarks import remarks
from priorseg.cohort.rows import Refusal, Row, failure, failure_of, with_private, with_remarks
from priorseg.cohort.tasks import Task
from priorseg.datasets.sources import channels, segments_of
from priorseg.errors import InputError
from priorseg.evaluation.scoring import named_scores
from priorseg.image.image import Image
from priorseg.io.atomic import all_or_none, draft_of, replacing
from priorseg.io.files import read, write
from priorseg.report.strip import strip
from priorseg.segmentation import volume_ml
from priorseg.segments import Segments, shown

_KEPT = "This mask was edited, or made by another program, and is kept."
_UNSURE = (
    "This mask was edited before the upgrade, and its scan or the settings have changed since. "
    "Run once with the earlier settings, which confirms that it belongs to this scan."
)


def run_case(task: Task, recipe: Recipe) -> list[Row]:
    """The case's rows. Whatever goes wrong costs this case only."""
    try:
        with remarks() as heard:
            return _finished(task, recipe, heard).rows
    except MemoryError:
        return failure("There was not enough memory. Run again with fewer jobs.")
    except Exception as error:
        return failure_of(error)


def _finished(task: Task, recipe: Recipe, heard: list[str]) -> Record:
    started, ledger, path = time.perf_counter(), recipe.ledger, recipe.ledger.mask(task.case)
    # Signatures are taken before reading, so that a change at any later moment shows.
    files, mask_file = signature(task.files), signature([path])
    _check_current(task, recipe, files)
    record, found, checksums = ledger.read(task.case), mask_digest(path), task.checksums()
    images = channels(task.scan, task.options)
    source, voxels, made = task.source(checksums), voxel_digest(images[0].array), recipe.made(task, checksums)
    is_kept = record.is_edit(found) and not (recipe.overwrite and record.mask)
    if is_kept and record.source not in ("", source) and record.voxels != voxels:
        raise Refusal(
            "The mask of this name was corrected on another scan, and is kept. "
            "Move it away, or choose another folder."
        )
    if is_kept or (found, made) == (record.mask, record.made):
        mask = read(path, reference=images[0])
    else:
        mask, structures = _segmented(task, recipe, images)
        with all_or_none():
            write(path, mask)
            _check_current(task, recipe, files)
            if mask_digest(path) != found:
                raise Refusal("Its mask was changed while this case ran, and is kept. Run again.")
            seconds = time.perf_counter() - started
            record = Record(made, mask_digest(draft_of(path)), found, structures, seconds)
            record.source, record.voxels = source, voxels
            # The record lands at once, ahead of the block, so our mask never passes for an edited one.
            ledger.write(task.case, record)
        mask_file = signature([path])
        mask_file = mask_file if mask_digest(path) == record.mask else ""
    own = [each | {"seconds": record.seconds} for each in record.structures]
    rows = _described(_corrected(record, mask) if is_kept else own, task, recipe, images[0], mask)
    rows = [with_remarks(row, heard) for row in rows]
    if is_first_format(record) and not was_measured(record, rows):
        return replace(record, rows=[row | {"status": "review", "reason": _UNSURE} for row in rows])
    seen = recipe.seen(task, files, mask_file)
    record = replace(record, rows=rows, earlier="", seen=seen, source=source, voxels=voxels)
    _check_current(task, recipe, files)
    ledger.write(task.case, record)
    return record


def _check_current(task: Task, recipe: Recipe, files: str) -> None:
    if not recipe.ledger.is_held:
        raise Refusal("Its worker does not see the output folder. Give every worker the same paths.")
    if signature(task.files) != files:
        raise Refusal("Its files were changed while this case ran. Run again.")


def _segmented(task: Task, recipe: Recipe, images: list[Image]) -> tuple[Image, list[Row]]:
    result = (
        api.tissue(images, **recipe.settings)
        if recipe.is_tissue
        else api.segment(images, model=recipe.model, **task.prompts.on(images[0]), **recipe.settings)
    )
    return result.mask, [
        {
            "structure": each.name,
            "label": each.label,
            "confidence": each.confidence,
            "status": "review" if result.caveats and each.status == "ok" else each.status,
            "reason": " ".join(filter(None, [each.reason, *result.notes])),
        }
        for each in result.structures
    ]


def _corrected(record: Record, mask: Image) -> list[Row]:
    ours = {each["label"]: each["structure"] for each in record.structures}
    names = {each.value: str(each) for each in Segments.of(mask).items} | ours
    return [
        with_private(
            {"structure": ours.get(label, shown(label, None)), "label": label},
            structure=name,
        )
        | {"status": "corrected", "reason": _KEPT}
        for label, name in (names or {1: shown(1, None)}).items()
    ]


def _described(rows: list[Row], task: Task, recipe: Recipe, scan: Image, mask: Image) -> list[Row]:
    """Add what can be measured on the mask as it now is, and draw it."""
    segments = Segments.of(mask)
    fields = {each.value: each.draw(scan.grid) for each in segments.items}
    for row in rows:
        field = fields.get(row["label"])
        values = scan.array[field.box.slices][field.values] if field else np.empty(0)
        known = values[np.isfinite(values)]
        row["voxels"], row["volume_ml"] = values.size, volume_ml(values.size, scan.grid)
        row["mean_intensity"] = float(known.mean(dtype=np.float64)) if known.size else None
    truth = None
    if task.truth:
        try:
            # Only what was asked of the model is scored, whatever else the reference holds.
            listed = {row["label"]: mask.names.get(row["label"], "") for row in rows}
            scores, truth = named_scores(
                mask.with_array(mask.array, listed), segments_of(task.truth, task.options), recipe.choices
            )
            rows = [row | scores.get(row["label"], {}) for row in rows]
        except InputError as error:
            rows = [failure_of(error, row, "The mask is made, but not scored. ")[0] for row in rows]
    with replacing(recipe.ledger.picture(task.case)) as file:
        file.write(strip(scan, mask, [row["label"] for row in rows], truth))
    return rows
