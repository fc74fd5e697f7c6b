"""``batch``: from a folder or a table to masks, results.csv and report.html."""

from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from numbers import Integral
from os import PathLike
from os.path import realpath
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from priorseg.choices import Wanted, parse_choices
from priorseg.cohort.cluster import run_on_cluster
from priorseg.cohort.corrections import reunite
from priorseg.cohort.identity import signature
from priorseg.cohort.ledger import Ledger
from priorseg.cohort.manifest import tasks_listed
from priorseg.cohort.recipe import Recipe, checked_settings
from priorseg.cohort.rows import Row, failure_of
from priorseg.cohort.summary import Summary
from priorseg.cohort.tasks import Task, tasks_in
from priorseg.cohort.workers import run_here
from priorseg.datasets.pairs import masks_for
from priorseg.errors import InputError
from priorseg.io.files import READERS, WRITERS
from priorseg.io.options import Options
from priorseg.learned.model import Model, load_model
from priorseg.progress import Progress, Step, silent

_ENDINGS = [each for each in WRITERS if each in READERS]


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
        overwrite: Replace its own masks, table and page though they have been edited.
        anonymous: Number the cases in the table and the page.
        progress: Called with a ``Step`` after each case. Raise ``Cancelled`` from it to stop.
        settings: Passed on to ``segment`` or ``tissue``. The other arguments are those of ``read``.

    Returns:
        A dictionary for each structure of each case, with the columns of results.csv.

    Raises:
        InputError: If the run as a whole cannot start, as with a bad table or a folder that is in use.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> ps.write("scans/a.nii", np.repeat([50.0, 100], 20) + np.random.default_rng(0).random((40, 40)))
        >>> [(row["case"], row["label"]) for row in ps.batch("scans", "out", tissue=True, classes=2, jobs=1)]
        [('a', 1), ('a', 2)]
    """
    source, ledger = Path(scans).absolute(), Ledger(Path(output).absolute(), f".{ending.lstrip('.')}")
    if ledger.ending not in _ENDINGS:
        raise InputError(f"Cannot keep masks as {ending}. Choose from {', '.join(_ENDINGS)}.")
    if (model is not None and tissue) or (
        jobs is not None and (scheduler or not isinstance(jobs, Integral) or jobs < 1)
    ):
        raise InputError("Give either a model or tissue, and either one or more jobs or a scheduler.")
    used = [source, *(Path(each).absolute() for each in (truth, model) if isinstance(each, str | PathLike))]
    model = model if model is None or isinstance(model, Model) else load_model(model)
    choices = None if labels is None else parse_choices(labels)
    recipe = Recipe(ledger, model, tissue, checked_settings(settings, tissue), choices, overwrite)
    references = Path(truth).absolute() if truth else None
    tasks = _tasks(source, references, pattern, Options(spacing, series, volume, resample), recipe)
    sound, summary = [task for task in tasks if not task.fault], Summary(ledger, anonymous, overwrite)
    _check_apart(ledger, summary, sound, used)
    summary.check()

    with ledger.held():
        done = {task.case: failure_of(task.fault) for task in tasks if task.fault}
        done |= {task.case: rows for task in sound if (rows := _earlier_rows(task, recipe))}
        waiting = [task for task in sound if task.case not in done]
        if waiting and not overwrite:
            reunite(waiting, done, recipe)
        try:
            with closing(_run(waiting, recipe, jobs, scheduler)) as results:
                for task, rows in results:
                    done[task.case] = rows
                    (progress or silent)(Step(f"{len(done)} of {len(tasks)} cases", len(done) / len(tasks)))
        finally:
            table = summary.write(tasks, done) if done else []
    return table


def _tasks(
    source: Path, truth: Path | None, pattern: str | None, options: Options, recipe: Recipe
) -> list[Task]:
    if source.is_dir():
        channels = recipe.model.preprocessing.channels if recipe.model else 1
        tasks = tasks_in(source, [recipe.ledger.folder, *filter(None, [truth])], pattern, channels, options)
    elif pattern:
        raise InputError("A pattern picks scans from a folder, and this is a table. Leave it out.", "pattern")
    else:
        tasks = tasks_listed(source, options)
    is_prompted = any(task.prompts for task in tasks)
    if not (recipe.model or recipe.is_tissue or is_prompted):
        raise InputError(
            "Nothing says what to outline. Give a model, ask for tissue, or list prompts in a table."
        )
    if recipe.is_tissue and is_prompted:
        raise InputError(
            "Tissue is classified without prompts, and the table has some. Remove their columns."
        )
    if truth:
        masks = masks_for([replace(task.scan[0], name=task.case) for task in tasks], truth)
        tasks = [replace(task, truth=task.truth or mask) for task, mask in zip(tasks, masks, strict=True)]
    return [task.vetted() for task in tasks]


def _run(
    tasks: list[Task], recipe: Recipe, jobs: int | None, scheduler: str | None
) -> Generator[tuple[Task, list[Row]], None, None]:
    def size(task: Task) -> int:
        with suppress(OSError):
            return sum(path.stat().st_size for path in task.inputs)
        return 0

    # Large ones first, so that no worker is left alone with one at the end.
    tasks = sorted(tasks, key=size, reverse=True)
    if tasks:
        yield from run_on_cluster(tasks, recipe, scheduler) if scheduler else run_here(tasks, recipe, jobs)


def _earlier_rows(task: Task, recipe: Recipe) -> list[Row]:
    record = recipe.ledger.read(task.case)
    seen = recipe.seen(task, signature(task.files), signature([recipe.ledger.mask(task.case)]))
    outdated = recipe.overwrite and any(row["status"] in ("corrected", "failed") for row in record.rows)
    return record.rows if record.seen == seen and not outdated else []


def _check_apart(ledger: Ledger, summary: Summary, tasks: Sequence[Task], sources: Sequence[Path]) -> None:
    """Refuse to write over an input, or where the next run would take masks for scans."""
    outputs = set(map(realpath, [ledger.folder, *summary.paths, *(ledger.mask(task.case) for task in tasks)]))
    for path in *sources, *(path for task in tasks for path in task.files):
        if realpath(path) in outputs:
            raise InputError(
                f"Writing to {ledger.folder} would replace or mix with {path}. Choose another folder."
            )
