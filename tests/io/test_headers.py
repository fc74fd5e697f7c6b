"""Units, and the ways in which programs spell a header."""

import gzip
import json
import tracemalloc

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
import tifffile

import priorseg as ps
from priorseg.datasets.catalogue import catalogue
from priorseg.image.orient import turned_like
from priorseg.io.files import files_of
from tests.hospital import write_series

VOXELS = np.arange(24, dtype="<i2").reshape(4, 3, 2).T
AFFINE = np.array([[2.0, 0, 0, 10], [0, 3, 0, 20], [0, 0, 4, 30], [0, 0, 0, 1]])
TO_LPS = np.array([-1, -1, 1])
IN_SPACE = {"space directions": "(2,0,0) (0,3,0) (0,0,4)", "space origin": "(10,20,30)"}


@pytest.fixture
def sitk():
    return pytest.importorskip("SimpleITK")


def nifti(path, **fields):
    image = nib.Nifti1Image(VOXELS, None)
    image.set_qform(AFFINE, 1)
    content = image.to_bytes()
    header = nib.Nifti1Header(content[:348])
    for field, value in fields.items():
        header[field] = value
    path.write_bytes(header.binaryblock + content[348:])
    return path


def with_text_header(folder, ending, fields):
    if ending == ".nrrd":
        fields = {
            "type": "short",
            "dimension": 3,
            "sizes": "2 3 4",
            "endian": "little",
            "encoding": "raw",
        } | fields
        lines = ["NRRD0004", *(f"{key}: {value}" for key, value in fields.items()), ""]
    else:
        fields = {"NDims": 3, "DimSize": "2 3 4", "ElementType": "MET_SHORT"} | fields
        lines = [*(f"{key} = {value}" for key, value in fields.items()), "ElementDataFile = LOCAL"]
    (path := folder / f"scan{ending}").write_bytes("\r\n".join([*lines, ""]).encode() + VOXELS.T.tobytes())
    return path


def assert_reads_as_in_itk(path, sitk):
    theirs, ours = sitk.ReadImage(path), ps.read(path)
    assert np.array_equal(ours.array.T, sitk.GetArrayFromImage(theirs))
    for index in (0, 0, 0), (1, 2, 3):
        place = theirs.TransformIndexToPhysicalPoint(index)
        np.testing.assert_allclose(ours.grid.to_world(index) * TO_LPS, place, atol=1e-3)


@pytest.mark.parametrize(
    "fields",
    [
        {"qform_code": 0},
        {"sform_code": 1},
        {"sform_code": 9},
        {"xyzt_units": 255},
        {"xyzt_units": 3},
        {"scl_slope": 2, "scl_inter": np.nan},
        {"dim": [4, 2, 3, 4, 0, 0, 0, 0]},
        {"pixdim": [-1, 2, 3, 0, 1, 1, 1, 1]},
        {"quatern_b": 0.8, "quatern_c": 0.61},
    ],
    ids=str,
)
def test_odd_nifti_headers_mean_what_they_do_to_itk(tmp_path, sitk, fields):
    assert_reads_as_in_itk(path := nifti(tmp_path / "scan.nii", **fields), sitk)
    ps.write(tmp_path / "mask.nii", scan := ps.read(path))
    assert ps.read(tmp_path / "mask.nii").grid == scan.grid


@pytest.mark.parametrize(
    ("ending", "fields"),
    [
        (".nrrd", {"type": "Signed Short", "endian": "BIG", "encoding": "RAW", "Spacings": "-2 3 4"}),
        (".nrrd", {"spacings": "2 3 4", "axis mins": "5 6 7", "centers": "cell node cell"}),
        (".nrrd", {"space": "RightAnteriorSuperior"} | IN_SPACE),
        (".nrrd", {"space": "left anterior superior", "kinds": "Domain DOMAIN space"} | IN_SPACE),
        (
            ".nrrd",
            {"space": "LPS", "spacedirections": "( 2, 0, 0 )  (0,3,0)(0,0,4)", "spaceorigin": "(1, 2, 3)"},
        ),
        (".mha", {"ElementByteOrderMSB": "1", "ElementSpacing": "-2 3 4 5"}),
        (".mha", {"BinaryDataByteOrderMSB": "F", "ElementByteOrderMSB": "True", "ElementSize": "2 3 4"}),
        (".mha", {"Origin": "1 2 3", "Offset": "5 5 5"}),
        (".mha", {"ImagePosition": "1 2 3", "Rotation": "0 1 0 -1 0 0 0 0 1", "HeaderSize": -1}),
    ],
)
def test_text_headers_mean_what_they_do_to_itk(tmp_path, sitk, ending, fields):
    assert_reads_as_in_itk(with_text_header(tmp_path, ending, fields), sitk)


@pytest.mark.parametrize(
    ("ending", "fields", "spacing"),
    [
        (".nrrd", {"space": "LPS", "space units": '"microns" "µm" "um"'} | IN_SPACE, (0.002, 0.003, 0.004)),
        (".nrrd", {"spacings": "2 3 4", "units": '"cm" "" "metres"'}, (20, 3, 4000)),
        (".nrrd", {"axis mins": "0 0 0", "axis maxs": "4 9 16"}, (2, 3, 4)),
        (".nrrd", {"space": "LPS", "space units": '"ppm" "ppm" "ppm"'} | IN_SPACE, None),
        (".nrrd", {"spacings": "2 3 nan"}, None),
        (".nrrd", {}, None),
        (".mha", {"ElementSpacing": "2 3 4", "DistanceUnits": "cm"}, (20, 30, 40)),
        (".mha", {}, None),
    ],
)
def test_units_of_text_headers(tmp_path, ending, fields, spacing):
    grid = ps.read(with_text_header(tmp_path, ending, fields)).grid
    assert (grid.spacing if grid.calibrated else None) == pytest.approx(spacing)


@pytest.mark.parametrize(
    ("how", "spacing"),
    [
        ({"imagej": True, "resolution": (2, 4), "metadata": {"unit": "\\u00B5m"}}, (5e-4, 2.5e-4)),
        ({"imagej": True, "resolution": (2, 4), "metadata": {"unit": "Inches", "yunit": "cm"}}, (12.7, 2.5)),
        ({"imagej": True, "resolution": (2, 4), "metadata": {"unit": "pixel"}}, None),
        (
            {"ome": True, "metadata": {"PhysicalSizeX": 2, "PhysicalSizeXUnit": "mm", "PhysicalSizeY": 3}},
            (2, 3e-3),
        ),
        ({"ome": True}, None),
        ({"resolution": (20, 40), "resolutionunit": "centimeter"}, (0.5, 0.25)),
        ({"resolution": (72 / 2.54, 72 / 2.54), "resolutionunit": "centimeter"}, None),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"resolution": (50.8, 25.4), "resolutionunit": "inch", "software": "InsightToolkit"}, (0.5, 1)),
    ],
)
def test_units_of_tiff(tmp_path, how, spacing):
    tifffile.imwrite(tmp_path / "scan.tif", np.zeros((5, 6), np.uint8), **how)
    grid = ps.read(tmp_path / "scan.tif").grid
    assert (grid.spacing if grid.calibrated else None) == pytest.approx(spacing)


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".seg.nrrd", ".mha", ".tif", ".png"])
def test_a_picture_has_no_spacing_in_any_format_until_it_is_given_one(tmp_path, ending):
    PIL.Image.fromarray(np.eye(5, 6, dtype=np.uint8)).save(tmp_path / "picture.png")
    picture = ps.read(tmp_path / "picture.png")
    ps.write(tmp_path / f"mask{ending}", picture)
    assert not (turned_like(picture).grid.calibrated or ps.read(tmp_path / f"mask{ending}").grid.calibrated)
    assert ps.read(tmp_path / "picture.png", spacing=1).grid.calibrated
    assert ps.Image(picture.array).grid.calibrated


@pytest.mark.parametrize("kind", [nib.Nifti1Pair, nib.Nifti2Pair, nib.AnalyzeImage])
@pytest.mark.parametrize("packed", ["", ".gz"])
def test_a_pair_is_one_scan_by_either_name(tmp_path, kind, packed):
    pair = [tmp_path / f"scan.{half}{packed}" for half in ("hdr", "img")]
    nib.save(kind(VOXELS + 2, AFFINE), pair[1])
    for path in pair:
        image = ps.read(path)
        assert np.array_equal(image, VOXELS + 2)
        assert (image.grid.spacing, image.grid.placed) == ((2, 3, 4), kind is not nib.AnalyzeImage)
        assert sorted(files_of(path)) == pair
    assert [each.name for each in catalogue(tmp_path)] == ["scan"]


def test_the_files_of_a_detached_header_and_of_a_series(tmp_path):
    (tmp_path / "a.raw").write_bytes(bytes(4))
    (tmp_path / "a.mhd").write_text("DimSize = 2 2\nElementType = MET_UCHAR\nElementDataFile = a.raw\n")
    (tmp_path / "a.nhdr").write_text("NRRD0004\ntype: uchar\nsizes: 2 2\nencoding: raw\nDataFile: a.raw\n")
    (tmp_path / "broken.mhd").write_text("DimSize")
    for name, others in ("a.mhd", ["a.raw"]), ("a.nhdr", ["a.raw"]), ("broken.mhd", []), ("absent", []):
        assert [each.name for each in files_of(tmp_path / name)] == [name, *others]
    slices = write_series(tmp_path / "series", VOXELS)
    assert files_of(tmp_path / "series") == sorted(slices)


def test_gzip_is_known_by_the_content(tmp_path):
    plain = nifti(tmp_path / "plain.nii.gz")
    (tmp_path / "packed.nii").write_bytes(gzip.compress(plain.read_bytes()))
    assert np.array_equal(ps.read(plain), VOXELS)
    assert np.array_equal(ps.read(tmp_path / "packed.nii"), VOXELS)


def test_a_cut_nifti_is_refused_before_memory_is_taken(tmp_path):
    path = nifti(tmp_path / "cut.nii", dim=[3, 512, 512, 4000, 1, 1, 1, 1])
    tracemalloc.start()
    with pytest.raises(ps.InputError, match="cut short"):
        ps.read(path)
    assert tracemalloc.get_traced_memory()[1] < 2e7
    tracemalloc.stop()


def test_an_axis_too_long_for_nifti1_is_written_as_nifti2(tmp_path):
    ps.write(tmp_path / "wide.nii", np.ones((40_000, 3), np.uint8))
    assert nib.load(tmp_path / "wide.nii").shape == ps.read(tmp_path / "wide.nii").grid.shape == (40_000, 3)


def test_labels_that_a_writer_scaled_are_whole_again(tmp_path):
    labels = np.float32([0, 1, 2, 7])[VOXELS % 4]
    nib.save(nib.Nifti1Image(labels, AFFINE, dtype=np.uint8), tmp_path / "mask.nii")
    assert np.array_equal(ps.read(tmp_path / "mask.nii", reference=ps.Image(labels, AFFINE)), labels)


def test_where_the_forms_disagree_masks_and_markups_lie_on_the_scan_in_itk_too(tmp_path, sitk):
    rows = dict(zip(("srow_x", "srow_y", "srow_z"), AFFINE + 8 * np.eye(4, k=3), strict=False))
    scan = ps.read(path := nifti(tmp_path / "scan.nii", sform_code=2, **rows))
    np.testing.assert_allclose(scan.grid.affine, nib.load(path).affine)
    place, mask = sitk.ReadImage(path).TransformIndexToPhysicalPoint((1, 2, 3)), scan.with_array(VOXELS % 3)
    for name in "mask.nii", "mask.nrrd", "mask.seg.nrrd", "mask.mha":
        ps.write(tmp_path / name, mask)
        assert sitk.ReadImage(tmp_path / name).TransformIndexToPhysicalPoint((1, 2, 3)) == pytest.approx(
            place
        )
        assert np.array_equal(ps.read(tmp_path / name, reference=scan), mask)
        assert ps.evaluate(ps.read(tmp_path / name), mask)[1].dice == 1
    for unit, per_mm in ("mm", 1), (["um", "UCUM", "micrometer"], 1000):
        point = {"position": np.multiply(place, per_mm).tolist()}
        markup = {"type": "Fiducial", "coordinateUnits": unit, "controlPoints": [point]}
        (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": [markup]}))
        assert ps.read_markups(tmp_path / "a.mrk.json", path).points == [[1, 2, 3]]


@pytest.mark.parametrize("affine", [np.eye(4), AFFINE[[2, 0, 1, 3]]])
def test_itk_reads_a_slice_as_nrrd_and_it_stays_a_slice_here(tmp_path, sitk, affine):
    ps.write(tmp_path / "slice.nrrd", image := ps.Image(VOXELS[..., 0], affine))
    theirs, back = sitk.ReadImage(tmp_path / "slice.nrrd"), ps.read(tmp_path / "slice.nrrd")
    place = theirs.TransformIndexToPhysicalPoint((1, 2, 0)[: theirs.GetDimension()])
    np.testing.assert_allclose(place, (image.grid.to_world((1, 2)) * TO_LPS)[: len(place)])
    assert (back.grid, back.grid.voxel_ml) == (image.grid, pytest.approx(image.grid.voxel_ml))
