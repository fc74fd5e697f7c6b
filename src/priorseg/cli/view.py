"""``priorseg view``."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument

from priorseg.cli.options import Reading, with_reading
from priorseg.errors import InputError


@with_reading
def view(
    scan: Annotated[Path | None, Argument(metavar="[SCAN]", help="The scan. Default: the demo CT.")] = None,
    mask: Annotated[Path | None, Argument(metavar="[MASK]", help="Structures to start from.")] = None,
    *,
    reading: Reading,
) -> None:
    """Click, correct and train in napari."""
    if find_spec("napari") is None:
        raise InputError('The viewer needs napari. In priorseg\'s folder, run: pip install ".[napari]"')
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}:
        raise InputError("There is no display to open a window on. Run this on a desktop, or with ssh -X.")
    from priorseg.io.options import Options
    from priorseg.napari.launch import open_window

    open_window(scan, mask, Options(**reading))

    import napari

    napari.run()
