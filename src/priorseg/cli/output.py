"""What commands show: results on stdout, progress and notes on stderr."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from priorseg.progress import Progress, silent

if TYPE_CHECKING:
    from priorseg.image.image import Image
    from priorseg.segmentation import Segmentation


def print_json(record: Any) -> None:
    """Print strict JSON, in which an infinite or missing number is null."""
    print(json.dumps(json.loads(json.dumps(record), parse_constant=lambda _: None), indent=2))


def print_table(rows: Sequence[dict[str, Any]]) -> None:
    if not rows:
        return
    cells = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = ["<" if isinstance(value, str) else ">" for value in rows[0].values()]
    for line in cells:
        print(
            "  ".join(
                f"{text:{side}{width}}" for text, side, width in zip(line, aligns, widths, strict=True)
            ).rstrip()
        )


def _cell(value: Any) -> str:
    if not isinstance(value, float) or not math.isfinite(value):
        return str(value)
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.3f}"


def note(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def working() -> Iterator[Progress]:
    """Show a progress bar on a terminal, and say so when the wait is for compiling."""
    from priorseg.parallel import on_first_compile

    with ExitStack() as stack:
        message = "Compiling kernels for this machine. This takes some seconds, once."
        stack.enter_context(on_first_compile(lambda: note(message)))
        if not sys.stderr.isatty():
            yield silent
            return
        from rich.console import Console
        from rich.progress import Progress as Bars

        bars = stack.enter_context(Bars(console=Console(stderr=True), transient=True, redirect_stdout=False))
        bar = bars.add_task("starting", total=1)
        yield lambda step: bars.update(bar, description=step.stage, completed=step.fraction)


def deliver(
    scan: Image,
    result: Segmentation,
    output: Path,
    preview: Path | None,
    as_json: bool,
    maps: Mapping[Path, Image] | None = None,
) -> None:
    """Write a result's files, and any further ``maps``, and print its figures."""
    import priorseg as ps
    from priorseg.io.atomic import all_or_none

    with all_or_none():
        for path, image in {output: result.mask, **(maps or {})}.items():
            ps.write(path, image)
        if preview:
            ps.preview(preview, scan, result)
    structures = [
        {key: value for key, value in asdict(each).items() if value is not None} for each in result.structures
    ]
    if as_json:
        fields = "settings", "converged", "stop_reason", "ignored_voxels"
        print_json(
            {"mask": str(output), "structures": structures} | {name: getattr(result, name) for name in fields}
        )
    else:
        hidden = "volume_ml" if scan.grid.ndim == 2 and "area_mm2" in structures[0] else "area_mm2"
        print_table([{key: row[key] for key in row if key not in (hidden, "reason")} for row in structures])
    for each in result.structures:
        if each.reason:
            note(f"{each.label} {each.name}, {each.status}: {each.reason}")
    if not result.converged:
        note(f"The result did not converge ({result.stop_reason}). Check it before you use it.")
    if result.ignored_voxels:
        note(f"{result.ignored_voxels} voxels are NaN or infinite and were left out.")
