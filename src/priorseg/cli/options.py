"""Options that several commands share, and the parsing of their text."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from priorseg.io.options import Options

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]
Preview = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also draw the outlines on the scan.")]
Spacing = Annotated[
    str | None, typer.Option(metavar="X,Y[,Z]", help="Voxel size in mm, for a file that has none.")
]
Series = Annotated[
    str | None, typer.Option(metavar="N", help="Which DICOM series: its number, or part of its description.")
]
Volume = Annotated[int | None, typer.Option(metavar="N", help="Which volume of a 4-D file, from 0.")]
Resample = Annotated[bool, typer.Option("--resample", help="Interpolate unevenly spaced DICOM slices.")]
Label = Annotated[
    list[str] | None,
    typer.Option(
        metavar="WHICH[=NAME]",
        help='A structure by value or name: 5=liver, or "Liver,liver_ct=liver". May be repeated.',
    ),
]
AllowOverlap = Annotated[
    bool, typer.Option("--allow-overlap", help="Give voxels that lie in two structures to the smaller one.")
]


def reading(spacing: str | None, series: str | None, volume: int | None, resample: bool) -> Options:
    from priorseg.io.options import Options
    from priorseg.io.typed import numbers

    return Options(None if spacing is None else numbers(spacing, "--spacing"), series, volume, resample)


def flag(option: str) -> str:
    """What the command calls a keyword of the library."""
    return "--label" if option == "labels" else f"--{option.replace('_', '-')}"
