"""``priorseg info``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any
from zipfile import is_zipfile

from typer import Argument, Option

from priorseg.cli.options import Json, Spacing, check_outputs, voxel_sizes
from priorseg.cli.output import print_json, print_table
from priorseg.errors import InputError


def info(
    path: Annotated[Path, Argument(metavar="FILE", help="A scan, or a model.")],
    preview: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw a model's mean shapes and modes.")
    ] = None,
    spacing: Spacing = None,
    as_json: Json = False,
) -> None:
    """Describe a scan or a model."""
    check_outputs([preview], [path])
    if path.suffix.lower() == ".psm" or is_zipfile(path):
        _describe_model(path, preview, as_json)
    elif preview:
        raise InputError("--preview draws the shapes of a model, and this is a scan. Leave it out.")
    else:
        _describe_scan(path, spacing, as_json)


def _describe_model(path: Path, preview: Path | None, as_json: bool) -> None:
    import priorseg as ps

    model = ps.load_model(path)
    if preview:
        from priorseg.report.shapes import draw_shapes

        draw_shapes(preview, model)
    convention = model.convention
    record = {
        "method": model.method,
        "dimensions": convention.ndim,
        "channels": convention.channels,
        "intensity": model.intensity,
    }
    shapes = zip(model.structures, model.finder.shapes, strict=True)
    rows = [asdict(each) | {"modes": len(shape.modes) if shape else 0} for each, shape in shapes]
    if as_json:
        print_json(record | {"structures": rows})
    else:
        _print_record(record)
        print()
        print_table(rows)


def _print_record(record: dict[str, Any]) -> None:
    for name, value in record.items():
        print(f"{name:<18} {'not in the file' if value is None else value}")


def _describe_scan(scan: Path, spacing: str | None, as_json: bool) -> None:
    import numpy as np

    import priorseg as ps
    from priorseg.image.grid import by

    image = ps.read(scan, spacing=voxel_sizes(spacing))
    grid, values = image.grid, image.array
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values = values[finite]
    record = {
        "shape": grid.shape,
        "spacing_mm": grid.spacing,
        "orientation": grid.orientation if grid.placed else None,
        "modality": image.modality,
        "dtype": str(values.dtype),
        "minimum": values.min().item() if values.size else None,
        "maximum": values.max().item() if values.size else None,
        "non_finite_voxels": image.array.size - values.size,
    }
    if as_json:
        print_json(record | {"affine": grid.affine.tolist()})
    else:
        _print_record(record | {"shape": by(grid.shape), "spacing_mm": by(grid.spacing)})
