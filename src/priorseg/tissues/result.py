"""The result of ``tissue``."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from priorseg.image.image import Image
from priorseg.segmentation import Segmentation


@dataclass(frozen=True, kw_only=True)
class Classification(Segmentation):
    """A segmentation into classes. Its maps are computed when they are first asked for.

    ``whole_field`` says that nothing was left out as background, so air may be a class of its own.
    """

    whole_field: bool
    _scans: tuple[Image, ...] = field(repr=False)
    _probabilities: Callable[[], tuple[Image, ...]] = field(repr=False)
    _bias_fields: Callable[[], tuple[Image, ...]] = field(repr=False)
    _zeros: tuple[float, ...] = field(repr=False)

    @cached_property
    def probabilities(self) -> tuple[Image, ...]:
        """One map a class. They sum to 1 in the mask and are 0 outside it."""
        return self._probabilities()

    @cached_property
    def bias_fields(self) -> tuple[Image, ...]:
        """One multiplicative field a channel, about 1 on average, and 1 wherever nothing was classified."""
        return self._bias_fields()

    @cached_property
    def corrected(self) -> tuple[Image, ...]:
        """Each channel divided by its field."""
        parts = zip(self._scans, self._zeros, self.bias_fields, strict=True)
        return tuple(
            scan.with_array((scan.array.astype("float32") - zero) / bias.array + zero)
            for scan, zero, bias in parts
        )
