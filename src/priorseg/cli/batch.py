"""``priorseg batch``."""

import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from priorseg.cli.options import Json, Label, Reading, with_reading
from priorseg.cli.output import note, note_units, print_json, print_table, working
from priorseg.errors import InputError

_MOST_FAILURES_SHOWN = 10


@with_reading
def batch(
    scans: Annotated[
        Path, Argument(metavar="SCANS", help="A folder of scans or DICOM series, or a CSV table of them.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT_DIR", help="The folder for the results.")],
    model: Annotated[Path | None, Option(metavar="FILE", help="Find a trained model's structures.")] = None,
    structure: Annotated[
        list[str] | None, Option(metavar="NAME", help="Find only this structure. May be repeated.")
    ] = None,
    tissue: Annotated[bool, Option("--tissue", help="Classify tissue instead.")] = False,
    classes: Annotated[int | None, Option(help="With --tissue: how many classes. Default: 3.")] = None,
    method: Annotated[str | None, Option(metavar="NAME", help="A method of segment or tissue.")] = None,
    truth: Annotated[Path | None, Option(metavar="DIR", help="Score against these reference masks.")] = None,
    label: Label = None,
    pattern: Annotated[
        str | None, Option(metavar="GLOB", help='Take only paths or series descriptions like "*T1w*".')
    ] = None,
    ending: Annotated[str, Option(help="The masks' format, such as .seg.dcm.")] = ".nii.gz",
    jobs: Annotated[int | None, Option(min=1, help="Worker processes. Default: one a core, up to 8.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace results that have been edited.")] = False,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Number the cases in the table and the page.")
    ] = False,
    seed: Annotated[int | None, Option(min=0, help="Seeds every random choice. Default: 0.")] = None,
    as_json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Segment a cohort, and write its masks, results.csv and report.html.

    A second run does only what is missing or outdated. The exit status is 1 if any case failed.

    \b
    priorseg batch scans/ -o out/ --model abdomen.psm
    priorseg batch bids/ -o out/ --tissue --pattern "*_T1w*"
    priorseg batch prompts.csv -o out/
    """
    import priorseg as ps

    if tissue and (structure or seed is not None):
        raise InputError("--tissue takes no --structure and no --seed. Leave them out.")
    settings: dict[str, Any] = {
        "structures": structure or None,
        "classes": classes,
        "method": method,
        "seed": seed,
    }
    with _unwinding(), working() as progress:
        rows = ps.batch(
            scans,
            output,
            model=model,
            tissue=tissue,
            truth=truth,
            labels=label or None,
            pattern=pattern,
            ending=ending,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            anonymous=anonymous,
            **reading,
            progress=progress,
            **{name: value for name, value in settings.items() if value is not None},
        )
    if as_json:
        print_json(rows)
    else:
        print_table(
            [{"status": key, "rows": count} for key, count in Counter(row["status"] for row in rows).items()]
        )
        note(f"Open {output / 'report.html'} to check the least confident cases.")
    note_units("voxels" not in rows[0])
    failures = {row["case"]: row["reason"] for row in rows if row["status"] == "failed"}
    for case, reason in list(failures.items())[:_MOST_FAILURES_SHOWN]:
        note(f"{case} failed: {reason}")
    if failures:
        raise Exit(1)


@contextmanager
def _unwinding() -> Iterator[None]:
    """Let ``kill`` and a closed terminal stop a batch as Ctrl-C does, so that it writes its table."""
    numbers = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
    numbers = [each for each in numbers if signal.getsignal(each) == signal.SIG_DFL]  # nohup ignores one
    for each in numbers:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in numbers:
            signal.signal(each, signal.SIG_DFL)
