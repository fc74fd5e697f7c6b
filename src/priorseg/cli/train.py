"""``priorseg train``."""

from dataclasses import asdict
from pathlib import Path
from statistics import mean, median
from typing import Annotated, Any, Literal

from typer import Argument, Option

from priorseg.cli.options import AllowOverlap, Json, Label, Overwrite, Reading, with_reading
from priorseg.cli.output import note, note_units, print_json, print_table, working
from priorseg.cli.targets import Targets
from priorseg.progress import portion


@with_reading
def train(
    images: Annotated[Path, Argument(metavar="IMAGES_DIR", help="The scans.")],
    labels: Annotated[Path, Argument(metavar="LABELS_DIR", help="Their masks, SEGs or RTSTRUCTs.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The model to write, as NAME.psm.")
    ],
    label: Label = None,
    allow_overlap: AllowOverlap = False,
    validate: Annotated[
        bool, Option("--validate", help="Also report cross-validated Dice. Takes up to five times as long.")
    ] = False,
    method: Annotated[
        Literal["hybrid", "wavelet-pso"], Option(help="wavelet-pso is the published method.")
    ] = "hybrid",
    intensity: Annotated[
        Literal["hu", "relative"] | None,
        Option(help="Keep intensities absolute, or scale each scan. Default: hu for CT."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds every random choice.")] = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Learn structures from a few labelled scans.

    Files are paired by name, and DICOM by the series that it refers to. The Decathlon, nnU-Net and BIDS
    layouts work as they are. For a clinical export, name its folder twice.

    \b
    priorseg train images/ labels/ -o abdomen.psm --label 5=liver --label 7=spleen
    priorseg segment new.nii.gz --model abdomen.psm -o organs.nii.gz
    """
    import priorseg as ps
    from priorseg.datasets.pairs import dataset_files
    from priorseg.io.options import Options
    from priorseg.learned.data.cases import cases_in, preloaded

    targets = Targets([output], dataset_files(images, labels), overwrite)
    cases = cases_in(images, labels, Options(**reading), named=not label)
    options: dict[str, Any] = {"method": method, "intensity": intensity, "seed": seed}
    options |= {"labels": label or None, "allow_overlap": allow_overlap}
    with working() as progress:
        share = 0.8 * validate
        if validate:
            cases = preloaded(cases, portion(progress, 0, 0))  # for the folds and the model alike
            scores = ps.validate(cases, progress=portion(progress, 0, share), **options)
        model = ps.train(cases, progress=portion(progress, share, 1), **options)
    with targets.writing():
        model.save(output)

    rows = [asdict(each) for each in model.structures]
    for row in rows if validate else ():
        dice = scores[row["label"]]
        row |= {"dice_mean": mean(dice), "dice_median": median(dice), "dice_worst": min(dice)}
    if as_json:
        print_json(
            {"model": str(output), "method": model.method, "intensity": model.intensity, "structures": rows}
        )
    else:
        print_table(rows)
    note_units(all(each.volume_ml is not None for each in model.structures))
    for name in (each.name for each in model.structures if not each.has_shape):
        note(f"{name} has no stable shape or place in these scans, so it is learned by its appearance alone.")
