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
ENDINGS = [".nii", ".NII.GZ", ".png", ".tif", ".nrrd", ".seg.nrrd", ".mha"]
NAMES = {5: "Größe 肝", 200: 'a = "b":=c\\\nd'}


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


@pytest.mark.parametrize("ending", ENDINGS)
def test_masks_keep_their_values_and_names(tmp_path, ending):
    labels = np.uint8([0, 5, 200])[sample(ending) % 3]
    ps.write(tmp_path / f"mask{ending}", ps.Image(labels, affine=AFFINE, names=NAMES))
    back = ps.read(tmp_path / f"mask{ending}")
    assert np.array_equal(back, labels)
    assert back.names == NAMES


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("dtype", [np.int8, ">i2", np.uint32, np.int64, np.float32, float])
def test_simpleitk_and_we_read_each_other(tmp_path, ending, dtype):
    sitk = pytest.importorskip("SimpleITK")
    image = ps.Image((VOLUME // 2).astype(dtype), affine=AFFINE, names=NAMES)
    ps.write(tmp_path / f"ours{ending}", image)
    theirs = sitk.ReadImage(tmp_path / f"ours{ending}")
    place = image.grid.to_world((1, 2, 3)) * (-1, -1, 1)
    np.testing.assert_allclose(theirs.TransformIndexToPhysicalPoint((1, 2, 3)), place, atol=1e-4)
    sitk.WriteImage(theirs, tmp_path / f"theirs{ending}", useCompression=dtype is float)
    back = ps.read(tmp_path / f"theirs{ending}")
    assert back.grid == image.grid
    assert np.array_equal(back, image)


@pytest.mark.parametrize("ending", [".nii", ".nrrd", ".mha"])
def test_shear_survives(tmp_path, ending):
    image = ps.Image(VOLUME, affine=AFFINE + np.eye(4, k=2) * [0, 0, 1.3, 0])
    ps.write(tmp_path / f"scan{ending}", image)
    assert ps.read(tmp_path / f"scan{ending}").grid == image.grid


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha", ".tif"])
def test_several_volumes_need_a_choice(tmp_path, ending):
    sitk, path = pytest.importorskip("SimpleITK"), tmp_path / f"scan{ending}"
    volumes = np.stack([VOLUME.T, VOLUME.T + 1])
    if ending == ".tif":
        tifffile.imwrite(path, volumes, imagej=True, metadata={"axes": "TZYX"})
    elif ending == ".nrrd":
        sitk.WriteImage(sitk.GetImageFromArray(np.moveaxis(volumes, 0, -1), isVector=True), path)
    else:
        sitk.WriteImage(sitk.GetImageFromArray(volumes, isVector=False), path)
    with pytest.raises(ps.InputError, match=r"2 volumes\. Choose one"):
        ps.read(path)
    assert np.array_equal(ps.read(path, volume=1), VOLUME + 1)


@pytest.mark.parametrize("ending", [".nii.gz", ".png", ".tif", ".nrrd", ".mha"])
def test_a_changed_byte_in_compressed_voxels_is_an_error(tmp_path, ending):
    path = tmp_path / f"scan{ending}"
    ps.write(path, sample(ending))
    content = bytearray(path.read_bytes())
    content[-200] ^= 0x10
    path.write_bytes(content)
    with pytest.raises(ps.InputError, match="damaged"):
        ps.read(path)


@pytest.mark.parametrize(
    ("name", "header", "message"),
    [
        ("a.nrrd", "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 9999 9999 9999\nencoding: raw\n\n", "limit"),
        ("a.mha", "DimSize = 9999 9999 9999\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n", "limit"),
        ("a.mhd", "DimSize = 2 2\nElementType = MET_UCHAR\nElementDataFile = ../a.raw\n", "beside it"),
    ],
)
def test_text_headers_are_checked_first(tmp_path, name, header, message):
    (tmp_path / name).write_text(header)
    with pytest.raises(ps.InputError, match=message):
        ps.read(tmp_path / name)
