"""Files from other programs' test suites, against the results that those suites state."""

import numpy as np
import pytest

import priorseg as ps
from priorseg.datasets.catalogue import catalogue
from priorseg.image.orient import array_on


@pytest.fixture
def formats(data):
    return data / "formats"


def same(image, reference):
    return np.allclose(array_on(reference.grid, image, "image"), reference.array, rtol=1e-5)


@pytest.mark.parametrize(
    ("folder", "truth"),
    [
        ("dicom_mr_series", "dicom_mr_series"),
        *((f"dicom_mr_series_{codec}", "dicom_mr_series_j2k") for codec in ("j2k", "jpeg", "jpegls", "rle")),
        *((f"dicom_mr_series_hitachi/{name}", "dicom_mr_series_hitachi") for name in ("001", "001_implicit")),
        *((f"dicom_enhanced_multiframe/{name}",) * 2 for name in ("philips", "hyperfine")),
    ],
)
def test_series_match_their_nifti(formats, folder, truth):
    assert same(ps.read(formats / folder), ps.read(formats / truth / "001_ground_truth.nii.gz"))


@pytest.mark.parametrize(
    ("name", "how", "shape", "spacing"),
    [
        ("dicom_ct_gantry_tilt", {}, (512, 512, 4), (0.418, 0.418, 5)),
        ("dicom_missing_slice", {"resample": True}, (512, 512, 5), (0.512, 0.512, 0.78)),
        ("dicom_mixed_orientation", {"series": 202}, (288, 288, 2), (0.32, 0.32, 3.3)),
        ("dicom_mixed_orientation", {"series": 501}, (288, 288, 2), (0.556, 0.556, 4.4)),
        ("dicom_enhanced_multiframe/eCT_Supplemental.dcm", {}, (512, 512, 2), (0.389, 0.389, 10)),
        ("dicom_monochrome1", {}, (1760, 1760), (1, 1)),
        ("dicom_several_series_dicomdir/98892001/CT5N", {}, (16, 16, 5), (0.488, 0.488, 2.5)),
        ("dicom_several_series_dicomdir/DICOMDIR", {"series": 5}, (16, 16, 5), (0.488, 0.488, 2.5)),
        ("dicom_single_slice/693_J2KR.dcm", {}, (512, 512), (0.479, 0.479)),
        ("dicom_single_slice/JPEG-LL.dcm", {}, (256, 1024), (2.26, 2.26)),
        ("dicom_single_slice/US1_J2KI.dcm", {}, (640, 480), (1, 1)),
        ("nrrd_variants/test2d_ascii.nrrd", {}, (3, 9), (1.046, 2)),
        ("nrrd_variants/test_simple4d_raw.nrrd", {}, (1, 1, 1), (1.5, 1.5, 1)),
        ("nifti/anatomical.nii", {}, (33, 41, 25), (2, 2, 2)),
        ("nifti/example4d.nii.gz", {"volume": 1}, (128, 96, 24), (2, 2, 2.2)),
        ("nifti/example_nifti2.nii.gz", {"volume": 0}, (32, 20, 12), (2, 2, 2.2)),
        ("nifti/functional.nii", {"volume": 19}, (17, 21, 3), (4, 4, 8)),
        ("nifti/standard.nii.gz", {}, (4, 5, 7), (1, 3, 2)),
        ("../ircadb/image", {}, (512, 512, 40), (0.743, 0.743, 1.6)),
    ],
)
def test_geometry(formats, name, how, shape, spacing):
    grid = ps.read(formats / name, **how).grid
    assert (grid.shape, grid.spacing) == (shape, pytest.approx(spacing, abs=0.006))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dicom_missing_slice", "Slices . and . are .* A file may be missing"),
        ("dicom_mixed_orientation", "2 series"),
        ("dicom_mr_series_hitachi", "2 series"),
        ("dicom_several_series_dicomdir", "Choose one by its number"),
        ("nifti/functional.nii", "20 volumes"),
        ("nrrd_slicer_seg/SegmentationOverlapping.seg.nrrd", "overlap"),
        ("dicom_seg_dcmqi/partial_overlaps.dcm", "overlap"),
    ],
)
def test_refusals(formats, name, message):
    with pytest.raises(ps.InputError, match=message):
        ps.read(formats / name)


def test_the_directory_set_has_all_its_series(formats):
    entries = catalogue(formats / "dicom_several_series_dicomdir")
    assert (len({each.stack.uid for each in entries}), sum(len(each.files) for each in entries)) == (13, 31)


def test_tilt_is_kept(formats):
    assert ps.read(formats / "dicom_ct_gantry_tilt").grid.tilt_degrees == pytest.approx(14, abs=0.05)


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("dicom_enhanced_multiframe/emri*", 5),
        ("dicom_single_slice/MR_small*", 6),
        ("nrrd_variants/Ball*.n*", 3),
    ],
)
def test_encodings_agree(formats, pattern, count):
    arrays = [ps.read(path).array for path in formats.glob(pattern)]
    assert [np.array_equal(array, arrays[0]) for array in arrays] == [True] * count


def test_metaimage_reads_as_simpleitk_does(formats):
    sitk = pytest.importorskip("SimpleITK")
    for path in formats.glob("metaimage/*.mh?"):
        theirs, ours = sitk.ReadImage(path), ps.read(path)
        assert np.array_equal(ours.array.T, sitk.GetArrayFromImage(theirs))
        assert ours.grid.spacing == pytest.approx(theirs.GetSpacing())
    scan, fine = (ps.read(formats / f"metaimage/3DCT_lung_baseline_{name}.mha") for name in ("small", "mask"))
    coarse = ps.read(formats / "metaimage/3DCT_lung_baseline_mask.mha", reference=scan)
    volumes = [np.count_nonzero(each.array) * each.grid.voxel_ml for each in (coarse, fine)]
    assert volumes[0] == pytest.approx(volumes[1], rel=0.01)


def test_segs_of_dcmqi(formats):
    folder = formats / "dicom_seg_dcmqi"
    for seg, truth, voxels in [
        ("liver.dcm", "liver_seg.nrrd", 107_098),
        ("23x38x3/seg/label.seg", "23x38x3/nrrd/label.nrrd", 322),
        ("24x38x3/seg/label.seg", "24x38x3/nrrd/label.nrrd", 315),
    ]:
        wanted = ps.read(folder / truth)
        assert np.array_equal(ps.read(folder / seg, reference=wanted).array > 0, wanted.array > 0)
        assert np.count_nonzero(ps.read(folder / seg).array) == voxels
    scan = ps.read(folder / "ct-3slice")
    layers = [ps.read(path, reference=scan).array for path in folder.glob("partial_overlaps-*.nrrd")]
    pieces = [layer == value for layer in layers for value in np.unique(layer)[1:]]
    for number in range(1, 6):
        segment = ps.read(folder / "partial_overlaps.dcm", reference=scan, labels=[number]).array > 0
        assert any(np.array_equal(segment, piece) for piece in pieces)


def test_segs_of_highdicom(formats):
    def voxels(name, **how):
        return np.count_nonzero(
            ps.read(formats / f"dicom_seg_highdicom/seg_image_ct_{name}.dcm", **how).array
        )

    assert (
        voxels("binary")
        == voxels("binary", reference=ps.read(formats / "dicom_seg_highdicom/source_ct", resample=True))
        == 638
    )
    assert [voxels("binary_overlap", labels=[number]) for number in (1, 2)] == [64, 16]
    assert 0 < voxels("true_fractional") <= 661


@pytest.mark.parametrize("case", ["STS_008_MR_T1", "STS_025_CT", "STS_025_MR_T1"])
def test_structure_sets_of_ibsi(formats, case):
    folder = formats / "dicom_rtstruct_ibsi" / case
    scan = ps.read(folder)
    image, mask = (ps.read(next(folder.glob(f"reference_nifti/*{name}*"))) for name in ("image", "mask"))
    assert same(scan, image)
    assert same(
        ps.read(folder / "mask/RS.dcm", reference=scan).with_array(
            ps.read(folder / "mask/RS.dcm", reference=scan).array > 0
        ),
        mask,
    )


def test_slicer_segments(formats):
    folder = formats / "nrrd_slicer_seg"
    scan = ps.read(folder / "CTChest4.nrrd")
    plain = ps.read(folder / "Segmentation.seg.nrrd", reference=scan)
    layered = ps.read(folder / "SegmentationOverlapping.seg.nrrd", reference=scan, allow_overlap=True)
    assert (len(plain.names), len(layered.names), len(np.unique(layered.array))) == (7, 8, 9)
    assert "ribs" in plain.names.values()


@pytest.mark.parametrize("kind", [".seg.dcm", ".rtstruct.dcm"])
@pytest.mark.parametrize(
    "name",
    [
        *("dicom_ct_gantry_tilt", "dicom_mr_series_hitachi/001", "dicom_mr_series_jpegls", "../ircadb/image"),
        *(f"dicom_enhanced_multiframe/{name}" for name in ("philips", "hyperfine", "eCT_Supplemental.dcm")),
    ],
)
def test_masks_of_real_series_go_back_as_dicom(formats, tmp_path, name, kind):
    scan = ps.read(formats / name)
    mask = np.zeros(scan.grid.shape, np.uint8)
    mask[10:30, 20:25, 1], mask[5:8, 7:40, 0] = 3, 9
    ps.write(tmp_path / f"mask{kind}", scan.with_array(mask))
    assert np.array_equal(ps.read(tmp_path / f"mask{kind}", reference=scan), mask)
