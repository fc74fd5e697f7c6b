"""The largest image that priorseg opens."""

import math

from priorseg.errors import InputError
from priorseg.image.grid import by

MAX_VOXELS = 2**30  # 512x512x4096, twice a whole-body CT in 1 mm slices


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse an image from its header alone, before memory is spent on it."""
    if math.prod(map(int, shape)) > MAX_VOXELS:
        raise InputError(
            f"Its header claims {by(shape)} voxels, and the limit is {MAX_VOXELS:,}. "
            "If the file is sound, crop or downsample it first."
        )
