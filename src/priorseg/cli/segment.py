"""``priorseg segment``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from priorseg.cli.options import Json, Overwrite, Preview, Reading, with_reading
from priorseg.cli.output import deliver, working
from priorseg.cli.targets import Targets

Frame = Literal["ras", "lps"]


@with_reading
def segment(
    scan: Annotated[
        list[Path],
        Argument(metavar="SCAN...", help="The scan; for a model with several channels, one file each."),
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="MASK", help="The mask to write, as .nii.gz, .seg.dcm, .png, ..."),
    ],
    model: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Find a trained model's structures. Boxes and points then say where to look."
        ),
    ] = None,
    structure: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Find only this structure of the model. May be repeated."),
    ] = None,
    box: Annotated[
        list[str] | None,
        Option(
            metavar="LOW:HIGH",
            help="A box around the object; HIGH is exclusive. Repeat it for labels 1, 2, ...",
        ),
    ] = None,
    point: Annotated[
        list[str] | None, Option(metavar="I,J[,K]", help="A click in the object. May be repeated.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="I,J[,K]", help="A click on something to leave out. May be repeated."),
    ] = None,
    init: Annotated[Path | None, Option(metavar="FILE", help="A rough mask to start from.")] = None,
    scribbles: Annotated[
        Path | None, Option(metavar="FILE", help="An image with 1 on the object and 2 on the background.")
    ] = None,
    markups: Annotated[
        Path | None, Option(metavar="FILE.mrk.json", help="Points and boxes that were placed in 3D Slicer.")
    ] = None,
    frame: Annotated[
        Frame | None, Option(help="Coordinates are millimetres in this frame, not indices.")
    ] = None,
    preview: Preview = None,
    probability: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write each voxel's probability of being outlined."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="auto (the default), cv, cv-fcm or cv-hmrf; with scribbles also cv-knn or cv-svm.",
        ),
    ] = None,
    weight: Annotated[
        float | None, Option(help="Variants: w, Chan-Vese's share against the prior, 0 to 1.")
    ] = None,
    smoothness: Annotated[
        float | None, Option(help="Variants: mu, in mm. Higher gives a smoother outline.")
    ] = None,
    area_weight: Annotated[float | None, Option(help="Variants: nu. Higher shrinks the object.")] = None,
    inside_weight: Annotated[
        float | None, Option(help="Variants: lambda 1. Higher asks for a more even inside.")
    ] = None,
    outside_weight: Annotated[
        float | None, Option(help="Variants: lambda 2. Higher asks for a more even outside.")
    ] = None,
    classes: Annotated[int | None, Option(help="cv-fcm, cv-hmrf: the number of intensity classes.")] = None,
    object_classes: Annotated[
        str | None,
        Option(metavar="N[,N...]", help="cv-fcm, cv-hmrf: the object's classes, from 1 by rising mean."),
    ] = None,
    max_iterations: Annotated[int | None, Option(help="Stop the contour after this many iterations.")] = None,
    seed: Annotated[int, Option(help="Seeds every random choice.")] = 0,
    *,
    reading: Reading,
) -> None:
    """Outline objects from a box, clicks, scribbles or a rough mask, or with a trained model.

    Prompts combine. Coordinates count (column, row, slice) from 0, as viewers do.

    \b
    priorseg segment scan.nii.gz --box 120,190,40:185,250,70 -o kidney.nii.gz
    priorseg segment slice.png --point 150,220 -o lesion.png --preview look.png
    priorseg segment scan.nii.gz --model abdomen.psm -o organs.nii.gz
    """
    import priorseg as ps
    from priorseg.datasets.sources import channels
    from priorseg.datasets.typed import TypedPrompts, numbers
    from priorseg.io.files import check_ending
    from priorseg.io.options import Options

    for path in filter(None, (output, probability)):
        check_ending(path)
    targets = Targets([output, preview, probability], [*scan, model, init, scribbles, markups], overwrite)
    images = channels(scan, Options(**reading))
    image = images[0]
    prompts = TypedPrompts(box or (), point or (), exclude or (), init, scribbles, markups, frame)
    with working() as progress:
        result = ps.segment(
            images,
            model=ps.load_model(model) if model else None,
            structures=structure,
            **prompts.on(image),
            method=method,
            weight=weight,
            smoothness=smoothness,
            area_weight=area_weight,
            inside_weight=inside_weight,
            outside_weight=outside_weight,
            classes=classes,
            object_classes=numbers(object_classes, "--object-classes") if object_classes else None,
            max_iterations=max_iterations,
            seed=seed,
            progress=progress,
        )
    maps = {probability: result.probability} if probability else {}
    deliver(image, result, targets, output, preview, as_json, maps)
