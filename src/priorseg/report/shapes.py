"""A picture of a model's mean shapes and their main modes."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from priorseg.errors import InputError
from priorseg.image.colours import colour
from priorseg.image.image import Image
from priorseg.learned.model import Model
from priorseg.report.planes import planes
from priorseg.report.preview import save_png

_MODES = 3
_SIGMAS = 2


def draw_shapes(path: Path, model: Model) -> None:
    """A row a structure: the mean shape in grey, and each mode at plus and minus two standard deviations."""
    shapes = [(each.name, shape) for each, shape in zip(model.structures, model.shapes, strict=True) if shape]
    if not shapes:
        raise InputError("None of this model's structures has a stable shape, so there is nothing to draw.")
    preprocessing = model.preprocessing
    views = 3 if preprocessing.ndim == 3 else 1
    modes = max(1, min(_MODES, max(len(shape.modes) for _, shape in shapes)))
    figure = Figure((1.7 * views * modes + 1, 1.9 * len(shapes)), layout="constrained")
    rows = figure.subplots(len(shapes), views * modes, squeeze=False)
    for row, (name, shape) in zip(rows, shapes, strict=True):
        affine = preprocessing.axes.copy()
        affine[:3, : preprocessing.ndim] *= shape.frame.spacing / np.linalg.norm(
            affine[:3, : preprocessing.ndim], axis=0
        )
        mean = Image(shape.mean < 0, affine)
        for panel in row:
            panel.set(aspect="equal", xticks=[], yticks=[], frame_on=False)
        row[0].set_ylabel(name, parse_math=False)
        for mode in range(modes):
            change = shape.modes[mode] * _SIGMAS if mode < len(shape.modes) else 0
            variants = [planes(mean.with_array(shape.mean + sign * change), mean) for sign in (0, 1, -1)]
            for panel, (middle, *ends) in zip(row[mode * views :], zip(*variants, strict=True), strict=False):
                extent = 0, middle.size_mm[0], 0, middle.size_mm[1]
                panel.contourf(middle.values, [-np.inf, 0], colors="lightgrey", extent=extent, origin="upper")
                for number, end in enumerate(ends):
                    panel.contour(end.values, [0], colors=colour(number), extent=extent, origin="upper")
                panel.set_title(
                    f"mode {mode + 1}, {middle.name}" if mode < len(shape.modes) else middle.name, size=9
                )
    save_png(path, figure)
