"""The result of ``tissue``."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from priorseg.image.box import Box, move
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.squeeze import long_axes
from priorseg.segmentation import Segmentation


@dataclass(frozen=True)
class Block:
    """The classified part of a scan. ``box`` lies in the array as it is stored, less axes of one voxel."""

    grid: Grid
    is_transposed: bool
    box: Box

    def restored(self, values: np.ndarray) -> Image:
        """The block's values on the scan's grid."""
        shape = self.grid.shape[::-1] if self.is_transposed else self.grid.shape
        whole = Box.whole(tuple(shape[axis] for axis in long_axes(shape)))
        array = move(values, self.box, whole).reshape(shape)
        return Image(array.T if self.is_transposed else array, grid=self.grid)


@dataclass(frozen=True, kw_only=True)
class Classification(Segmentation):
    """A segmentation into classes. Its maps are computed when they are first asked for.

    ``whole_field`` says that nothing was left out as background, so air may be a class of its own.
    """

    whole_field: bool
    _scans: tuple[Image, ...] = field(repr=False)
    _block: Block = field(repr=False)
    _probabilities: Callable[[], np.ndarray] = field(repr=False)
    _fields: tuple[np.ndarray, ...] = field(repr=False)
    _zeros: tuple[float, ...] = field(repr=False)

    @property
    def caveats(self) -> list[str]:
        air = "The scan has no constant background, so the whole field was classified, any air too."
        return super().caveats + [air] * self.whole_field

    @cached_property
    def probabilities(self) -> tuple[Image, ...]:
        """One map a class. They sum to 1 in the mask and are 0 outside it."""
        return tuple(map(self._block.restored, self._probabilities()))

    @cached_property
    def bias_fields(self) -> tuple[Image, ...]:
        """One multiplicative field a channel, about 1 on average, and 1 wherever nothing was classified."""
        known = self.mask.array > 0
        fields = (self._block.restored(each).array for each in self._fields)
        return tuple(self.mask.with_array(np.where(known, each, np.float32(1))) for each in fields)

    @cached_property
    def corrected(self) -> tuple[Image, ...]:
        """Each channel divided by its field."""
        parts = zip(self._scans, self._zeros, self.bias_fields, strict=True)
        return tuple(
            scan.with_array((scan.array.astype("float32") - zero) / bias.array + zero)
            for scan, zero, bias in parts
        )
