"""The guided tasks, and the simulated user who draws boxes and clicks on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

import priorseg as ps
from priorseg.image.box import Box
from priorseg.image.distance import depth
from priorseg.image.labels import main_pieces

# Name, data set, labels.
TASKS = (
    ("Kidney", "btcv", (3, 4)),
    ("Glioma", "lgg", (255,)),
    ("Liver tumour, synthetic", "lesions", (1,)),
    ("Spleen", "btcv", (7,)),
    ("Liver", "btcv", (5,)),
    ("Aorta", "btcv", (1,)),
    ("Left ventricle", "sunnybrook", (1,)),
    ("Kidney tumour", "kits", (2,)),
)
TIGHT, LOOSE = (0.0, 0.15), (0.15, 0.5)


@dataclass(frozen=True)
class Case:
    scan: ps.Image
    truth: np.ndarray

    def box(self, slack: tuple[float, float], random: np.random.Generator) -> Box:
        """The truth's box, each face pushed out by a random share of its extent."""
        tight = Box.around(self.truth)
        below, above = random.uniform(*slack, (2, self.truth.ndim)) * tight.shape
        return Box.between(tight.low - below, tight.high + above).clipped(Box.whole(self.truth.shape))

    def click(self, random: np.random.Generator) -> np.ndarray:
        """A random voxel at least half as deep as the deepest."""
        tight = Box.around(self.truth)
        depths = ndimage.distance_transform_edt(np.pad(self.truth[tight.slices], 1), self.scan.grid.spacing)
        return random.choice(np.argwhere(depths >= depths.max() / 2)) - 1 + tight.low

    def next_click(self, mask: np.ndarray) -> tuple[np.ndarray, bool] | None:
        """The deepest voxel of the errors of ``mask`` and whether it is in the object, if there is any."""
        clicks = []
        for inside, error in (True, self.truth > mask), (False, self.truth < mask):
            if error.any():
                tight = Box.around(error)
                depths = depth(error[tight.slices], self.scan.grid.spacing)
                deepest = np.add(np.unravel_index(depths.argmax(), depths.shape), tight.low)
                clicks.append((depths.max(), deepest, inside))
        return max(clicks, key=lambda click: click[0])[1:] if clicks else None

    def largest_slice(self) -> "Case":
        """The axial slice where the structure is largest, with its largest piece only."""
        if self.truth.ndim == 2:
            return Case(self.scan, main_pieces(self.truth))
        level = self.truth.sum(axis=(0, 1)).argmax()
        scan = ps.Image(self.scan.array[..., level], spacing=self.scan.grid.spacing[:2])
        return Case(scan, main_pieces(self.truth[..., level]))


def cases(folder: Path, labels: tuple[int, ...]) -> Iterator[Case]:
    for path in sorted((folder / "images").iterdir()):
        scan, truth = ps.read(path), ps.read(folder / "labels" / path.name).array
        yield from (Case(scan, truth == label) for label in labels if (truth == label).any())
