"""What commands show: results on stdout, progress and notes on stderr."""

from __future__ import annotations

import json
import math
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from priorseg.progress import Progress, Step

if TYPE_CHECKING:
    from priorseg.cli.targets import Targets
    from priorseg.image.image import Image
    from priorseg.segmentation import Segmentation

LOG_INTERVAL_S = 15.0


def print_json(record: Any) -> None:
    """Print strict JSON, in which an infinite or missing number is null."""
    print(json.dumps(json.loads(json.dumps(record), parse_constant=lambda _: None), indent=2))


def print_table(rows: Sequence[dict[str, Any]], hidden: Sequence[str] = ()) -> None:
    """Print the columns that hold something, less those that are ``hidden``."""
    if not rows:
        return
    keys = [key for key in rows[0] if key not in hidden and any(row[key] is not None for row in rows)]
    cells = [keys, *([_cell(row[key]) for key in keys] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = ["<" if isinstance(rows[0][key], str) else ">" for key in keys]
    for line in cells:
        print(
            "  ".join(
                f"{text:{side}{width}}" for text, side, width in zip(line, aligns, widths, strict=True)
            ).rstrip()
        )


def _cell(value: Any) -> str:
    if not isinstance(value, float) or not math.isfinite(value):
        return "" if value is None else str(value)
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.3f}"


def note(text: str) -> None:
    print(text, file=sys.stderr)


def note_units(calibrated: bool) -> None:
    from priorseg.segmentation import NO_SPACING

    if not calibrated:
        note(f"{NO_SPACING} --spacing gives the size of a pixel.")


@contextmanager
def working() -> Iterator[Progress]:
    """Show a bar on a terminal, or a line now and then in a log. Say so when the wait is for compiling."""
    from priorseg.parallel import on_first_compile

    with ExitStack() as stack:
        message = "Compiling kernels for this machine. This takes some seconds, once."
        stack.enter_context(on_first_compile(lambda: note(message)))
        if not sys.stderr.isatty():
            yield stack.enter_context(_logged())
            return
        from rich.console import Console
        from rich.progress import Progress as Bars

        bars = stack.enter_context(Bars(console=Console(stderr=True), transient=True, redirect_stdout=False))
        bar = bars.add_task("starting", total=1)
        yield lambda step: bars.update(bar, description=step.stage, completed=step.fraction)


@contextmanager
def _logged() -> Iterator[Progress]:
    """Lines come by the clock, so that one long step does not look like a hang."""
    latest, ended, started = deque([Step("starting", 0.0)], 1), threading.Event(), time.monotonic()

    def report() -> None:
        while not ended.wait(LOG_INTERVAL_S):
            step = latest[0]
            note(f"{time.monotonic() - started:.0f} s: {step.stage}, {step.fraction:.0%}")

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield latest.append
    finally:
        ended.set()
        reporter.join()


def deliver(
    scan: Image,
    result: Segmentation,
    targets: Targets,
    output: Path,
    preview: Path | None,
    as_json: bool,
    maps: Mapping[Path, Image] | None = None,
) -> None:
    """Write a result's files, and any further ``maps``, and print its figures."""
    import priorseg as ps

    with targets.writing():
        for path, image in {output: result.mask, **(maps or {})}.items():
            ps.write(path, image)
        if preview:
            ps.preview(preview, scan, result)
    rows = [asdict(each) for each in result.structures]
    if as_json:
        # With no spacing, the keys in mm and ml stay, as null.
        kept = "volume_ml", *(("area_mm2", "diameter_mm") if rows[0]["area_px"] is not None else ())
        structures = [{key: row[key] for key in row if row[key] is not None or key in kept} for row in rows]
        fields = "settings", "converged", "stop_reason", "ignored_voxels"
        print_json(
            {"mask": str(output), "structures": structures} | {name: getattr(result, name) for name in fields}
        )
    else:
        is_area = scan.grid.ndim == 2 and rows[0]["area_mm2"] is not None
        print_table(rows, hidden=("volume_ml" if is_area else "area_mm2", "area_px", "reason"))
    note_units(scan.grid.calibrated)
    for each in result.structures:
        if each.reason:
            note(f"{each.label} {each.name}, {each.status}: {each.reason}")
    for text in result.notes:
        note(text)
