"""What else outlines an object in a box. Each gets only the box's voxels and returns a mask of them."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.segmentation import morphological_chan_vese, random_walker

from priorseg.image.filters import resize


def ellipse(crop: np.ndarray, size: float = 1.0) -> np.ndarray:
    """The ellipse in the box, with the image unseen."""
    axes = np.ix_(*((np.arange(n) + 0.5) * 2 / n - 1 for n in crop.shape))
    return sum(axis**2 for axis in axes) <= size**2


def morphological(crop: np.ndarray) -> np.ndarray:
    return morphological_chan_vese(crop.astype(np.float32), 30, init_level_set=ellipse(crop, 0.8)) > 0


def itk_chan_vese(crop: np.ndarray) -> np.ndarray:
    inside = sitk.GetImageFromArray(ellipse(crop, 0.8).astype(np.uint8))
    start = sitk.SignedMaurerDistanceMap(inside, squaredDistance=False)
    image = sitk.GetImageFromArray(crop.astype(np.float32))
    return (
        sitk.GetArrayFromImage(sitk.ScalarChanAndVeseDenseLevelSet(start, image, numberOfIterations=30)) > 0
    )


def edge_level_set(crop: np.ndarray, steps: int = 400) -> np.ndarray:
    """The distance-regularised level set of Li, Xu, Gui and Fox (2010), shrinking from the box onto edges."""

    def divergence(field: np.ndarray) -> np.ndarray:
        return sum(np.gradient(part, axis=axis) for axis, part in enumerate(field))

    values = 255 * (crop - crop.min()).astype(float) / np.ptp(crop)
    stopper = 1 / (1 + ndimage.gaussian_gradient_magnitude(values, 1.5) ** 2)
    phi = np.where(ellipse(crop, 1.1), -2.0, 2.0)
    for _ in range(steps):
        slopes = np.array(np.gradient(phi))
        size = np.linalg.norm(slopes, axis=0) + 1e-10
        rate = np.where(size < 1, np.sinc(2 * size), 1 - 1 / size)  # of the double-well potential
        delta = (1 + np.cos(np.pi * phi / 1.5)) / 3 * (np.abs(phi) < 1.5)
        regularity = divergence((rate - 1) * slopes) + ndimage.laplace(phi)
        phi += 0.2 * regularity + delta * (5 * divergence(stopper * slopes / size) + 1.5 * stopper)
    return phi < 0


def walker(crop: np.ndarray) -> np.ndarray:
    """scikit-image's random walker, from the middle of the box against its rim, on at most 60,000 voxels."""
    zoom = min(1.0, (60_000 / crop.size) ** (1 / crop.ndim))
    values = resize(crop, np.ceil(np.multiply(crop.shape, zoom)), 1.0)
    seeds = ellipse(values, 0.45) + 2 * ~ellipse(values, 1.1)
    if not {1, 2} <= set(np.unique(seeds)):
        return ellipse(crop)
    chances = random_walker(
        (values - values.min()) / np.ptp(values), seeds, return_full_prob=True, prob_tol=1
    )
    return resize(chances[0], crop.shape) > 0.5
