"""Records of the first format, which hold no digest of the scan alone."""

from hashlib import sha256
from typing import Any

from priorseg.cohort.identity import digest
from priorseg.cohort.ledger import Record
from priorseg.cohort.recipe import Recipe
from priorseg.cohort.tasks import Task
from priorseg.io.receipts import checksum
from priorseg.io.walk import files_under


def is_first_format(record: Record) -> bool:
    return bool(record.made and not record.source)


def first_made(task: Task, recipe: Recipe) -> str:
    """What such a record has as ``made`` if its mask came from this task, with this model and settings."""
    how, prompts = task.options, task.prompts
    model = recipe.model and (recipe.model.version_2_digest or recipe.model_identity)
    identity = digest(model, recipe.is_tissue, sorted(recipe.settings.items()))
    total = sha256(
        f"(({identity!a}, Options(spacing={how.spacing!a}, series={how.series!a}, volume={how.volume!a}, "
        f"resample={how.resample!a}, as_labels=False), TypedPrompts(box={prompts.box!a}, "
        f"point={prompts.point!a}, exclude={prompts.exclude!a}, init=None, scribbles=None, markups=None, "
        f"frame={prompts.frame!a})),)".encode()
    )
    for entry in task.scan:
        for path in entry.files or (files_under(entry.path) if entry.path.is_dir() else [entry.path]):
            total.update(checksum(path))
    for path in prompts.paths:
        total.update(checksum(path))
    return total.hexdigest()


def was_measured(record: Record, rows: list[dict[str, Any]]) -> bool:
    """Whether the record's correction was last measured on this very scan, going by its mean intensities."""
    then, now = ([row.get("mean_intensity") for row in each] for each in (record.rows, rows))
    return then == now and any(now) and all(row["status"] == "corrected" for row in record.rows)
