"""What Siemens states of a mosaic, a picture whose tiles are the slices of a volume."""

import math
import struct

import numpy as np
from pydicom import Dataset

from priorseg.io.formats.dicom.attributes import numbers, stored_bytes

_SLICES_IN_MOSAIC = 0x0019100A
_CSA_IMAGE_HEADERS = (0x00291010, 0x00291110)
_CSA_FIELD = struct.Struct("<64xi4x12x")  # its name, how many values it has, its types and its counts
_CSA_VALUE = struct.Struct("<4xi8x")  # the length of the text that follows, which is padded to four bytes


def mosaic_slices(dataset: Dataset) -> int:
    """How many of the tiles are slices, or 0 if the private attributes that say so were removed."""
    return int([*numbers(dataset, _SLICES_IN_MOSAIC, "US"), *_csa(dataset, b"NumberOfImagesInMosaic"), 0][0])


def mosaic_side(slices: int) -> int:
    return math.ceil(math.sqrt(slices))


def slice_normal(dataset: Dataset, normal: np.ndarray) -> np.ndarray:
    """``normal`` or its opposite, as the tiles advance. Unless stated, that is to the left, back or head."""
    stated = _csa(dataset, b"SliceNormalVector") or np.eye(3)[np.abs(normal).argmax()]
    return normal if normal @ stated > 0 else -normal


def _csa(dataset: Dataset, name: bytes) -> list[float]:
    block = b"".join(stored_bytes(dataset, tag) for tag in _CSA_IMAGE_HEADERS)
    if (start := block.find(name + b"\0")) < 0:
        return []
    values, at = [], start + _CSA_FIELD.size
    for _ in range(*_CSA_FIELD.unpack_from(block, start)):
        (length,), at = _CSA_VALUE.unpack_from(block, at), at + _CSA_VALUE.size
        if not (value := block[at : at + length].partition(b"\0")[0].strip()):
            break
        values.append(float(value))
        at += -length % 4 + length
    return values
