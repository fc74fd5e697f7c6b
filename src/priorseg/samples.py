"""Images that need no download: a real MR slice, and phantoms whose truth is known."""

from importlib.resources import as_file, files

import numpy as np

from priorseg.image.filters import blur
from priorseg.image.image import Image
from priorseg.io.files import read

# Label, centre (mm from the middle, RAS), semi-axes (mm), lean about the front-back axis (degrees), HU.
_BODY = (
    (0, (0, 0, 0), (150, 105, 900), 0, 40),
    (0, (0, 0, 0), (138, 94, 900), 0, -90),
    (0, (0, -55, 0), (19, 19, 900), 0, 420),
    (1, (62, 18, 30), (66, 56, 52), 15, 110),
    (2, (-62, -40, -20), (24, 28, 48), -15, 175),
    (3, (-85, 12, 42), (30, 40, 34), 20, 125),
)
PHANTOM_LABELS = {1: "liver", 2: "kidney", 3: "spleen"}


def mr_slice() -> Image:
    """The abdominal MR slice that ships with pydicom."""
    with as_file(files("pydicom") / "data" / "test_files" / "examples_overlay.dcm") as path:
        return read(path)


def phantom(seed: int = 0) -> tuple[Image, Image]:
    """A synthetic abdominal CT and its labels. Each seed is another patient."""
    random = np.random.default_rng(seed)
    shape, spacing = np.array([160, 120, 50]), np.array([2.0, 2.0, 4.0])
    lines = np.ix_(
        *(
            (np.arange(n, dtype=np.float32) - (n - 1) / 2) * step
            for n, step in zip(shape, spacing, strict=True)
        )
    )
    scale, shift = random.uniform(0.9, 1.03), random.normal(0, (2, 2, 6))
    values, labels = np.full(shape, -1000, np.float32), np.zeros(shape, np.uint8)
    for label, centre, semi_axes, lean, level in _BODY:
        variety = 1.0 if label else 0.0
        place = np.multiply(centre, scale) + shift + variety * random.normal(0, 3, 3)
        sizes = np.multiply(semi_axes, scale) * (1 + variety * random.normal(0, 0.06, 3))
        x, y, z = (line - middle for line, middle in zip(lines, place, strict=True))
        angle = np.radians(lean + variety * random.normal(0, 5))
        x, z = x * np.cos(angle) + z * np.sin(angle), z * np.cos(angle) - x * np.sin(angle)
        lumps = blur(random.standard_normal(tuple(shape), np.float32), 14 / spacing)
        inside = (x / sizes[0]) ** 2 + (y / sizes[1]) ** 2 + (
            z / sizes[2]
        ) ** 2 < 1 + 0.08 * variety * lumps / lumps.std()
        values[inside], labels[inside] = level + random.normal(0, 8), label
    values = blur(values, 1 / spacing) + random.normal(0, 15, shape)
    scan = Image(values.astype(np.int16), np.diag([*spacing, 1]))
    return scan, scan.with_array(labels)
