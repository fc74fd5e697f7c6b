"""How each kind of DICOM image states its pixel size, where its frames lie, and which volume they are of."""

import struct

import numpy as np
import pydicom
import pytest
from pydicom import DataElement, uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate, generate_frames
from pydicom.tag import Tag

import priorseg as ps
from priorseg.datasets.catalogue import catalogue
from tests.hospital import item, write_image, write_series

AXIAL = [1, 0, 0, 0, 1, 0]
KINDS = [".seg.dcm", ".rtstruct.dcm"]


def flat(values):
    """A picture of 5 rows and 6 columns for each value."""
    return np.uint16(values)[..., None, None] * np.ones((5, 6), np.uint16)


def region(cm, kind=1):
    units = {"PhysicalUnitsXDirection": 3 if kind == 1 else 4, "PhysicalUnitsYDirection": 3}
    return item(RegionSpatialFormat=kind, PhysicalDeltaX=cm, PhysicalDeltaY=2 * cm, **units)


def write_pass(folder, value, heights, **tags):
    array = np.full((6, 5, len(heights)), value, np.int16)
    return write_series(
        folder, array, heights=heights, prefix=f"P{value}_", SeriesInstanceUID="1.2.3", **tags
    )


def assert_masks_go_back(folder, scan):
    labels = np.random.default_rng(0).integers(0, 3, scan.grid.shape, np.uint8)
    for kind in KINDS[: 1 + scan.grid.placed]:
        ps.write(folder / f"mask{kind}", scan.with_array(labels))
        assert np.array_equal(ps.read(folder / f"mask{kind}", reference=scan), labels)


@pytest.mark.parametrize(
    ("tags", "spacing", "calibrated"),
    [
        ({"PixelSpacing": [0.2, 0.1], "ImagerPixelSpacing": [1, 1]}, (0.1, 0.2), True),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.4, 0.3]}, (0.3, 0.4), True),
        ({"ImagePlanePixelSpacing": [0.4, 0.3]}, (0.3, 0.4), True),
        ({"NominalScannedPixelSpacing": [0.4, 0.3]}, (0.3, 0.4), True),
        ({"SequenceOfUltrasoundRegions": [region(0.5, kind=3), region(0.02)]}, (0.2, 0.4), True),
        ({"SequenceOfUltrasoundRegions": [region(0.03), region(0.02)]}, (1, 1), False),
        ({"PixelAspectRatio": [3, 2]}, (1, 1.5), False),
        ({}, (1, 1), False),
    ],
)
def test_pixel_sizes(tmp_path, tags, spacing, calibrated):
    grid = ps.read(write_image(tmp_path / "a.dcm", flat(1), **tags)).grid
    assert (grid.spacing, grid.calibrated) == (pytest.approx(spacing), calibrated)


def test_the_frames_of_a_cine_loop_are_moments(tmp_path):
    path = write_image(
        tmp_path / "a.dcm", flat(range(4)), FrameIncrementPointer=Tag("FrameTime"), FrameTime=30
    )
    with pytest.raises(ps.InputError, match="4 volumes"):
        ps.read(path)
    scan = ps.read(path, volume=2)
    assert np.array_equal(scan, flat(2).T)
    assert_masks_go_back(tmp_path, scan)


@pytest.mark.parametrize("gap", [4, -4])
def test_gated_spect_has_a_place_and_a_volume_a_gate(tmp_path, gap):
    gates, slices = np.repeat([1, 2], 3), np.array([1, 2, 3, 3, 1, 2])
    path = write_image(
        tmp_path / "a.dcm",
        flat(10 * gates + slices),
        uid.NuclearMedicineImageStorage,
        PixelSpacing=[2, 2],
        SpacingBetweenSlices=gap,
        TimeSlotVector=gates.tolist(),
        SliceVector=slices.tolist(),
        DetectorInformationSequence=[item(ImagePositionPatient=[5, 6, 7], ImageOrientationPatient=AXIAL)],
    )
    scan = ps.read(path, volume=1)
    places = scan.grid.nearest_voxel([(5, 6, 7 + gap * step) for step in range(3)], "lps")
    assert scan.array[tuple(places.T)].tolist() == [21, 22, 23]
    assert_masks_go_back(tmp_path, scan)


def test_the_views_of_a_planar_nuclear_scan_are_not_slices(tmp_path):
    views = {"FrameIncrementPointer": Tag("DetectorVector"), "DetectorVector": [1, 2], "Modality": "NM"}
    assert np.array_equal(
        ps.read(write_image(tmp_path / "a.dcm", flat([7, 8]), **views), volume=1), flat(8).T
    )


def csa(name, *values):
    texts = (struct.pack("<4i8s", 8, 8, 77, 8, str(value).encode()) for value in values)
    return struct.pack("<64si4s3i", name, len(values), b"FD", 4, len(values), 77) + b"".join(texts)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_mosaic_is_a_volume_around_the_same_centre(tmp_path, direction):
    tiles = np.kron(np.uint16([[1, 2], [3, 0]]), flat(1))
    tags = {"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"], "PixelSpacing": [1, 2], "SpacingBetweenSlices": 3}
    tags |= {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": AXIAL}
    dataset = pydicom.dcmread(path := write_image(tmp_path / "a.dcm", tiles, uid.MRImageStorage, **tags))
    with pytest.raises(ps.InputError, match="mosaic that no longer says"):
        ps.read(path)
    dataset.add_new(
        0x00291010, "OB", csa(b"NumberOfImagesInMosaic", 3) + csa(b"SliceNormalVector", 0, 0, direction)
    )
    dataset.save_as(path)
    scan = ps.read(path)
    assert np.array_equal(scan, flat([1, 2, 3][::direction]).T)
    np.testing.assert_allclose(scan.grid.to_world((0, 0, 1)), (-6, -2.5, 3 * direction))
    assert_masks_go_back(tmp_path, scan)


@pytest.mark.parametrize("private", [False, True])
def test_slices_pair_up_by_b_value_in_whatever_order_they_came(tmp_path, private):
    for instance, (height, b) in enumerate([(0, 0), (0, 800), (1, 800), (1, 0), (2, 0), (2, 800)]):
        tags = {
            "ImagePositionPatient": [0, 0, height],
            "ImageOrientationPatient": AXIAL,
            "Manufacturer": "Siemens",
        }
        dataset = pydicom.dcmread(
            path := write_image(tmp_path / f"{instance}", flat(b), InstanceNumber=instance, **tags)
        )
        dataset.add(DataElement(0x0019100C, "IS", b) if private else DataElement("DiffusionBValue", "FD", b))
        dataset.save_as(path)
    assert [ps.read(tmp_path, volume=n).array[0, 0].tolist() for n in (0, 1)] == [[0] * 3, [800] * 3]


def test_an_enhanced_series_is_ordered_by_its_dimensions_across_files(tmp_path):
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)],
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1])],
    )
    for height, phases in enumerate([(2, 1), (1, 2), (2, 1)]):
        groups = [
            item(
                PlanePositionSequence=[item(ImagePositionPatient=[0, 0, height])],
                FrameContentSequence=[item(DimensionIndexValues=[height + 1, phase])],
            )
            for phase in phases
        ]
        tags = {"PerFrameFunctionalGroupsSequence": groups, "SharedFunctionalGroupsSequence": [shared]}
        write_image(tmp_path / "mr" / f"{height}", flat(phases), uid.EnhancedMRImageStorage, **tags)
    scan = ps.read(tmp_path / "mr", volume=1)
    assert scan.array[0, 0].tolist() == [2, 2, 2]
    assert_masks_go_back(tmp_path, scan)
    frames = pydicom.dcmread(tmp_path / "mask.seg.dcm").PerFrameFunctionalGroupsSequence[:3]
    assert [
        each.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber for each in frames
    ] == [1, 2, 1]


@pytest.mark.parametrize(
    ("heights", "keyword"),
    [
        ([4, 7, 10], "AcquisitionNumber"),
        ([1.5, 4.5, 7.5, 10.5], "AcquisitionNumber"),
        ([3, 6, 9], "AcquisitionNumber"),
        ([60, 63, 66], "AcquisitionNumber"),
        ([4, 7, 10], "ConvolutionKernel"),
        ([4, 7, 10], "InstanceNumber"),
    ],
)
def test_two_passes_of_one_series_are_never_blended(tmp_path, heights, keyword):
    for value, own in (1, [0, 3, 6, 9, 12]), (2, heights):
        for number, path in enumerate(write_pass(tmp_path, value, own)):
            dataset = pydicom.dcmread(path)
            dataset.update({keyword: str(10 * value + number * (keyword == "InstanceNumber"))})
            dataset.save_as(path)
    with pytest.raises(ps.InputError, match="2 series"):
        ps.read(tmp_path, resample=True)
    assert [ps.read(tmp_path, series=key).array[0, 0].tolist() for key in ("3.1", "3.2")] == [
        [1] * 5,
        [2] * len(heights),
    ]
    assert sorted(len(each.files) for each in catalogue(tmp_path)) == [len(heights), 5]


@pytest.mark.parametrize(
    ("modality", "passes"), [("CT", [[0, 1, 2], [3, 4, 5]]), ("MR", [[0, 2, 4], [1, 3, 5]])]
)
def test_acquisitions_that_make_up_one_volume_stay_one(tmp_path, modality, passes):
    for number, heights in enumerate(passes):
        write_pass(tmp_path, number, heights, AcquisitionNumber=number, Modality=modality)
    assert ps.read(tmp_path).grid.shape == (6, 5, 6)


def test_a_word_in_place_of_an_acquisition_number_stops_nothing(tmp_path):
    for path in write_pass(tmp_path, 1, [0, 1, 2], AcquisitionNumber=987654):
        path.write_bytes(path.read_bytes().replace(b"IS\6\000987654", b"IS\6\0HIDDEN"))
        assert b"HIDDEN" in path.read_bytes()
    assert (ps.read(tmp_path).grid.shape, len(catalogue(tmp_path))) == ((6, 5, 3), 1)


def test_slices_that_lack_the_same_phases_are_refused(tmp_path):
    for phase, heights in enumerate([[0, 1, 2, 3], [0, 1], [2, 3]]):
        write_pass(tmp_path, phase, heights, TemporalPositionIdentifier=phase)
    with pytest.raises(ps.InputError, match="Slices 2 and 3 were taken at different times"):
        ps.read(tmp_path, volume=1)


def test_monochrome1_is_inverted_within_the_range_of_its_table(tmp_path):
    table = item(LUTDescriptor=[3, 0, 16], ModalityLUTType="US")
    table.add_new("LUTData", "US", [0, 300, 65535])
    tags = {"PhotometricInterpretation": "MONOCHROME1", "ModalityLUTSequence": [table]}
    path = write_image(tmp_path / "a.dcm", np.uint8([[0, 1, 2]] * 2), **tags)
    assert ps.read(path).array[:, 0].tolist() == [65535, 65235, 0]


@pytest.mark.parametrize("left", [b"", bytes(100), bytes(5000), bytes(128) + b"DICM\2\0"])
def test_a_blank_end_slice_is_an_error_and_a_blank_note_is_not(tmp_path, left):
    last = write_pass(tmp_path, 1, [0, 1, 2])[-1]
    (tmp_path / "done.txt").touch()
    assert ps.read(tmp_path).grid.shape == (6, 5, 3)
    last.write_bytes(left)
    with pytest.raises(ps.InputError, match=f"damaged.*{last.name}"):
        ps.read(tmp_path)


@pytest.mark.parametrize(
    "name", ["MR_small_jp2klossless.dcm", "MR_small_jpeg_ls_lossless.dcm", "SC_rgb_jpeg_dcmtk.dcm"]
)
def test_a_cut_stream_in_a_whole_file_is_an_error(tmp_path, name):
    dataset = pydicom.dcmread(get_testdata_file(name))
    (stream,) = generate_frames(dataset.PixelData, number_of_frames=1)
    dataset.PixelData = encapsulate([stream[: len(stream) * 3 // 4]])
    dataset.save_as(tmp_path / name)
    with pytest.raises(ps.InputError, match="compressed pixels end early"):
        ps.read(tmp_path / name)
