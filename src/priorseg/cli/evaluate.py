"""``priorseg evaluate``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from priorseg.cli.options import Json, Label, Overwrite, Reading, with_reading
from priorseg.cli.output import note, note_units, print_json, print_table, working
from priorseg.cli.targets import Targets


@with_reading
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
    overwrite: Overwrite = False,
    as_json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Score masks against their reference: Dice, Jaccard, surface distances and volumes.

    Structures are matched by name, or else by value. Folders are paired by file name, and DICOM by the
    series that it refers to. A structure or a prediction that is missing scores Dice 0 and an infinite
    distance (null in JSON), and counts in the mean.
    """
    import priorseg as ps

    with Targets([report], [], overwrite).writing(), working() as progress:
        result = ps.evaluate(
            prediction, truth, label or None, reference=reference, report=report, progress=progress, **reading
        )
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
        rows = result.rows + [{"case": "mean"} | mean for mean in result.means if result.is_cohort]
        print_table(rows, hidden=("voxels", "truth_voxels") if calibrated else ())
    elif result.is_cohort:
        print_json({"cases": result.rows, "means": result.means})
    else:
        print_json({row.pop("label"): row for row in result.rows})
