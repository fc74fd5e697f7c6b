"""results.csv, and numbers in place of names."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from priorseg.cohort.tasks import Task
from priorseg.io.atomic import replacing

COLUMNS = (
    "case",
    "structure",
    "label",
    "volume_ml",
    "mean_intensity",
    "confidence",
    "status",
    "reason",
    "seconds",
)
ACCURACY = ("dice", "jaccard", "hd95_mm", "assd_mm", "truth_volume_ml")


def write_table(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    writer = csv.writer(text := io.StringIO())
    writer.writerows([rows[0], *(map(_cell, row.values()) for row in rows)])
    with replacing(path) as file:
        # Without the mark, Excel takes UTF-8 for another encoding.
        file.write(text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig", "replace"))


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return f"{value:.6g}" if isinstance(value, float) else value


def unnamed(reason: str, task: Task, others: Sequence[Path]) -> str:
    """A reason without the paths and the file names of its case."""
    entries = [*task.scan, *filter(None, [task.truth])]
    paths = [
        *(each.path for each in entries),
        *task.inputs,
        *(task.truth.paths if task.truth else ()),
        *others,
    ]
    names = sorted(
        {text for path in paths for text in (str(path), path.name) if text in reason}, key=len, reverse=True
    )
    # Lines after the first list series by their descriptions, which are free text.
    reason = reason.partition("\n")[0]
    return (
        re.sub("|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in names), "[file]", reason)
        if names
        else reason
    )
