"""Opening napari with the panel in it."""

import threading
from pathlib import Path
from typing import Any

from priorseg import samples
from priorseg.datasets.sources import channels
from priorseg.io.options import Options
from priorseg.napari.jobs import warm_up


def open_window(scan: Path | None, mask: Path | None, options: Options) -> Any:
    """The panel, in a new window. A bad scan is refused before the window opens."""
    threading.Thread(target=warm_up, daemon=True).start()
    image = channels(scan, options)[0] if scan else samples.phantom()[0]
    import napari

    viewer = napari.Viewer(title="priorseg")
    _, panel = viewer.window.add_plugin_dock_widget("priorseg", "Outline and train")
    panel.show_scan(image, scan)
    if mask:
        panel.files.open_mask(mask)
    return panel
