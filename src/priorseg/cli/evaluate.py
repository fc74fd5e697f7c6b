"""``priorseg evaluate``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from priorseg.cli.options import Json, Label, Overwrite, Resample, Series, Spacing, Volume, reading
from priorseg.cli.output import note, note_units, print_json, print_table, working
from priorseg.cli.targets import Targets
from priorseg.errors import InputError


def evaluate(
    prediction: Annotated[Path, Argument(metavar="PREDICTION", help="A mask, or a folder of masks.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The reference mask, or a folder of them.")],
    label: Label = None,
    reference: Annotated[
        Path | None, Option(metavar="SCAN", help="The scan, or the folder of scans, that the masks outline.")
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="For two folders: also write a page, worst cases first."),
    ] = None,
    spacing: Spacing = None,
    series: Series = None,
    volume: Volume = None,
    resample: Resample = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score masks against their reference: Dice, Jaccard, surface distances and volumes.

    Structures are matched by name, or else by value. Folders are paired by file name, and DICOM by the
    series that it refers to. A structure or a prediction that is missing scores Dice 0 and an infinite
    distance (null in JSON), and counts in the mean.
    """
    from priorseg.cohort.evaluation import evaluate_files, evaluate_folders
    from priorseg.io.catalogue import Entry
    from priorseg.io.choices import parse_choices

    options, choices = reading(spacing, series, volume, resample), parse_choices(label) if label else None
    are_folders = [path.is_dir() and not _is_series(path) for path in (prediction, truth)]
    if any(are_folders) != all(are_folders):
        raise InputError(
            f"Expected two files or two folders, got {prediction} and {truth}. Check both paths."
        )
    if report and not (all(are_folders) and report.suffix.lower() == ".html"):
        raise InputError("--report needs two folders to compare, and a name that ends with .html.")
    with Targets([report], [], overwrite).writing(), working() as progress:
        if all(are_folders):
            result = evaluate_folders(prediction, truth, reference, choices, options, report, progress)
        else:
            scan = Entry.of(reference) if reference else None
            result = evaluate_files(Entry.of(prediction), Entry.of(truth), scan, choices, options)
    for cause, names in {
        "Not contoured in the reference, so not scored (--label matches other spellings)": result.uncontoured,
        "No prediction, so counted as missed": result.missed,
        "No reference, so left out": result.unreferenced,
    }.items():
        if names:
            note(f"{cause}: {', '.join(names)}")
    if not (result.rows or result.uncontoured):
        note("Both masks are empty, so there is nothing to score.")
    calibrated = all(row["volume_ml"] is not None for row in result.rows)
    note_units(calibrated)
    if not as_json:
        rows = result.rows + [{"case": "mean"} | mean for mean in result.means if all(are_folders)]
        print_table(rows, hidden=("voxels", "truth_voxels") if calibrated else ())
    elif all(are_folders):
        print_json({"cases": result.rows, "means": result.means})
    else:
        print_json({row.pop("label"): row for row in result.rows})


def _is_series(path: Path) -> bool:
    """Whether this is a folder with one DICOM series in it, and so one mask."""
    from priorseg.io.catalogue import catalogue

    entries = catalogue(path) if path.is_dir() else []
    return len(entries) == 1 and len(entries[0].files) > 1 and entries[0].path == path
