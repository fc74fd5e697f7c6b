"""``priorseg info``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any
from zipfile import is_zipfile

from typer import Argument, Option

from priorseg.cli.options import Json, Overwrite, Reading, with_reading
from priorseg.cli.output import note_units, print_json, print_table
from priorseg.cli.targets import Targets
from priorseg.errors import InputError


@with_reading
def info(
    path: Annotated[Path, Argument(metavar="FILE", help="A scan, a mask or a model.")],
    preview: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw a model's mean shapes and modes.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Describe a scan, a mask or a model."""
    targets = Targets([preview], [path], overwrite)
    if path.suffix.lower() == ".psm" or (path.suffix.lower() != ".zip" and is_zipfile(path)):
        _describe_model(path, targets, preview, as_json)
    elif preview:
        raise InputError("--preview draws the shapes of a model, and this is a scan. Leave it out.")
    else:
        _describe_file(path, reading, as_json)


def _describe_model(path: Path, targets: Targets, preview: Path | None, as_json: bool) -> None:
    import priorseg as ps

    model = ps.load_model(path)
    if preview:
        from priorseg.report.shapes import draw_shapes

        with targets.writing():
            draw_shapes(preview, model)
    record = {
        "method": model.method,
        "dimensions": model.preprocessing.ndim,
        "channels": model.preprocessing.channels,
        "intensity": model.intensity,
    }
    shapes = zip(model.structures, model.shapes, strict=True)
    rows = [asdict(each) | {"modes": len(shape.modes) if shape else 0} for each, shape in shapes]
    if as_json:
        print_json(record | {"structures": rows})
    else:
        _print_record(record)
        print()
        print_table(rows)
    note_units(all(each.volume_ml is not None for each in model.structures))


def _print_record(record: dict[str, Any]) -> None:
    for name, value in record.items():
        print(f"{name:<18} {'not in the file' if value is None else value}")


def _describe_file(path: Path, reading: Reading, as_json: bool) -> None:
    import numpy as np

    from priorseg.image.grid import by
    from priorseg.io.files import load
    from priorseg.io.options import Options
    from priorseg.segments import Segments

    image = load(path, Options(**reading))
    if isinstance(image, Segments):
        rows = [{"label": each.value, "name": str(each)} for each in image.items]
        if as_json:
            print_json({"shape": image.grid and image.grid.shape, "structures": rows})
        else:
            print_table(rows)
        return
    grid, values = image.grid, image.array
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values = values[finite]
    record = {
        "shape": grid.shape,
        "spacing_mm": grid.spacing if grid.calibrated else None,
        "orientation": grid.orientation if grid.placed else None,
        "modality": image.modality,
        "dtype": str(values.dtype),
        "minimum": values.min().item() if values.size else None,
        "maximum": values.max().item() if values.size else None,
        "non_finite_voxels": image.array.size - values.size,
    }
    if (tilt := grid.tilt_degrees) >= 0.1:
        record["tilt_degrees"] = round(tilt, 1)
    if image.names:
        record["names"] = image.names
    if as_json:
        print_json(record | {"affine": grid.affine.tolist()})
    else:
        _print_record(
            record | {"shape": by(grid.shape), "spacing_mm": by(grid.spacing) if grid.calibrated else None}
        )
