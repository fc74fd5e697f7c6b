"""Contours and segments from other programs, and on other reconstructions than their own."""

import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Polygon

import priorseg as ps
from priorseg.image.coding import Code, Coding
from priorseg.image.polygons import filled
from tests.hospital import write_contours, write_series

KINDS = [".seg.dcm", ".rtstruct.dcm"]
CORNER = np.array([-31.5, 12.25, 40])  # of every generated series


def series(folder, heights, **tags):
    tags = {"FrameOfReferenceUID": "1.9", "SliceThickness": heights[1] - heights[0]} | tags
    write_series(folder, np.zeros((20, 20, len(heights)), np.int16), (1, 1), heights, **tags)
    return ps.read(folder)


@pytest.fixture
def own(tmp_path):
    return series(tmp_path / "own", np.arange(0, 30, 3), SeriesInstanceUID="1.8")


def square(low, high, height=9, kind="CLOSED_PLANAR"):
    return kind, CORNER + np.array(
        [(low, low, height), (high, low, height), (high, high, height), (low, high, height)]
    )


def millilitres(mask):
    return np.count_nonzero(mask.array) * mask.grid.voxel_ml


@pytest.mark.parametrize(
    ("contours", "voxels"),
    [
        ([square(4, 11)], 64),
        ([square(4.01, 10.99)], 64),
        ([square(1.5, 9.5), square(5.5, 13.5)], 112),
        ([square(1.5, 9.5, kind="CLOSEDPLANAR_XOR"), square(5.5, 13.5, kind="CLOSEDPLANAR_XOR")], 96),
        ([square(1.5, 9.5)] * 2, 64),
        ([square(5, 10), square(2, 13)], 144 - 16),
        ([square(6.5, 8.5), square(1.5, 13.5), square(4.5, 10.5)], 144 - 36 + 4),
        ([("CLOSED_PLANAR", square(4, 11)[1][:2])], 8),
        ([("CLOSED_PLANAR", square(4, 11)[1][:1]), ("CLOSED_PLANAR", [])], 1),
        ([("OPEN_PLANAR", square(4, 11)[1][[0, 1, 2, 3, 0]])], 64),
    ],
)
def test_what_contours_enclose(tmp_path, own, contours, voxels):
    mask = ps.read(write_contours(tmp_path / "rs.dcm", {"GTV": contours}), reference=own).array
    assert (mask.sum(), mask[..., 3].sum()) == (voxels, voxels)


@pytest.mark.parametrize("seed", range(5))
def test_a_polygon_through_centres_holds_its_inside_and_its_edges(seed):
    corners = np.random.default_rng(seed).integers(-2, 14, (6, 2)).astype(float)
    centres = np.indices((12, 11)).reshape(2, -1).T
    wanted = Polygon(corners).contains_points(centres)
    for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        lengths = np.hypot(*(centres - start).T) + np.hypot(*(centres - end).T)
        wanted |= lengths < np.hypot(*(end - start)) + 1e-9
    assert np.array_equal(filled([corners], (12, 11)).ravel(), wanted)


@pytest.mark.parametrize("kind", [*KINDS, "foreign"])
@pytest.mark.parametrize("other", ["thin", "shifted", "thick", "converted", "coronal", "oblique"])
def test_a_block_keeps_its_volume_on_another_reconstruction(tmp_path, own, kind, other):
    if kind == "foreign":
        path = write_contours(tmp_path / "rs.dcm", {"GTV": [square(4.5, 14.5, z) for z in range(9, 21, 3)]})
    else:
        labels = np.zeros(own.grid.shape, np.uint8)
        labels[5:15, 5:15, 3:7] = 1
        ps.write(path := tmp_path / f"mask{kind}", own.with_array(labels))
    if other in ("coronal", "oblique"):
        angle, affine = np.radians(90 if other == "coronal" else 25), np.eye(4)
        affine[1:3, 1:3] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        affine[:3, 3] = own.grid.to_world((9.5, 9.5, 4.5)) - affine[:3, :3] @ (15.3, 15.3, 15.3)
        scan = ps.Image(np.zeros((31, 31, 31)), affine)
    else:
        heights = {"shifted": np.arange(0.75, 30, 1.5), "thick": np.arange(4.4, 30, 6)}.get(
            other, np.arange(30)
        )
        scan = series(tmp_path / "other", heights)
        scan = ps.Image(scan.array, scan.grid.affine) if other == "converted" else scan
    mask = ps.read(path, reference=scan)
    assert millilitres(mask) == pytest.approx(1.2, rel=0.04 if other == "oblique" else 1e-6)
    centre = mask.grid.to_world(np.argwhere(mask.array)).mean(axis=0)
    np.testing.assert_allclose(centre, own.grid.to_world((9.5, 9.5, 4.5)), atol=0.4)


@pytest.mark.parametrize("kind", KINDS)
def test_slices_that_were_left_out_stay_empty_on_a_converted_scan(tmp_path, own, kind):
    labels = np.zeros(own.grid.shape, np.uint8)
    labels[5:15, 5:15, 1:9:2] = 1
    ps.write(tmp_path / f"mask{kind}", own.with_array(labels))
    for slices in 10, 9:
        converted = ps.Image(labels[..., :slices], own.grid.affine)
        assert np.array_equal(ps.read(tmp_path / f"mask{kind}", reference=converted), converted)


def test_one_plane_of_unknown_thickness_is_refused_on_other_slices(tmp_path):
    path = write_contours(tmp_path / "rs.dcm", {"GTV": [square(4, 11)]})
    with pytest.raises(ps.InputError, match="too few to show how thick"):
        ps.read(path, reference=series(tmp_path / "thin", np.arange(20)))


@pytest.mark.parametrize("lost", [("POINT", CORNER + 9), square(2.2, 2.7), square(1, 3, kind="OPEN_PLANAR")])
def test_a_structure_with_no_voxels_is_named(tmp_path, own, lost):
    path = write_contours(tmp_path / "rs.dcm", {"GTV": [square(4, 11)], "marker": [lost], "unused": []})
    with pytest.warns(UserWarning, match="^marker is a point or an open line"):
        assert ps.read(path, reference=own).array.sum() == 64
    with pytest.raises(ps.InputError, match="marker is a point"):
        ps.read(path, reference=own, labels=["GTV", "marker"])


@pytest.mark.parametrize("kind", [*KINDS, ".nii"])
def test_a_structure_that_the_scan_cuts_off_is_named(tmp_path, own, kind):
    ps.write(tmp_path / f"mask{kind}", own.with_array(np.ones(own.grid.shape, np.uint8), {1: "body"}))
    with pytest.warns(UserWarning, match="Part of body lies outside the scan"):
        assert ps.read(tmp_path / f"mask{kind}", reference=series(tmp_path / "short", [0, 3, 6])).array.all()


def test_each_phase_of_a_cine_takes_its_own_contours(tmp_path):
    for phase in 0, 1:
        series_uid = {"SeriesInstanceUID": "1.8", "TemporalPositionIdentifier": phase}
        write_series(tmp_path / "cine", np.zeros((20, 20, 2), np.int16), prefix=f"T{phase}_", **series_uid)
    phases = [ps.read(tmp_path / "cine", volume=phase) for phase in (0, 1)]
    masks = [
        np.pad(np.ones((side, side, 2), np.uint8), [(10 - side // 2,) * 2] * 2 + [(0, 0)]) for side in (8, 4)
    ]
    for phase, name in enumerate("ab"):
        ps.write(tmp_path / f"{name}.rtstruct.dcm", phases[phase].with_array(masks[phase]))
    both, second = (pydicom.dcmread(tmp_path / f"{name}.rtstruct.dcm") for name in "ab")
    both.ROIContourSequence[0].ContourSequence.extend(second.ROIContourSequence[0].ContourSequence)
    both.save_as(tmp_path / "both.dcm")
    for scan, mask in zip(phases, masks, strict=True):
        assert np.array_equal(ps.read(tmp_path / "both.dcm", reference=scan), mask)


@pytest.mark.parametrize("kind", [*KINDS, "foreign"])
def test_labels_that_are_cut_anywhere_are_refused_or_whole(tmp_path, own, kind):
    path = write_contours(tmp_path / "rs.dcm", {"a": [square(1, 4)], "b": [square(6, 9, z) for z in (3, 6)]})
    whole = ps.read(path, reference=own)
    if kind != "foreign":
        ps.write(path := tmp_path / f"mask{kind}", whole)
    content, refused = path.read_bytes(), 0
    for size in (sizes := range(len(content), 0, -len(content) // 80)):
        path.write_bytes(content[:size])
        try:
            assert np.array_equal(ps.read(path, reference=own), whole)
        except ps.InputError:
            refused += 1
    assert 0.9 * len(sizes) < refused < len(sizes)


@pytest.mark.parametrize("kind", KINDS)
def test_a_conversion_keeps_what_a_structure_is_and_how_it_was_drawn(tmp_path, own, kind):
    organ, liver = Code("123037004", "SCT", "Anatomical Structure"), Code("10200004", "SCT", "Liver")
    coding = Coding(organ, liver, algorithm_type="MANUAL", algorithm="", family=None)
    ps.write(tmp_path / f"a{kind}", ps.Image(own.array + 1, grid=own.grid, codings={1: coding}))
    ps.write(tmp_path / "b.seg.dcm", ps.read(tmp_path / f"a{kind}", reference=own))
    (segment,) = pydicom.dcmread(tmp_path / "b.seg.dcm").SegmentSequence
    assert segment.SegmentedPropertyTypeCodeSequence[0].CodeValue == "10200004"
    assert (segment.SegmentAlgorithmType, "SegmentAlgorithmName" in segment) == ("MANUAL", False)


@pytest.mark.parametrize("kind", KINDS)
def test_malformed_patient_and_study_values_stop_nothing_and_are_never_quoted(tmp_path, kind, recwarn):
    stored = {
        "PatientSex": "U",
        "PatientBirthDate": "ANON",
        "StudyDate": "1997.04.24",
        "StudyTime": "14:04:38",
    }
    stored |= {"PatientName": "Größe", "StudyInstanceUID": "1.02.3", "SpecificCharacterSet": "ISO_IR 100"}
    with pydicom.config.disable_value_validation():
        write_series(tmp_path / "ct", np.ones((4, 4, 2), np.int16), LossyImageCompression="01", **stored)
    recwarn.clear()
    ps.write(tmp_path / f"mask{kind}", scan := ps.read(tmp_path / "ct"))
    assert np.array_equal(ps.read(tmp_path / f"mask{kind}", reference=scan), scan)
    assert [str(each.message) for each in recwarn] == []
    written = pydicom.dcmread(tmp_path / f"mask{kind}")
    assert [written[key].value for key in stored][:6] == ["", "", "19970424", "140438", "Größe", "1.02.3"]


def test_scoring_names_a_file_whose_contours_are_damaged(tmp_path, own):
    path = write_contours(tmp_path / "rs.dcm", {"GTV": [square(4, 11)]})
    path.write_bytes(path.read_bytes().replace(b"-27.5", b"-2?.5"))
    with pytest.raises(ps.InputError, match=r"Cannot read .*rs\.dcm: it is damaged"):
        ps.evaluate(own.with_array(own.array + 1), path)
