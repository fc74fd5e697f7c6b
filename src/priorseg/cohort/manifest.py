"""A table of scans and prompts, as spreadsheets save it."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from priorseg.cohort.tasks import Task, case_name, named_apart
from priorseg.errors import InputError
from priorseg.io.catalogue import Entry
from priorseg.io.files import explained
from priorseg.io.options import Options
from priorseg.io.typed import TypedPrompts

_SYNONYMS = {"image": "scan", "path": "scan", "file": "scan", "points": "point", "boxes": "box", "id": "case"}
_COLUMNS = (
    "case",
    "box",
    "point",
    "exclude",
    "frame",
    "init",
    "scribbles",
    "markups",
    "truth",
    "series",
    "volume",
)


def tasks_listed(path: Path, options: Options) -> list[Task]:
    """A task for each row that is not empty. Paths count from the table's own folder."""
    with explained(path):
        text = str(
            from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
        )
        header, rows = _table(text)
        tasks = [_task(header, cells, number, path.parent, options) for number, cells in rows]
        if not tasks:
            raise InputError("It lists no scans. Add a row for each.")
        return named_apart(tasks)


def _table(text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, which is the first row to have a scan column, and the numbered rows below it."""
    tables = []
    for delimiter in ",;\t":
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [(number, [cell.strip() for cell in row]) for number, row in enumerate(lines, 1)]
        for number, row in rows:
            if "scan" in (header := _header(row)):
                tables.append((header, [each for each in rows[number:] if any(each[1])]))
                break
    if not tables:
        raise InputError(
            "It has no column named scan. Give a folder of scans, or a CSV table with that column."
        )
    header, rows = max(tables, key=lambda table: len(table[0]))
    for name in "scan", *_COLUMNS:
        if header.count(name) > 1:
            raise InputError(f"It has two columns named {name}. Keep one.")
    return header, rows


def _header(row: list[str]) -> list[str]:
    """A synonym counts only where the proper name is not used, and only once."""
    names = [cell.casefold() for cell in row]
    for synonym, name in _SYNONYMS.items():
        if synonym in names and name not in names:
            names[names.index(synonym)] = name
    return names


def _task(header: list[str], cells: list[str], number: int, folder: Path, options: Options) -> Task:
    row = dict.fromkeys(("scan", *_COLUMNS), "") | dict(zip(header, cells, strict=False))
    # A column of whole numbers with gaps is often saved as decimals.
    row |= {column: re.sub(r"^(\d+)[.,]0+$", r"\1", row[column]) for column in ("series", "volume")}
    frame: Any = row["frame"].lower() or None
    faults = {
        "has more cells than the header. Put quotes around coordinates": any(cells[len(header) :]),
        "names no scan. Fill it in, or remove the row": not row["scan"],
        "has a frame that is not ras or lps. Leave it empty for indices": frame not in (None, "ras", "lps"),
        "has a volume that is no whole number. Count from 0": not (row["volume"] or "0").isdecimal(),
    }
    for fault in filter(faults.get, faults):
        raise InputError(f"Row {number} {fault}.")

    def several(column: str) -> list[str]:
        return [part.strip() for part in row[column].split("|") if part.strip()]

    def located(text: str) -> Path:
        return (folder / text.replace("\\", "/")).absolute()

    init, scribbles, markups, truth = (
        located(row[column]) if row[column] else None for column in ("init", "scribbles", "markups", "truth")
    )
    paths = map(located, several("scan"))
    scan = [
        Entry.of(path, folder.absolute() if folder.absolute() in path.parents else None) for path in paths
    ]
    volume = int(row["volume"]) if row["volume"] else options.volume
    return Task(
        case_name(row["case"] or scan[0].name.replace("../", "")),
        scan,
        replace(options, series=row["series"] or options.series, volume=volume),
        TypedPrompts(several("box"), several("point"), several("exclude"), init, scribbles, markups, frame),
        Entry.of(truth) if truth else None,
    )
