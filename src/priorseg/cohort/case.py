"""The work on one case of a batch. It runs in a worker, and writes the case's files itself."""

import time
from collections.abc import Sequence
from contextvars import Context
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from priorseg import api
from priorseg.cohort.agreement import named_scores
from priorseg.cohort.ledger import Ledger, Record, digest, signature
from priorseg.cohort.tasks import Task
from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.io.atomic import all_or_none, draft_of, replacing
from priorseg.io.choices import Choice
from priorseg.io.files import read, write
from priorseg.io.names import shown
from priorseg.io.segments import Segments
from priorseg.io.sources import channels, segments_of
from priorseg.model.model import Model
from priorseg.report.strip import strip

Row = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """What is done to every case. ``identity`` digests all that a mask depends on, besides its task."""

    ledger: Ledger
    model: Model | None
    is_tissue: bool
    settings: dict[str, Any]
    identity: str
    choices: Sequence[Choice] | None
    overwrite: bool

    def seen(self, task: Task) -> str:
        files = [*task.inputs, *(task.truth.paths if task.truth else ()), self.ledger.mask(task.case)]
        choices = [(*each[:2], sorted(each.spellings), sorted(each.numbers)) for each in self.choices or ()]
        return signature(files, self.settings_of(task), choices)

    def settings_of(self, task: Task) -> tuple[object, ...]:
        return self.identity, task.options, replace(task.prompts, init=None, scribbles=None, markups=None)


def failure(reason: str) -> list[Row]:
    return [{"status": "failed", "reason": reason}]


def run_case(task: Task, recipe: Recipe) -> list[Row]:
    """The case's rows. Whatever goes wrong costs this case only."""
    try:
        return _finished(task, recipe).rows
    except InputError as error:
        return failure(str(error))
    except MemoryError:
        return failure("There was not enough memory. Run again with fewer --jobs.")
    except Exception as error:
        return failure(
            f"priorseg met a fault of its own ({type(error).__name__}: {error}). Please report it."
        )


def _finished(task: Task, recipe: Recipe) -> Record:
    started, ledger = time.perf_counter(), recipe.ledger
    path, record = ledger.mask(task.case), ledger.read(task.case)
    made, found = digest(task.inputs, recipe.settings_of(task)), _digest_of(path)
    images = channels(task.scan, task.options)
    is_theirs = found not in ("", record.mask, record.earlier)
    if (is_theirs and not recipe.overwrite) or (found, made) == (record.mask, record.made):
        mask = read(path, reference=images[0])
    else:
        mask, structures = _segmented(task, recipe, images)
        with all_or_none():
            write(path, mask)
            if _digest_of(path) != found:
                raise InputError(f"{path} was changed while this case ran, and is kept. Run again.")
            # The record lands at once, ahead of the block, so our mask never passes for an edited one.
            record = Record(made, digest([draft_of(path)]), found, structures, time.perf_counter() - started)
            Context().run(ledger.write, task.case, record)
        is_theirs = False
    rows = (
        _corrected(record, mask)
        if is_theirs
        else [each | {"seconds": record.seconds} for each in record.structures]
    )
    record.rows, record.earlier = _described(rows, task, recipe, images[0], mask), ""
    record.seen = recipe.seen(task)
    ledger.write(task.case, record)
    return record


def _digest_of(path: Path) -> str:
    return digest([path]) if path.exists() else ""


def _segmented(task: Task, recipe: Recipe, images: list[Image]) -> tuple[Image, list[Row]]:
    result = (
        api.tissue(images, **recipe.settings)
        if recipe.is_tissue
        else api.segment(images, model=recipe.model, **task.prompts.on(images[0]), **recipe.settings)
    )
    fields = "label", "confidence", "status", "reason"
    return result.mask, [
        {"structure": each.name} | {key: getattr(each, key) for key in fields} for each in result.structures
    ]


def _corrected(record: Record, mask: Image) -> list[Row]:
    names = {each["label"]: each["structure"] for each in record.structures}
    names = {each.value: str(each) for each in Segments.of(mask).items} | names
    reason = "This mask was edited, or made by another program, and is kept. --overwrite replaces it."
    return [
        {"structure": name, "label": label, "status": "corrected", "reason": reason}
        for label, name in (names or {1: shown(1, None)}).items()
    ]


def _described(rows: list[Row], task: Task, recipe: Recipe, scan: Image, mask: Image) -> list[Row]:
    """Add what can be measured on the mask as it now is, and draw it."""
    segments = Segments.of(mask)
    patches = {each.value: each.draw(scan.grid) for each in segments.items}
    for row in rows:
        patch = patches.get(row["label"])
        values = scan.array[patch.box.slices][patch.values] if patch else np.empty(0)
        known = values[np.isfinite(values)]
        row["volume_ml"] = values.size * scan.grid.voxel_ml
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
            rows = [
                row | {"status": "failed", "reason": f"The mask is made, but not scored. {error}"}
                for row in rows
            ]
    with replacing(recipe.ledger.picture(task.case)) as file:
        file.write(strip(scan, mask, [row["label"] for row in rows], truth))
    return rows
