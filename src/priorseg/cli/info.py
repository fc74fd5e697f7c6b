"""``priorseg info``."""

from priorseg.cli.options import Json, Scan, Spacing, voxel_sizes
from priorseg.cli.output import print_json


def info(scan: Scan, spacing: Spacing = None, as_json: Json = False) -> None:
    """Describe a scan: its size, spacing, orientation and intensities."""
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
        return
    for name, value in (record | {"shape": by(grid.shape), "spacing_mm": by(grid.spacing)}).items():
        print(f"{name:<18} {'not in the file' if value is None else value}")
