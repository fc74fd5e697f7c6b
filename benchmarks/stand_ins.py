"""Tasks unlike the ones that the defaults were chosen on, made from the same data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

import priorseg as ps
from priorseg.image.labels import main_pieces

Pair = tuple[ps.Image, ps.Image]
Split = tuple[Sequence[Pair], Sequence[Pair]]


def other_hospital(abdomen: Sequence[Pair], data: Path) -> Split:
    """Windowed scans in Hounsfield units to train on, and an unclipped one with a cut-off liver."""
    training = [
        (scan.with_array((scan.array * (400 / 255) - 125).astype(np.int16)), labels)
        for scan, labels in abdomen[:9]
    ]
    scan, liver = (ps.read(data / "ircadb" / kind) for kind in ("image", "liver"))
    return training, [(scan, liver.with_array(5 * (liver.array > 0)))]


def ventricles(data: Path) -> Split:
    """One simulated head, bent at random into eight. The synthetic label is its deepest piece of fluid."""
    head = ps.read(data / "brainweb" / "images" / "t1_pn3_rf20.nii.gz")
    tissue = ps.read(data / "brainweb" / "labels" / "phantom.nii.gz").array
    fluid = main_pieces(
        ndimage.binary_opening(tissue == 1)
        & (ndimage.distance_transform_edt(ndimage.binary_fill_holes(tissue)) > 25)
    )
    random, cases = np.random.default_rng(0), []
    for _ in range(8):
        bends = [
            ndimage.zoom(random.normal(0, 6, (6, 6, 6)), np.divide(tissue.shape, 6), order=1)
            for _ in range(3)
        ]
        places = np.indices(tissue.shape) + np.array(bends) + random.normal(0, 6, (3, 1, 1, 1))
        values = ndimage.map_coordinates(head.array, places, order=1) ** random.uniform(0.8, 1.2)
        cases.append(
            (head.with_array(values), head.with_array(ndimage.map_coordinates(fluid, places, order=0)))
        )
    return cases[:5], cases[5:]


def coronal_kidneys(abdomen: Sequence[Pair]) -> list[Pair]:
    """Both kidneys as one label in two pieces, on square pictures with no spacing."""
    cases = []
    for scan, labels in abdomen:
        level = np.minimum(*((labels.array == side).sum(axis=(0, 2)) for side in (3, 4))).argmax()
        zoom = np.divide(512, scan.array[:, level].shape)
        picture = ndimage.zoom(scan.array[:, level], zoom, order=1)
        both = ndimage.zoom(np.isin(labels.array[:, level], (3, 4)).astype(float), zoom, order=1) > 0.5
        cases.append((ps.Image(picture), ps.Image(both)))
    return cases


def renumbered(cases: Sequence[Pair], values: dict[int, int]) -> list[Pair]:
    """The cases with another set's label values, and without the structures that it lacks."""
    table = np.array([values.get(value, 0) for value in range(256)], np.uint8)
    return [(scan, labels.with_array(table[labels.array.astype(np.uint8)])) for scan, labels in cases]
