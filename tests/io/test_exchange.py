"""Images that come from, or go to, other libraries, threads and processes."""

import copy
import pickle
import shutil
import tempfile
import warnings

import nibabel as nib
import numpy as np
import pydicom
import pytest

import priorseg as ps
from tests.hospital import write_series
from tests.phantoms import ball

AFFINE = np.array([[0, -0.8, 0, 10], [0.7, 0, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])
TRUTH = ball((30, 26, 12), (14, 12, 6), 6, (0.7, 0.8, 2))
SCAN = ps.Image(np.int16(100 * TRUTH + np.random.default_rng(0).normal(0, 5, TRUTH.shape)), AFFINE)


@pytest.fixture(params=["path", "nibabel", "SimpleITK"])
def handed(request, tmp_path):
    """Saves an image, and gives it back as a user of that library would have it."""
    opened = {"path": str, "nibabel": nib.load}.get(request.param) or pytest.importorskip(
        "SimpleITK"
    ).ReadImage

    def handed(name, array):
        ps.write(tmp_path / f"{name}.nii", SCAN.with_array(array))
        return opened(tmp_path / f"{name}.nii")

    return handed


def test_every_function_takes_them(tmp_path, handed):
    scan, mask = handed("scan", SCAN.array), handed("mask", TRUTH)
    found = ps.segment(scan, init=mask)
    assert found.mask.grid == SCAN.grid
    assert np.array_equal(found.mask, ps.segment(SCAN, init=TRUTH).mask)
    assert np.array_equal(ps.correct(scan, mask, points=[(14, 12, 6)]).mask, TRUTH)
    assert np.array_equal(
        ps.tissue(scan, classes=2, mask=mask, method="fcm", bias=False).mask.array > 0, TRUTH
    )
    assert ps.evaluate(mask, SCAN.with_array(TRUTH))[1].dice == 1
    ps.write(tmp_path / "copy.nrrd", mask)
    assert np.array_equal(ps.read(tmp_path / "copy.nrrd", reference=scan), TRUTH)


@pytest.mark.parametrize("library", ["nibabel", "SimpleITK"])
@pytest.mark.parametrize(
    "array", [SCAN.array.astype(">i2"), TRUTH, SCAN.array.astype(np.int64), SCAN.array[..., 0]]
)
def test_there_and_back(library, array):
    pytest.importorskip(library)
    image = ps.Image(array, AFFINE)
    theirs = getattr(image, f"to_{library.lower()}")()
    index = (14, 12, 6 * (array.ndim == 3))
    if library == "nibabel":
        value, place = np.atleast_3d(theirs.dataobj)[index], nib.affines.apply_affine(theirs.affine, index)
    else:
        value, place = theirs[index], np.multiply(theirs.TransformIndexToPhysicalPoint(index), (-1, -1, 1))
    assert value == array[index[: array.ndim]]
    np.testing.assert_allclose(place, image.grid.to_world(index[: array.ndim]), atol=1e-4)
    back = ps.Image(theirs)
    assert np.array_equal(back.array.squeeze(), array)
    np.testing.assert_allclose(back.grid.affine, AFFINE, atol=1e-5)


def test_a_picture_gains_no_spacing_in_another_library(tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    ps.write(tmp_path / "a.png", TRUTH[..., 6])
    picture = ps.read(tmp_path / "a.png")
    for theirs in picture.to_nibabel(), picture.to_simpleitk(), sitk.ReadImage(tmp_path / "a.png"):
        assert (ps.Image(theirs).grid, ps.Image(theirs).grid.calibrated) == (picture.grid, False)


def test_several_volumes_or_values_a_voxel_are_refused():
    sitk, volumes = pytest.importorskip("SimpleITK"), np.zeros((4, 4, 4, 2), np.float32)
    for theirs in (
        nib.Nifti1Image(volumes, AFFINE),
        *(sitk.GetImageFromArray(volumes, v) for v in (True, False)),
    ):
        with pytest.raises(ps.InputError, match=r"Expected one .* Pick one"):
            ps.segment(theirs, points=[(1, 1, 1)])


def test_a_pickle_names_no_patient_and_a_copy_still_knows_its_series(tmp_path):
    write_series(tmp_path / "Roe", SCAN.array)
    mask = ps.read(tmp_path / "Roe").with_array(TRUTH, {1: "cyst"})
    pickled = pickle.dumps(mask)
    assert [text for text in (b"Doe", b"P0042", b"Roe", b"1.2.826") if text in pickled] == []
    back = pickle.loads(pickled)
    assert (back.grid, back.names, back.array.sum()) == (mask.grid, mask.names, TRUTH.sum())
    ps.write(tmp_path / "mask.seg.dcm", copy.deepcopy(mask))
    assert pydicom.dcmread(tmp_path / "mask.seg.dcm").PatientID == "P0042"


def test_reading_touches_neither_the_warning_filters_nor_the_temporary_folder(tmp_path, monkeypatch):
    write_series(tmp_path / "ct", SCAN.array)
    zipped = shutil.make_archive(tmp_path / "ct", "zip", tmp_path / "ct")
    ps.read(zipped)  # libraries add filters of their own as they load
    filters, seen, dcmread = list(warnings.filters), [], pydicom.dcmread

    def watched(*arguments, **keywords):
        seen.append(warnings.filters == filters)
        return dcmread(*arguments, **keywords)

    monkeypatch.setattr(pydicom, "dcmread", watched)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert np.array_equal(ps.read(zipped), SCAN)
    assert seen == [True] * 12
