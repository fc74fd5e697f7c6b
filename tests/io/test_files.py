import gzip

import nibabel as nib
import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile
from pydicom.data import get_testdata_file

import priorseg as ps

VOLUME = np.random.default_rng(0).integers(0, 250, (33, 27, 3), np.uint8)
AFFINE = np.array([[0, -0.8, 0, 10], [0.7, 0, 0, -20], [0, 0, 5, 30], [0, 0, 0, 1]])
ENDINGS = [".nii", ".NII.GZ", ".png", ".tif"]


def sample(ending):
    return VOLUME[..., 0] if ending == ".png" else VOLUME


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(200)])
def test_round_trip(tmp_path, ending, scale):
    path, array = tmp_path / "Größe 肝" / f"scan 1{ending}", sample(ending) * scale
    ps.write(path, ps.Image(array, affine=AFFINE))
    image = ps.read(path)
    assert np.array_equal(image, array)
    assert image.grid.spacing == pytest.approx((1, 1) if ending == ".png" else (0.7, 0.8, 5))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
def test_a_cut_file_is_an_error(tmp_path, ending, share):
    path = tmp_path / f"scan{ending}"
    ps.write(path, sample(ending))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ps.InputError, match="Cannot read"):
        ps.read(path)


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
def test_nifti_reads_as_nibabel_does(tmp_path, kind):
    stored = kind(VOLUME[..., None] * 0.37 - 20, AFFINE, kind.header_class(endianness=">"), dtype=np.int16)
    nib.save(stored, tmp_path / "scan.nii.gz")
    image = ps.read(tmp_path / "scan.nii.gz")
    np.testing.assert_allclose(image.array, nib.load(tmp_path / "scan.nii.gz").get_fdata()[..., 0], atol=1e-4)
    np.testing.assert_allclose(image.grid.affine, AFFINE, atol=1e-6)


def test_a_mask_repeats_both_forms_of_its_scan_and_none_of_its_text(tmp_path):
    sheared = AFFINE.copy()
    sheared[0, 2] = 1e-3
    stored = nib.Nifti1Image(VOLUME, None)
    stored.set_sform(sheared, 2)
    stored.set_qform(np.diag([0.7, 0.8, 5, 1]), 1)
    stored.header["descrip"] = b"Jane Doe"
    nib.save(stored, tmp_path / "scan.nii")
    ps.write(tmp_path / "mask.nii", ps.read(tmp_path / "scan.nii").with_array(VOLUME > 100))
    mask = nib.load(tmp_path / "mask.nii")
    for form in "get_qform", "get_sform":
        np.testing.assert_equal(getattr(mask, form)(coded=True), getattr(stored, form)(coded=True))
    assert np.array_equal(mask.dataobj, VOLUME > 100)
    assert b"Jane" not in (tmp_path / "mask.nii").read_bytes()


def test_a_huge_header_is_refused_unread(tmp_path):
    header = nib.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(400)))
    with pytest.raises(ps.InputError, match="30000x30000x30000"):
        ps.read(tmp_path / "huge.nii.gz")


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "L"), ("a.png", "RGBA"), ("a.png", "P"), ("a.jpg", "RGB"), ("a.tif", "RGB")]
)
def test_pictures_are_indexed_column_first_and_take_a_spacing(tmp_path, name, mode):
    rows = np.tile(np.arange(0, 200, 5, dtype=np.uint8), (16, 1))
    PIL.Image.fromarray(rows).convert(mode).save(tmp_path / name)
    image = ps.read(tmp_path / name, spacing=(0.5, 2))
    np.testing.assert_allclose(image.array.astype(int), rows.T, atol=2 if name == "a.jpg" else 0)
    assert image.grid.spacing == (0.5, 2)


def test_a_tiff_saved_page_by_page_is_one_stack(tmp_path):
    for page in VOLUME.T:
        tifffile.imwrite(tmp_path / "stack.tif", page, append=True)
    assert np.array_equal(ps.read(tmp_path / "stack.tif"), VOLUME)


def test_dicom_gives_rescaled_values_in_ras(tmp_path):
    dataset = pydicom.dcmread(get_testdata_file("CT_small.dcm"))
    dataset.PixelSpacing = [0.5, 0.8]
    dataset.save_as(tmp_path / "IM0001")
    image = ps.read(tmp_path / "IM0001")
    assert np.array_equal(image, dataset.pixel_array.T - 1024)
    assert (image.modality, image.grid.orientation, image.grid.spacing) == ("CT", "LP", (0.8, 0.5))
    np.testing.assert_allclose(image.grid.to_world((0, 0)) * (-1, -1, 1), dataset.ImagePositionPatient)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "mask.png").write_bytes(b"old")
    with pytest.raises(ps.InputError, match="one slice"):
        ps.write(tmp_path / "mask.png", VOLUME)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("mask.png", b"old")]


def test_real_single_slices_read_alike_in_every_encoding(data):
    images = {path.name: ps.read(path) for path in (data / "formats" / "dicom_single_slice").iterdir()}
    small = [image.array for name, image in images.items() if name.startswith("MR_small")]
    assert len(small) == 6
    assert all(np.array_equal(array, small[0]) for array in small)
