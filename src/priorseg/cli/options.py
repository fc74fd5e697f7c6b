"""Options that several commands share, and the parsing of their text."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from priorseg.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Preview = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also draw the outlines on the scan.")]
Spacing = Annotated[
    str | None, typer.Option(metavar="X,Y[,Z]", help="Voxel size in mm, for a file that has none.")
]


def numbers(text: str, option: str) -> list[float]:
    """Parse "1,2.5,3"."""
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise InputError(f"Expected numbers between commas for {option}, such as 150,220,55, got {text!r}.")
    return values


def voxel_sizes(text: str | None) -> list[float] | None:
    return None if text is None else numbers(text, "--spacing")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        for other in taken:
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise InputError(
                    f"Writing {path} would replace {other}, which this command uses. Choose another name."
                )
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name the file to write.")
        taken.append(path)
