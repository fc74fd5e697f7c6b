"""What else outlines an object in a box. Each gets only the box's voxels and returns a mask of them."""

import numpy as np
import SimpleITK as sitk
from skimage.segmentation import morphological_chan_vese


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
