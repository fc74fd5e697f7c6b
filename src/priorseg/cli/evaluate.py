"""``priorseg evaluate``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from priorseg.cli.options import Json, Spacing, voxel_sizes
from priorseg.cli.output import note, print_json, print_table, working
from priorseg.errors import InputError
from priorseg.progress import Step


def evaluate(
    prediction: Annotated[Path, typer.Argument(metavar="PREDICTION", help="A mask, or a folder of masks.")],
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="The reference mask, or a folder of them.")],
    spacing: Spacing = None,
    as_json: Json = False,
) -> None:
    """Score masks against their reference: Dice, Jaccard, surface distances and volumes.

    Folders are paired by file name. A label or a prediction that is missing scores Dice 0 and an infinite
    distance (null in JSON), and counts in the mean.
    """
    from priorseg.io.folders import images_by_case

    if prediction.is_dir() != truth.is_dir():
        raise InputError(
            f"Expected two files or two folders, got {prediction} and {truth}. Check both paths."
        )
    sizes = voxel_sizes(spacing)
    if not truth.is_dir():
        with working():
            rows = _rows(prediction, truth, sizes)
        if not rows:
            note("Both masks are empty, so there is nothing to score.")
        if as_json:
            print_json({row.pop("label"): row for row in rows})
        else:
            print_table(rows)
        return

    predictions, truths, rows = images_by_case(prediction), images_by_case(truth), []
    with working() as progress:
        for number, (case, path) in enumerate(truths.items()):
            progress(Step("scoring", number / len(truths)))
            rows += [{"case": case} | row for row in _rows(predictions.get(case), path, sizes)]
    if missing := truths.keys() - predictions.keys():
        note(f"No prediction, so counted as missed: {', '.join(sorted(missing))}")
    if extra := predictions.keys() - truths.keys():
        note(f"No reference, so left out: {', '.join(sorted(extra))}")
    means = [
        _mean([row for row in rows if row["label"] == label])
        for label in sorted({row["label"] for row in rows})
    ]
    if as_json:
        print_json({"cases": rows, "means": means})
    else:
        print_table(rows + [{"case": "mean"} | mean for mean in means])


def _rows(prediction: Path | None, truth: Path, spacing: list[float] | None) -> list[dict[str, Any]]:
    import numpy as np

    import priorseg as ps

    wanted = ps.read(truth, spacing=spacing)
    found = ps.read(prediction, spacing=spacing) if prediction else np.zeros(wanted.grid.shape, np.uint8)
    try:
        return [{"label": label} | asdict(score) for label, score in ps.evaluate(found, wanted).items()]
    except InputError as error:
        raise InputError(f"Cannot compare {prediction} with {truth}. {error}") from error


def _mean(rows: list[dict[str, Any]]) -> dict[str, Any]:
    figures = [name for name in rows[0] if name not in ("case", "label")]
    return {"label": rows[0]["label"]} | {
        name: sum(row[name] for row in rows) / len(rows) for name in figures
    }
