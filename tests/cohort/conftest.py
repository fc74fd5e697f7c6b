import csv

import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import ball, chest, noisy


@pytest.fixture
def cohort(tmp_path, slices):
    """Three scans with their truth, and a model."""
    for seed in 4, 5, 6:
        for folder, array in zip(("scans", "truth"), chest(seed), strict=True):
            ps.write(tmp_path / folder / f"p{seed}.nii.gz", array)
    slices.save(tmp_path / "m.psm")
    return tmp_path


@pytest.fixture
def discs(tmp_path):
    """Makes a table of so many small scans, with a box each."""

    def discs(count):
        for number in range(count):
            ps.write(
                tmp_path / f"in/{number}.nii",
                noisy(ball((40, 40), (20, 20), 8 + number % 5).astype(np.float32)),
            )
        lines = ["scan,box", *(f'in/{number}.nii,"5,5:35,35"' for number in range(count))]
        (tmp_path / "list.csv").write_text("\n".join(lines))
        return tmp_path / "list.csv"

    return discs


@pytest.fixture
def table(tmp_path):
    return lambda: list(csv.DictReader((tmp_path / "out/results.csv").read_text("utf-8-sig").splitlines()))
