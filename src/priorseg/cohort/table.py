"""results.csv."""

import csv
import io
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from priorseg.io.atomic import replacing

COLUMNS = (
    "case",
    "structure",
    "label",
    "volume_ml",
    "mean_intensity",
    "confidence",
    "status",
    "reason",
    "seconds",
)
ACCURACY = ("dice", "jaccard", "hd95_mm", "assd_mm", "truth_volume_ml")
PIXELS, PIXEL_ACCURACY = ("voxels",), ("truth_voxels", "hd95_px", "assd_px")


def columns_for(scored: bool, in_pixels: bool) -> tuple[str, ...]:
    return COLUMNS + ACCURACY * scored + (PIXELS + PIXEL_ACCURACY * scored) * in_pixels


def is_table(path: Path) -> bool:
    """Whether the file has the very heading that a batch writes."""
    heading = path.read_text("utf-8-sig", "replace").partition("\n")[0]
    return any(heading == ",".join(columns_for(*kind)) for kind in product((False, True), repeat=2))


def write_table(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    writer = csv.writer(text := io.StringIO())
    writer.writerows([rows[0], *(map(_cell, row.values()) for row in rows)])
    with replacing(path) as file:
        # Without the mark, Excel takes UTF-8 for another encoding.
        file.write(text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig", "replace"))


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return f"{value:.6g}" if isinstance(value, float) else value
