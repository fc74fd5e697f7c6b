"""A picture of outlines on their scan."""

from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from priorseg.datasets.sources import Source
from priorseg.errors import InputError
from priorseg.image.colours import colour
from priorseg.io.atomic import replacing
from priorseg.io.files import image_of
from priorseg.report.planes import Plane, grey_limits, planes
from priorseg.segmentation import Segmentation, size_text

_PANEL_INCHES = {1: 8.0, 3: 5.0}
_LEGEND_ROW_INCHES, _LEGEND_ENTRY_INCHES = 0.28, 2.6


def preview(path: str | PathLike[str], scan: Source, result: Segmentation) -> None:
    """Draw the outlines on the scan: true aspect, radiological orientation, and three planes in 3-D.

    Args:
        path: The PNG file to write.
        scan: The scan that was segmented.
        result: From ``segment``, ``correct`` or ``tissue``.

    Raises:
        InputError: If the name does not end with .png, or the result has another shape.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> scan = 100.0 * (np.hypot(*np.indices((64, 64)) - 30) < 12)
        >>> ps.preview("disc.png", scan, ps.segment(scan, points=[(30, 30)]))
    """
    path, scan = Path(path), image_of(scan)
    views = planes(scan, scan.with_array(result.mask.array))
    inches_per_mm = _PANEL_INCHES[len(views)] / max(max(view.size_mm) for view in views)
    widths = [view.size_mm[0] * inches_per_mm for view in views]
    width = max(sum(widths), _LEGEND_ENTRY_INCHES)
    height = max(view.size_mm[1] for view in views) * inches_per_mm
    columns = int(width // _LEGEND_ENTRY_INCHES)
    legend = _LEGEND_ROW_INCHES * (-(-len(result.structures) // columns) + 0.5)
    figure = Figure((width, height + legend), facecolor="black")
    layout = {"left": 0, "right": 1, "top": 1, "bottom": legend / (height + legend), "wspace": 0.01}
    panels = figure.subplots(1, len(views), squeeze=False, width_ratios=widths, gridspec_kw=layout)[0]
    colours = {each.label: colour(n) for n, each in enumerate(result.structures)}
    window = grey_limits(views)
    for panel, view in zip(panels, views, strict=True):
        _draw(panel, view, window, colours)
    handles = [Line2D([], [], color=each) for each in colours.values()]
    captions = [
        f"{each.label} {each.name}: {size_text(each.voxels, result.mask.grid)}" for each in result.structures
    ]
    key = figure.legend(
        handles, captions, loc="lower center", ncols=columns, frameon=False, labelcolor="white"
    )
    for text in key.get_texts():
        text.set_parse_math(False)
    save_png(path, figure)


def save_png(path: Path, figure: Figure) -> None:
    if path.suffix.lower() != ".png":
        raise InputError(f"A preview is a PNG picture, so end {path} with .png.")
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


def _draw(panel: Axes, view: Plane, window: tuple[float, float], colours: dict[int, str]) -> None:
    (width, height), (rows, columns) = view.size_mm, view.values.shape
    panel.imshow(view.values, "gray", vmin=window[0], vmax=window[1], extent=(0, width, height, 0))
    # A border of background closes outlines that reach the edge.
    across, down = (np.arange(-0.5, n + 1) * size / n for n, size in ((columns, width), (rows, height)))
    for label, shade in colours.items():
        if (structure := view.labels == label).any():
            panel.contour(across, down, np.pad(structure, 1), [0.5], colors=shade, linewidths=1.2)
    places = (0.02, 0.5), (0.5, 0.96), (0.1, 0.03)
    for text, place in zip((*view.sides, view.name), places, strict=False):
        panel.text(*place, text, color="white", ha="center", va="center", transform=panel.transAxes)
    panel.set(xlim=(0, width), ylim=(height, 0))
    panel.set_axis_off()
