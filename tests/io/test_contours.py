"""DICOM-SEG and RTSTRUCT."""

import json
import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Polygon

import priorseg as ps
from priorseg.image.polygons import filled, traced
from tests.hospital import write_series
from tests.phantoms import ball

KINDS = [".seg.dcm", ".rtstruct.dcm"]
NAMES = {5: "Größe 肝", 200: "=a\\b\n" + "long " * 20}
ANONYMISED = dict.fromkeys(
    ("PatientName", "PatientID", "StudyID", "StudyDate", "FrameOfReferenceUID", "SliceThickness")
)


def series(folder, shape=(13, 11, 6), **how):
    write_series(folder, np.zeros(shape, np.int16), **how)
    return ps.read(folder, resample=True)


def letter_l():
    mask = np.zeros((13, 11, 6), np.uint8)
    mask[2:4, 1:9, [1, 4]] = mask[2:9, 7:9, [1, 4]] = 5
    return mask


def ring(folder):
    scan = series(folder, (64, 48, 4), spacing=(1 / 3, 1 / 3))
    radius = np.hypot(*(np.indices((64, 48)) - np.array([40.2, 17.6])[:, None, None]))
    return scan.with_array(((radius > 5) & (radius < 12))[..., None] * np.uint8([0, 1, 1, 0]), {1: "ring"})


def needs(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("how", [{}, {"tilt": 15}, ANONYMISED])
def test_any_mask_survives_with_values_and_names(tmp_path, kind, how):
    scan = series(tmp_path / "ct", **how)
    labels = np.random.default_rng(0).choice(np.uint8([0, 5, 200]), scan.grid.shape)
    ps.write(tmp_path / f"mask{kind}", scan.with_array(labels, NAMES))
    back = ps.read(tmp_path / f"mask{kind}", reference=scan)
    assert np.array_equal(back, labels)
    assert back.names == NAMES


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.3, 0.5, 0.7, 0.9])
def test_a_cut_file_is_an_error(tmp_path, kind, share):
    scan, path = series(tmp_path / "ct"), tmp_path / f"mask{kind}"
    ps.write(path, scan.with_array(letter_l()))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ps.InputError, match="damaged"):
        ps.read(path, reference=scan)


@pytest.mark.parametrize("kind", KINDS)
def test_empty_masks_single_slices_and_resampled_series(tmp_path, kind):
    gappy = series(tmp_path / "gap", heights=[0, 2, 4, 8, 10, 12])
    one = series(tmp_path / "one", (13, 11, 1))
    column = np.zeros(gappy.grid.shape, np.uint8)
    column[3:6, 4:8, 1:6] = 1
    for scan, labels in (gappy, column), (gappy, 0 * column), (one, column[..., 2]):
        ps.write(tmp_path / f"mask{kind}", scan.with_array(labels))
        assert np.array_equal(ps.read(tmp_path / f"mask{kind}", reference=scan), labels)


def test_an_l_from_an_anonymised_series_reads_alike_in_another_library(tmp_path):
    scan = series(tmp_path / "ct", **ANONYMISED)
    ps.write(tmp_path / "l.seg.dcm", scan.with_array(letter_l()))
    instances = [header.dataset.SOPInstanceUID for header in scan.grid.header.headers]
    theirs = highdicom.seg.segread(tmp_path / "l.seg.dcm").get_pixels_by_source_instance(instances)
    assert np.array_equal(theirs[..., 0].T, letter_l() > 0)
    alone = ps.read(tmp_path / "l.seg.dcm")
    assert alone.grid == scan.grid
    assert np.array_equal(alone, letter_l())


def test_a_ring_keeps_its_hole_in_short_decimals(tmp_path):
    mask = ring(tmp_path / "ct")
    ps.write(tmp_path / "ring.rtstruct.dcm", mask)
    assert np.array_equal(ps.read(tmp_path / "ring.rtstruct.dcm", reference=mask), mask)
    contour = pydicom.dcmread(tmp_path / "ring.rtstruct.dcm").ROIContourSequence[0].ContourSequence[0]
    assert max(len(value.original_string) for value in contour.ContourData) <= 16


@pytest.mark.parametrize("kind", KINDS)
def test_dciodvfy_finds_no_error(tmp_path, kind):
    ps.write(tmp_path / f"mask{kind}", series(tmp_path / "ct").with_array(letter_l(), {5: "Größe"}))
    report = subprocess.run(
        [needs("dciodvfy"), tmp_path / f"mask{kind}"], capture_output=True, text=True
    ).stderr
    assert ("Segmentation" if kind == ".seg.dcm" else "RTStructureSet") in report
    assert [line for line in report.splitlines() if line.startswith("Error")] == []


def test_plastimatch_puts_our_contours_in_the_same_place(tmp_path):
    mask = ring(tmp_path / "ct")
    ps.write(tmp_path / "ring.rtstruct.dcm", mask)
    ps.write(tmp_path / "grid.mha", mask)
    words = ["convert", "--input", "ring.rtstruct.dcm", "--fixed", "grid.mha", "--output-prefix", "out"]
    subprocess.run([needs("plastimatch"), *words], cwd=tmp_path, check=True, capture_output=True)
    assert ps.evaluate(ps.read(tmp_path / "out" / "ring.mha"), mask)[1].dice > 0.995


def test_dcmqi_puts_our_seg_in_the_same_place(tmp_path):
    dcmqi = pytest.importorskip("dcmqi")
    scan = series(tmp_path / "ct")
    ps.write(tmp_path / "l.seg.dcm", scan.with_array(letter_l()))
    program = next(type(tmp_path)(dcmqi.__file__).parent.rglob("segimage2itkimage*"))
    words = ["--inputDICOM", "l.seg.dcm", "--outputDirectory", "."]
    subprocess.run([program, *words], cwd=tmp_path, check=True, capture_output=True)
    assert np.array_equal(ps.read(tmp_path / "1.nrrd", reference=scan), letter_l() > 0)


@pytest.mark.parametrize("kind", KINDS)
def test_labels_of_another_scan_are_refused(tmp_path, kind):
    ps.write(tmp_path / f"mask{kind}", series(tmp_path / "ct").with_array(letter_l()))
    with pytest.raises(ps.InputError, match="another scan"):
        ps.read(tmp_path / f"mask{kind}", reference=series(tmp_path / "other"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_mask_of_a_zipped_series_is_written_without_a_warning(tmp_path, kind, recwarn):
    write_series(
        tmp_path / "ct", np.zeros((13, 11, 6), np.int16), PatientName="Doe", ICCProfile=bytes(20_000)
    )
    scan = ps.read(shutil.make_archive(tmp_path / "ct", "zip", tmp_path / "ct"))
    ps.write(tmp_path / f"mask{kind}", scan.with_array(letter_l()))
    assert np.array_equal(ps.read(tmp_path / f"mask{kind}", reference=scan), letter_l())
    assert not any("Doe" in str(each.message) for each in recwarn)


def test_dicom_output_needs_a_dicom_scan(tmp_path):
    with pytest.raises(ps.InputError, match="series as its reference"):
        ps.write(tmp_path / "mask.seg.dcm", letter_l())


@pytest.mark.parametrize("seed", range(5))
def test_polygons_fill_as_matplotlib_does_and_trace_exactly(seed):
    random = np.random.default_rng(seed)
    corners, mask = random.uniform(-3, 22, (9, 2)), random.random((19, 17)) < 0.7
    centres = np.indices(mask.shape).reshape(2, -1).T
    assert np.array_equal(filled([corners], mask.shape).ravel(), Polygon(corners).contains_points(centres))
    assert np.array_equal(filled(list(traced(mask)), mask.shape), mask)


def overlapping(folder):
    """An RTSTRUCT whose tumour lies within its liver."""
    scan = series(folder / "ct")
    liver = np.zeros(scan.grid.shape, np.uint8)
    liver[1:11, :10] = 1
    for name, mask in {
        "a": scan.with_array(liver, {1: "Liver"}),
        "b": scan.with_array(letter_l(), {5: "GTV"}),
    }.items():
        ps.write(folder / f"{name}.rtstruct.dcm", mask)
    both, other = (pydicom.dcmread(folder / f"{name}.rtstruct.dcm") for name in "ab")
    for keyword in "StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence":
        both[keyword].value.extend(other[keyword].value)
    both.save_as(folder / "RS")
    return scan, liver


def test_overlaps_are_never_merged_unasked(tmp_path, run):
    scan, liver = overlapping(tmp_path)
    with pytest.raises(ps.InputError, match="Liver and GTV share 52 voxels"):
        ps.read(tmp_path / "RS", reference=scan)
    assert np.array_equal(ps.read(tmp_path / "RS", reference=scan, labels=["leber,LIVER=liver"]), liver)
    assert np.array_equal(
        ps.read(tmp_path / "RS", reference=scan, allow_overlap=True), np.maximum(liver, letter_l())
    )
    with pytest.raises(ps.InputError, match=r"no Milz\. Choose from: GTV, Liver"):
        ps.read(tmp_path / "RS", reference=scan, labels=["Milz"])
    ps.write("found.nii", scan.with_array(liver * 9, {9: "liver"}))
    scores = json.loads(run("evaluate", "found.nii", "RS", "--json").out)
    assert {each["name"]: each["dice"] for each in scores.values()} == {"Liver": 1, "GTV": 0}


def test_what_was_not_contoured_is_not_scored_in_python_either(tmp_path):
    scan, liver = overlapping(tmp_path)
    found = scan.with_array(liver + 2 * (liver == 0), {1: "liver", 2: "spleen"})
    assert list(ps.evaluate(found, ps.read(tmp_path / "a.rtstruct.dcm", reference=scan))) == [1]


def test_training_and_scoring_straight_from_an_export(tmp_path, run):
    """Numbers and spellings differ between patients, and only one has its spleen contoured."""
    shape, random = (40, 36, 14), np.random.default_rng(0)
    liver, spleen = (
        ball(shape, centre, radius, (1, 1, 2)) for centre, radius in (((12, 17, 7), 8), ((30, 17, 7), 5))
    )
    contours = [
        (3 * liver + 1 * spleen, {3: "Liver", 1: "Spleen"}, ".rtstruct.dcm"),
        (1 * liver, {1: "LIVER_CT"}, ".seg.dcm"),
        (7 * liver, {7: "liver"}, ".rtstruct.dcm"),
        (2 * liver, {2: "liver"}, ".rtstruct.dcm"),
    ]
    for number, (labels, names, kind) in enumerate(contours):
        values = (100 * liver + 160 * spleen + random.normal(0, 10, shape)).astype(np.int16)
        write_series(tmp_path / "export" / f"p{number}" / "ct", values, (1, 1), tilt=10 * number)
        ps.write(f"export/drawn/{9 - number}{kind}", ps.read(f"export/p{number}").with_array(labels, names))
    chosen = ["--label", "Liver,liver_ct=liver", "--label", "spleen"]
    trained = json.loads(run("train", "export", "export", "-o", "m.psm", *chosen, "--json").out)
    assert [(each["name"], each["cases"]) for each in trained["structures"]] == [("liver", 4), ("spleen", 1)]
    for number in range(4):
        assert (
            run("segment", f"export/p{number}", "--model", "m.psm", "-o", f"out/{number}.seg.dcm").code == 0
        )
    assert ps.evaluate(ps.read("out/1.seg.dcm").array == 2, spleen)[1].dice > 0.9
    scored = run("evaluate", "out", "export", *chosen, "--json")
    assert [each["dice"] > 0.9 for each in json.loads(scored.out)["cases"]] == [True] * 5
    assert "spleen in p1_ct" in scored.err
