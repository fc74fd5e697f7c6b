"""How much of a mask a click on the background takes away."""

import numpy as np

from priorseg.guided.scene import Scene
from priorseg.image.distance import distance_to, geodesic_distance

_EDGE_TOLL = 8.0  # crossing the whole intensity range costs as much as this many depths of travel


def territory(scene: Scene, mask: np.ndarray, seeds: np.ndarray, avoid: np.ndarray) -> np.ndarray:
    """The part of ``mask`` that is nearer to ``avoid`` than to ``seeds``, or to the mask's heart if none.

    Paths pay to cross edges and to pass through narrow places, so the cut falls on an edge or a neck.
    """
    depth = np.minimum(distance_to(~mask, scene.spacing), scene.radius_mm)
    if not (seeds & mask).any():
        away = distance_to(avoid, scene.spacing)
        heart = depth * np.minimum(away, 2 * depth.max())
        seeds = heart >= 0.9 * heart.max()
    toll = depth.max() / np.maximum(depth, 0.1 * depth.max()) ** 2
    heights = _EDGE_TOLL * scene.blur(scene.intensity, 0.03 + 0.05 * scene.doubt)
    theirs, ours = (geodesic_distance(sources, heights, toll, scene.spacing) for sources in (avoid, seeds))
    return np.asarray(mask & (theirs < ours))
