"""What a reader may be told about a file."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from priorseg.errors import NeedsChoice


@dataclass(frozen=True)
class Options:
    """The arguments of ``read``. ``as_labels`` says that it is a mask, whose colours are structures."""

    spacing: ArrayLike | None = None
    series: str | int | None = None
    volume: int | None = None
    resample: bool = False
    as_labels: bool = False

    def volume_among(self, count: int) -> int:
        """Which of a file's volumes to read. A file with only one needs no choice."""
        if count == 1:
            return 0
        if self.volume not in range(count):
            message = f"It holds {count} volumes. Choose one, from 0 to {count - 1}."
            raise NeedsChoice(message, "Which volume?", "volume", {str(n): n for n in range(count)})
        return int(self.volume or 0)

    def volume_of(self, array: np.ndarray, axes: list[int]) -> np.ndarray:
        """The chosen volume of an array whose ``axes`` count volumes."""
        counts = [array.shape[axis] for axis in axes]
        if not counts:
            return array
        place = np.unravel_index(self.volume_among(int(np.prod(counts))), counts, order="F")
        return np.array(np.moveaxis(array, axes, range(len(axes)))[place], order="F")
