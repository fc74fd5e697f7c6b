"""Options that several commands share, and the parsing of their text."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]
Preview = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also draw the outlines on the scan.")]
_READING = {
    "spacing": Annotated[
        str | None, typer.Option(metavar="X,Y[,Z]", help="Voxel size in mm, for a file that has none.")
    ],
    "series": Annotated[
        str | None,
        typer.Option(metavar="N", help="Which DICOM series: its number, or part of its description."),
    ],
    "volume": Annotated[int | None, typer.Option(metavar="N", help="Which volume of a 4-D file, from 0.")],
    "resample": Annotated[bool, typer.Option("--resample", help="Interpolate unevenly spaced DICOM slices.")],
}
Reading = dict[str, Any]
"""The keywords of ``read`` that say how to read a scan."""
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


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the four options on reading a scan, which it takes as one argument, ``reading``."""

    @wraps(command)
    def run(**given: Any) -> None:
        from priorseg.datasets.typed import numbers

        reading = {name: given.pop(name) for name in _READING}
        reading["spacing"] = None if reading["spacing"] is None else numbers(reading["spacing"], "--spacing")
        command(**given, reading=reading)

    own = [each for each in signature(command).parameters.values() if each.name != "reading"]
    shared = [
        Parameter(
            name, Parameter.KEYWORD_ONLY, default=False if name == "resample" else None, annotation=kind
        )
        for name, kind in _READING.items()
    ]
    vars(run)["__signature__"] = Signature([*own, *shared])
    return run


def flag(option: str) -> str:
    """What the command calls a keyword of the library."""
    return "--label" if option == "labels" else f"--{option.replace('_', '-')}"
