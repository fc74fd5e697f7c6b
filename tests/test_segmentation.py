import pickle

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import priorseg as ps
from priorseg.segmentation import measure, size_text
from tests.phantoms import chest


def test_the_diameter_is_the_longest_within_an_axial_slice_however_the_scan_is_stored():
    mask = np.random.default_rng(0).random((12, 9, 30)) < 0.1
    affine = np.diag([0.7, 1.1, 5, 1])
    expected = max(pdist(np.argwhere(mask[..., k]) * (0.7, 1.1)).max() for k in range(30))
    for order in (0, 1, 2), (2, 0, 1):
        stored = mask.transpose(order)
        structure = measure(1, "object", stored, ps.Grid(stored.shape, affine[:, [*order, 3]]))
        assert structure.diameter_mm == pytest.approx(expected, rel=1e-4)
        assert structure.volume_ml == pytest.approx(mask.sum() * 0.7 * 1.1 * 5 / 1000)
        assert structure.area_mm2 == pytest.approx(mask.sum((0, 1)).max() * 0.77)


def test_with_no_spacing_there_are_pixels_and_no_millimetres(tmp_path):
    ps.write(tmp_path / "a.png", bar := np.pad(np.full((11, 1), 200, np.uint8), 9))
    scan = ps.read(tmp_path / "a.png")
    found = measure(1, "bar", bar > 0, scan.grid)
    assert (found.volume_ml, found.area_mm2, found.diameter_mm) == (None, None, None)
    assert (found.voxels, found.area_px, found.diameter_px) == (11, 11, 10)
    grids = scan.grid, ps.read(tmp_path / "a.png", spacing=2).grid, ps.Grid.from_spacing((9, 9, 9), 10)
    assert [size_text(11, grid) for grid in grids] == ["11 pixels", "44 mm²", "11.0 ml"]
    score = ps.evaluate(np.roll(bar, 2, axis=1), scan)[200]
    assert (score.hd95_mm, score.volume_ml, score.hd95_px, score.truth_voxels) == (None, None, 2, 11)


@pytest.mark.parametrize("job", ["guided", "learned", "hmrf", "fcm"])
def test_results_can_be_pickled(job, slices):
    scan = chest(9)[0]
    options = {"guided": {"points": [(17, 26)]}, "learned": {"model": slices}}
    result = ps.segment(scan, **options[job]) if job in options else ps.tissue(scan, method=job)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.structures == result.structures
    for name in "mask", "probability", *(() if job in options else ("probabilities", "corrected")):
        assert np.array_equal(getattr(copy, name), getattr(result, name))
