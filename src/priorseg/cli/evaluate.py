"""``priorseg evaluate``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from priorseg.cli.options import Json, Label, Resample, Series, Spacing, Volume, reading
from priorseg.cli.output import note, print_json, print_table, working
from priorseg.errors import InputError
from priorseg.progress import Step


def evaluate(
    prediction: Annotated[Path, Argument(metavar="PREDICTION", help="A mask, or a folder of masks.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The reference mask, or a folder of them.")],
    label: Label = None,
    reference: Annotated[
        Path | None, Option(metavar="SCAN", help="The scan, or the folder of scans, that the masks outline.")
    ] = None,
    spacing: Spacing = None,
    series: Series = None,
    volume: Volume = None,
    resample: Resample = False,
    as_json: Json = False,
) -> None:
    """Score masks against their reference: Dice, Jaccard, surface distances and volumes.

    Structures are matched by name, or else by value. Folders are paired by file name, and DICOM by the
    series that it refers to. A structure or a prediction that is missing scores Dice 0 and an infinite
    distance (null in JSON), and counts in the mean.
    """
    from priorseg.cohort.agreement import agreement, case_name, masks_by_case
    from priorseg.io.catalogue import Entry, catalogue
    from priorseg.io.choices import parse_choices
    from priorseg.io.sources import channels

    options, choices = reading(spacing, series, volume, resample), parse_choices(label) if label else None
    if not (prediction.is_dir() and truth.is_dir()) or _is_series(prediction) or _is_series(truth):
        if any(path.is_dir() and not _is_series(path) for path in (prediction, truth)):
            raise InputError(
                f"Expected two files or two folders, got {prediction} and {truth}. Check both paths."
            )
        with working():
            grid = channels(reference, options)[0].grid if reference else None
            rows, unscored = agreement(Entry.of(prediction), Entry.of(truth), choices, options, grid)
        _note_unscored(rows, unscored)
        if as_json:
            print_json({row.pop("label"): row for row in rows})
        else:
            print_table(rows)
        return

    scans = catalogue(reference or truth)
    predictions, truths = masks_by_case(prediction, scans), masks_by_case(truth, scans)
    outlined = {case_name(each.name): each for each in scans if reference or each.stack}
    rows, unscored = [], []
    with working() as progress:
        for number, (case, entry) in enumerate(truths.items()):
            progress(Step("scoring", number / len(truths)))
            scan = outlined.get(case) if entry.outlines is not None else None
            grid = channels(scan, options)[0].grid if scan else None
            found, left = agreement(predictions.get(case), entry, choices, options, grid)
            rows += [{"case": case} | row for row in found]
            unscored += [f"{name} in {case}" for name in left]
    _note_unscored(rows, unscored)
    if missing := truths.keys() - predictions.keys():
        note(f"No prediction, so counted as missed: {', '.join(sorted(missing))}")
    if extra := predictions.keys() - truths.keys():
        note(f"No reference, so left out: {', '.join(sorted(extra))}")
    names = dict.fromkeys(row["name"].casefold() for row in sorted(rows, key=lambda row: row["label"]))
    means = [_mean([row for row in rows if row["name"].casefold() == name]) for name in names]
    if as_json:
        print_json({"cases": rows, "means": means})
    else:
        print_table(rows + [{"case": "mean"} | mean for mean in means])


def _is_series(path: Path) -> bool:
    """Whether this is a folder with one DICOM series in it, and so one mask."""
    from priorseg.io.catalogue import catalogue

    entries = catalogue(path) if path.is_dir() else []
    return len(entries) == 1 and len(entries[0].files) > 1 and entries[0].path == path


def _note_unscored(rows: list[dict[str, Any]], unscored: list[str]) -> None:
    if unscored:
        note(
            f"Not contoured in the reference, so not scored: {', '.join(unscored)}. "
            "--label matches other spellings."
        )
    elif not rows:
        note("Both masks are empty, so there is nothing to score.")


def _mean(rows: list[dict[str, Any]]) -> dict[str, Any]:
    figures = [name for name in rows[0] if name not in ("case", "label", "name")]
    return {"label": rows[0]["label"], "name": rows[0]["name"]} | {
        name: sum(row[name] for row in rows) / len(rows) for name in figures
    }
