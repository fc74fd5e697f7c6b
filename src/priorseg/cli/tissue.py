"""``priorseg tissue``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from priorseg.cli.options import Json, Overwrite, Preview, Reading, with_reading
from priorseg.cli.output import deliver, note, working
from priorseg.cli.targets import Targets


@with_reading
def tissue(
    scan: Annotated[
        list[Path],
        Argument(metavar="SCAN...", help="The scan, or several aligned channels such as T1 and T2."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="LABELS", help="The label image to write.")],
    classes: Annotated[int, Option(min=2, max=255, help="How many classes.")] = 3,
    mask: Annotated[
        Path | None,
        Option(metavar="FILE", help="Classify only here. Default: all but a constant background."),
    ] = None,
    method: Annotated[Literal["hmrf", "fcm"], Option(help="fcm ignores a voxel's neighbours.")] = "hmrf",
    bias: Annotated[bool, Option(help="Estimate and remove a smooth bias field.")] = True,
    probabilities: Annotated[
        Path | None, Option(metavar="FILE", help="Write each class's probability, as FILE_1, FILE_2, ...")
    ] = None,
    bias_field: Annotated[
        Path | None, Option(metavar="FILE", help="Write the bias field; numbered for several channels.")
    ] = None,
    corrected: Annotated[
        Path | None, Option(metavar="FILE", help="Write the scan without its bias; likewise.")
    ] = None,
    preview: Preview = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Sort voxels into classes of intensity, numbered by rising mean.

    It classifies intensities and does not strip skulls: give it a stripped brain, or a --mask.

    \b
    priorseg tissue t1_brain.nii.gz -o classes.nii.gz --preview classes.png
    """
    import priorseg as ps
    from priorseg.datasets.sources import channels, prompt_mask
    from priorseg.io.files import check_ending
    from priorseg.io.options import Options

    extras = {
        "probabilities": _numbered(probabilities, classes),
        "bias_fields": _numbered(bias_field, len(scan)),
        "corrected": _numbered(corrected, len(scan)),
    }
    written = [output, *(path for paths in extras.values() for path in paths)]
    for path in written:
        check_ending(path)
    targets = Targets([*written, preview], [*scan, mask], overwrite)
    images = channels(scan, Options(**reading))
    with working() as progress:
        result = ps.tissue(
            images,
            classes=classes,
            mask=prompt_mask(mask, images[0]) if mask else None,
            method=method,
            bias=bias,
            progress=progress,
        )
    maps = {path: getattr(result, name)[n] for name, paths in extras.items() for n, path in enumerate(paths)}
    deliver(images[0], result, targets, output, preview, as_json, maps)
    if result.whole_field:
        note("Use --mask to limit it.")


def _numbered(path: Path | None, count: int) -> list[Path]:
    """No path, the path itself for one file, or else NAME_1.nii.gz and so on."""
    from priorseg.io.files import ending

    if path is None or count == 1:
        return [path] if path else []
    stem = path.name[: len(path.name) - len(ending(path))]
    return [path.with_name(f"{stem}_{number}{path.name[len(stem) :]}") for number in range(1, count + 1)]
