"""Whether a guided outline deserves a second look, and how soft its edge is."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from priorseg.guided.roi import Roi
from priorseg.image.box import Box, move
from priorseg.image.distance import signed_distance
from priorseg.image.filters import blur, resize
from priorseg.image.labels import count
from priorseg.intensity.histogram import quantiles

_ACROSS = {2: 48, 3: 22}
_MARGIN = 0.25
_FAINT = 2.0  # the step at the outline, in standard deviations of the inside
_CUT = 0.2
_OPEN = 0.25
_NECK = 0.25


class Review(NamedTuple):
    """Signs of a bad outline. The last three are shares, from 0 to 1."""

    contrast: float  # the step to the surroundings over the spread inside
    cut: float  # of the object's cross-section, which carries on through a face of its box
    open: float  # of the outline, which has more of the same beyond it or runs off the image
    neck: float  # of the largest lobe, the size of a second that hangs on it by a narrow bridge

    @property
    def reason(self) -> str:
        """Empty if nothing is amiss."""
        if self.contrast < _FAINT:
            return "The object has too little contrast to follow, so the outline is partly a guess."
        if self.cut > _CUT:
            return "The object carries on beyond its box, which cut it off. Widen the box."
        if self.open > _OPEN or self.neck > _NECK:
            return (
                "The contour may have leaked into a neighbour that looks the same. Exclude it, or draw a box."
            )
        return ""

    def softened(self, mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
        """A soft ``mask``, whose edge is the wider the fainter it was."""
        width_mm = spacing.min() * (0.3 + 2 / max(self.contrast, 0.5))
        return np.asarray(0.5 - 0.5 * np.tanh(signed_distance(mask, spacing) / np.float32(2 * width_mm)))


def review(array: np.ndarray, spacing: np.ndarray, mask: np.ndarray, box: Box, drawn: Box | None) -> Review:
    """``mask`` covers ``box`` and is not empty. ``drawn`` is the user's box, if any."""
    roi = Roi(array, spacing, Box.around(mask).shifted(box.low), _ACROSS[array.ndim], _MARGIN, faintness=0.0)
    share = resize(move(mask, box, roi.window), roi.shape)
    inside = share >= share.max() / 2
    distances, step_mm = signed_distance(inside, roi.spacing), roi.spacing.min()
    shell = (distances > step_mm) & (distances < max(3 * step_mm, 1.1 * roi.spacing.max()))
    if not shell.any():
        return Review(0.0, 0.0, 1.0, 0.0)
    core = distances <= max(-step_mm, distances.min())
    smooth = blur(roi.values, 0.7 * step_mm / roi.spacing)
    lower, level, upper = quantiles(smooth[core], 0.25, 0.5, 0.75)
    away, spread = np.abs(smooth - level), (upper - lower) / 1.35
    (step,) = quantiles(away[shell], 0.75)
    alike = away < np.clip(2 * spread, 0.15 * step, 0.4 * step)
    return Review(
        float(step / (spread + 1e-6)),
        _cut(roi, inside, alike, drawn) if drawn else 0.0,
        max(count(alike & shell) / count(shell), 0.0 if drawn else _spill(inside)),
        _neck(distances),
    )


def _cut(roi: Roi, inside: np.ndarray, alike: np.ndarray, drawn: Box) -> float:
    """At the worst face, the share of the widest cross-section that carries on alike beyond the box."""
    faces = np.rint((np.array(drawn) - roi.window.low) * roi.zoom).astype(int)
    shares = [0.0]
    for axis, length in enumerate(roi.shape):
        mask, same = np.moveaxis(inside, axis, 0), np.moveaxis(alike, axis, 0)
        widest = np.count_nonzero(mask.reshape(length, -1), axis=1).max()
        for face, way in (length - faces[0, axis], -1), (faces[1, axis], 1):
            if 0 < face < length:
                near = mask[::way][max(face - length // 8 - 1, 0) : face].any(axis=0)
                shares.append(int((near & same[::way][face - 1 : face + 2].all(axis=0)).sum()) / widest)
    return max(shares)


def _spill(inside: np.ndarray) -> float:
    """The largest share of a cross-section at the roi's edge, and so at the image's."""
    areas = (
        np.moveaxis(inside, axis, 0).reshape(length, -1).sum(axis=1)
        for axis, length in enumerate(inside.shape)
    )
    return float(max(each[[0, -1]].max() / each.max() for each in areas))


def _neck(distances: np.ndarray) -> float:
    lobes, number = ndimage.label(distances < 0.5 * distances.min())
    sizes = np.sort(np.bincount(lobes.ravel())[1:])
    return float(sizes[-2] / sizes[-1]) if number > 1 else 0.0
