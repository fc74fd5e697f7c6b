"""``batch``: from a folder or a table to masks, results.csv and report.html."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from priorseg.cohort.agreement import masks_for
from priorseg.cohort.case import Recipe, Row
from priorseg.cohort.cluster import run_on_cluster
from priorseg.cohort.ledger import Ledger, digest
from priorseg.cohort.manifest import tasks_listed
from priorseg.cohort.table import ACCURACY, COLUMNS, unnamed, write_table
from priorseg.cohort.tasks import Task, tasks_in
from priorseg.cohort.workers import run_here
from priorseg.errors import InputError
from priorseg.io.atomic import remove_drafts, replacing
from priorseg.io.choices import Wanted, parse_choices
from priorseg.io.files import READERS, WRITERS
from priorseg.io.options import Options
from priorseg.model import archive
from priorseg.model.model import Model, load_model
from priorseg.progress import Progress, Step, silent
from priorseg.report.page import Card, write_page

_ENDINGS = [each for each in WRITERS if each in READERS]
_TABLE, _PAGE, _KEY = "results.csv", "report.html", "case_numbers.txt"


def batch(
    scans: str | PathLike[str],
    output: str | PathLike[str],
    *,
    model: Model | str | PathLike[str] | None = None,
    tissue: bool = False,
    truth: str | PathLike[str] | None = None,
    labels: Wanted | None = None,
    pattern: str | None = None,
    ending: str = ".nii.gz",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    anonymous: bool = False,
    spacing: ArrayLike | None = None,
    series: str | int | None = None,
    volume: int | None = None,
    resample: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> list[Row]:
    """Segment a cohort into ``output``, and return the rows of its results.csv.

    A case that fails is a row with the status "failed". A second call does only what is missing or outdated.

    Args:
        scans: A folder of scans or DICOM series, or a CSV table of scans and prompts.
        output: The folder for the masks, results.csv and report.html.
        model: Finds its structures in each scan.
        tissue: Classify tissue instead. With neither, the table's prompts guide each case.
        truth: A folder of reference masks, to score against.
        labels: Matches the references' names or values to the masks', as in ``read``.
        pattern: Take only scans whose path or series description matches, such as "*T1w*".
        ending: The masks' format.
        jobs: How many worker processes; one a core by default, up to eight.
        scheduler: The address of a Dask scheduler, whose workers see the same files.
        overwrite: Replace masks that have been edited.
        anonymous: Number the cases in the table and the page.
        progress: Called with a ``Step`` after each case. Raise ``Cancelled`` from it to stop.
        settings: Passed on to ``segment`` or ``tissue``. The other arguments are those of ``read``.
    """
    source, ledger = Path(scans).absolute(), Ledger(Path(output).absolute(), f".{ending.lstrip('.')}")
    if ledger.ending not in _ENDINGS:
        raise InputError(f"Cannot keep masks as {ending}. Choose from {', '.join(_ENDINGS)}.")
    if (model is not None and tissue) or (jobs is not None and (scheduler or jobs < 1)):
        raise InputError("Give either a model or tissue, and either one or more jobs or a scheduler.")
    model = load_model(model) if isinstance(model, str | PathLike) else model
    options, references = (
        Options(spacing, series, volume, resample),
        [Path(truth).absolute()] if truth else [],
    )
    if source.is_dir():
        channels = model.convention.channels if model else 1
        tasks = tasks_in(source, [ledger.folder, *references], pattern, channels, options)
    else:
        tasks = tasks_listed(source, options)
    if not (model or tissue) and all(not task.prompts for task in tasks):
        raise InputError("Nothing says what to outline. Give --model, --tissue, or a table with prompts.")
    if references:
        tasks = [
            replace(task, truth=task.truth or mask)
            for task, mask in zip(tasks, masks_for(tasks, *references), strict=True)
        ]
    _check_apart(ledger, tasks, [source, *references])

    identity = digest((), model and archive.identity(model), tissue, sorted(settings.items()))
    choices = None if labels is None else parse_choices(labels)
    recipe = Recipe(ledger, model, tissue, settings, identity, choices, overwrite)
    for folder in ledger.folder, ledger.private:
        remove_drafts(folder)
    done = {task.case: rows for task in tasks if (rows := _earlier_rows(task, recipe))}
    waiting = [task for task in tasks if task.case not in done]
    try:
        with closing(_run(waiting, recipe, jobs, scheduler)) as results:
            for task, rows in results:
                done[task.case] = rows
                (progress or silent)(Step(f"{len(done)} of {len(tasks)} cases", len(done) / len(tasks)))
    finally:
        table = _publish(tasks, done, ledger, anonymous) if done else []
    return table


def _run(
    tasks: list[Task], recipe: Recipe, jobs: int | None, scheduler: str | None
) -> Generator[tuple[Task, list[Row]], None, None]:
    def size(task: Task) -> int:
        return sum(path.stat().st_size for path in task.inputs if path.exists())

    # Large ones first, so that no worker is left alone with one at the end.
    tasks = sorted(tasks, key=size, reverse=True)
    if tasks:
        yield from run_on_cluster(tasks, recipe, scheduler) if scheduler else run_here(tasks, recipe, jobs)


def _earlier_rows(task: Task, recipe: Recipe) -> list[Row]:
    record = recipe.ledger.read(task.case)
    outdated = recipe.overwrite and any(row["status"] == "corrected" for row in record.rows)
    return record.rows if record.seen == recipe.seen(task) and not outdated else []


def _check_apart(ledger: Ledger, tasks: Sequence[Task], sources: Sequence[Path]) -> None:
    """Refuse to write over an input, or where the next run would take masks for scans."""
    outputs = {ledger.folder, *(ledger.folder / name for name in (_TABLE, _PAGE, _KEY))}
    outputs = {path.resolve() for path in [*outputs, *(ledger.mask(task.case) for task in tasks)]}
    inputs = (path for task in tasks for path in [*task.inputs, *(task.truth.paths if task.truth else ())])
    for path in *sources, *inputs:
        if path.resolve() in outputs:
            raise InputError(
                f"Writing to {ledger.folder} would replace or mix with {path}. Choose another folder."
            )


def _publish(tasks: Sequence[Task], done: dict[str, list[Row]], ledger: Ledger, anonymous: bool) -> list[Row]:
    columns = COLUMNS + ACCURACY * any(task.truth for task in tasks)
    names = [
        f"case {number:0{len(str(len(tasks)))}}" if anonymous else task.case
        for number, task in enumerate(tasks, 1)
    ]
    cards = list(_cards(zip(tasks, names, strict=True), done, columns, ledger, anonymous))
    table = [row for card in cards for row in card.rows]
    if anonymous:
        with replacing(ledger.folder / _KEY) as file:
            file.write(
                "".join(f"{name}: {task.case}\n" for task, name in zip(tasks, names, strict=True)).encode()
            )
    write_table(ledger.folder / _TABLE, table)
    write_page(ledger.folder / _PAGE, cards)
    return table


def _cards(
    cases: Iterator[tuple[Task, str]],
    done: dict[str, list[Row]],
    columns: Sequence[str],
    ledger: Ledger,
    anonymous: bool,
) -> Iterator[Card]:
    for task, name in cases:
        rows = done.get(task.case, [{"status": "waiting", "reason": "The run was stopped. Run it again."}])
        rows = [{column: row.get(column) for column in columns} | {"case": name} for row in rows]
        for row in rows if anonymous else ():
            row["reason"] = unnamed(row["reason"] or "", task, [ledger.mask(task.case), ledger.folder])
        yield Card(name, rows, ledger.picture(task.case) if rows[0]["label"] else None)
