import shutil
import tracemalloc
import zipfile

import numpy as np
import pydicom
import pytest
from pydicom import uid

import priorseg as ps
from priorseg.datasets.catalogue import catalogue
from tests.hospital import write_series

VOLUME = np.random.default_rng(0).integers(0, 4000, (13, 11, 6)).astype(np.int16)


def edit(path, **tags):
    dataset = pydicom.dcmread(path)
    dataset.update(tags)
    dataset.save_as(path)


def test_a_nested_series_with_stray_files_is_ordered_by_position(tmp_path):
    write_series(tmp_path / "Größe 肝" / "study" / "3", VOLUME)
    for name in "notes.txt", ".DS_Store", "._IM0", "VERSION":
        (tmp_path / "Größe 肝" / "study" / name).write_text("nothing")
    zipped = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "Größe 肝")
    for image in ps.read(tmp_path / "Größe 肝"), ps.read(zipped):
        assert np.array_equal(image, VOLUME)
        assert (image.modality, image.grid.orientation) == ("CT", "LPS")
        np.testing.assert_allclose(image.grid.to_world((1, 1, 1)), (30.8, -13.05, 42))


def test_a_duplicate_is_named(tmp_path):
    shutil.copy(write_series(tmp_path, VOLUME)[2], tmp_path / "copy")
    with pytest.raises(ps.InputError, match=r"Slice 3 is there 2 times.*copy"):
        ps.read(tmp_path)


def test_a_series_that_was_copied_twice_is_not_two_volumes(tmp_path):
    write_series(tmp_path / "a", VOLUME)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    with pytest.raises(ps.InputError, match="duplicate"):
        ps.read(tmp_path)
    assert [each.name for each in catalogue(tmp_path)] == ["a", "b"]


def test_a_series_that_is_spread_over_folders_is_one(tmp_path):
    (tmp_path / "case" / "more").mkdir(parents=True)
    for path in write_series(tmp_path / "case" / "first", VOLUME)[3:]:
        shutil.move(path, tmp_path / "case" / "more")
    (entry,) = catalogue(tmp_path)
    assert (entry.name, len(entry.files)) == ("case", 6)


@pytest.mark.parametrize(
    ("heights", "message"),
    [
        (
            [0, 2, 4, 8, 10, 12],
            "Slices 3 and 4 are 4.0 mm apart and the others 2.0 mm. A file may be missing",
        ),
        ([0, 2, 4, 6, 9, 12], "unevenly spaced, from 2.0 to 3.0 mm"),
    ],
)
def test_gaps_are_refused_or_resampled(tmp_path, heights, message):
    write_series(tmp_path, np.tile(np.int16(heights) * 10, (13, 11, 1)), heights=heights)
    with pytest.raises(ps.InputError, match=message):
        ps.read(tmp_path)
    image = ps.read(tmp_path, resample=True)
    assert image.grid.spacing[2] == pytest.approx(2)
    np.testing.assert_allclose(image.array[0, 0], np.arange(0, 121, 20), atol=0.01)


def test_rounded_positions_are_even(tmp_path):
    write_series(tmp_path, VOLUME, heights=np.round(0.625 * np.arange(6), 1))
    assert ps.read(tmp_path).grid.spacing[2] == pytest.approx(0.62)


def test_two_series_are_listed_and_chosen(tmp_path, run):
    write_series(tmp_path / "in", VOLUME, SeriesDescription="Venous")
    write_series(tmp_path / "in", VOLUME + 1, prefix="X", SeriesNumber=12, SeriesDescription="Arterial")
    refusal = run("info", "in")
    assert refusal.code == 2
    assert all(text in refusal.err for text in ("--series", "3  CT 13x11x6  Venous", "12  CT"))
    for wanted in 12, "12", "arter", "Art*":
        assert np.array_equal(ps.read(tmp_path / "in", series=wanted), VOLUME + 1)
    with pytest.raises(ps.InputError, match="no series 2"):
        ps.read(tmp_path / "in", series=2)


def test_two_echoes_under_one_uid_are_two_series(tmp_path):
    for echo in 2, 1:
        write_series(tmp_path, VOLUME + echo, prefix=f"E{3 - echo}", SeriesInstanceUID="1.2.3", EchoTime=echo)
    with pytest.raises(ps.InputError, match=r"(?s)3\.1.*echo 1.*3\.2.*echo 2"):
        ps.read(tmp_path)
    assert np.array_equal(ps.read(tmp_path, series="3.2"), VOLUME + 2)


def test_a_series_in_time_asks_for_a_volume(tmp_path):
    for time in 1, 0:
        write_series(
            tmp_path, VOLUME + time, prefix=f"T{1 - time}", SeriesInstanceUID="1.2.3", AcquisitionNumber=time
        )
    with pytest.raises(ps.InputError, match="2 volumes"):
        ps.read(tmp_path)
    assert np.array_equal(ps.read(tmp_path, volume=1), VOLUME + 1)


@pytest.mark.parametrize("slopes", [[1] * 6, [1, 0.37, 25.5, 2, 1, 100]])
@pytest.mark.parametrize("stored", [VOLUME, VOLUME.astype(np.uint16), VOLUME.astype(np.uint16) * 16])
def test_each_slice_is_rescaled_without_loss(tmp_path, slopes, stored):
    write_series(tmp_path, stored, slopes=slopes)
    np.testing.assert_allclose(ps.read(tmp_path).array, stored * np.array(slopes, float) - 1024, 1e-6, 1e-3)


def test_monochrome1_is_inverted(tmp_path):
    for path in write_series(tmp_path, VOLUME.astype(np.uint16)):
        edit(path, PhotometricInterpretation="MONOCHROME1")
    assert np.array_equal(ps.read(tmp_path), 65535 - VOLUME.astype(int))


def test_a_file_with_no_preamble_is_read(tmp_path):
    for path in write_series(tmp_path, VOLUME):
        dataset = pydicom.dcmread(path)
        dataset.preamble, dataset.file_meta = None, pydicom.FileMetaDataset()
        dataset.save_as(path, implicit_vr=True, little_endian=True, force_encoding=True)
    assert np.array_equal(ps.read(tmp_path), VOLUME)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("share", [0.15, 0.3, 0.5, 0.7, 0.95])
def test_a_cut_last_slice_is_an_error(tmp_path, share, compressed):
    path = write_series(tmp_path, VOLUME)[-1]
    if compressed:
        dataset = pydicom.dcmread(path)
        dataset.compress(uid.RLELossless)
        dataset.save_as(path)
        assert np.array_equal(ps.read(tmp_path), VOLUME)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ps.InputError, match=f"damaged.*{path.name}"):
        ps.read(tmp_path)


def test_huge_claims_are_refused_in_little_memory(tmp_path):
    for path in write_series(tmp_path / "series", VOLUME):
        edit(path, Rows=30000, Columns=30000)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("IM0", b"")
        archive.infolist()[0].file_size = 2**33
    tracemalloc.start()
    for name, message in ("series", "30000x30000x6"), ("bomb.zip", "unpacks to 8,589,934,592"):
        with pytest.raises(ps.InputError, match=message):
            ps.read(tmp_path / name)
    assert tracemalloc.get_traced_memory()[1] < 2e7
    tracemalloc.stop()


def test_a_deflated_file_is_read_up_to_the_limit(tmp_path, monkeypatch):
    dataset = pydicom.dcmread(path := write_series(tmp_path, VOLUME)[0])
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(path)
    assert np.array_equal(ps.read(tmp_path), VOLUME)
    monkeypatch.setattr("priorseg.io.limits._MAX_ARCHIVE_BYTES", 200)
    with pytest.raises(ps.InputError, match="unpacks to more"):
        ps.read(path)


def tilted_balls(folder, tilt, radii=(12,)):
    """A series of a ball in noise, and the masks of balls around the same centre."""
    shape = (60, 70, 24)
    write_series(folder, np.zeros(shape, np.int16), tilt=tilt)
    grid = ps.read(folder).grid
    mm = np.linalg.norm(
        grid.to_world(np.moveaxis(np.indices(shape), 0, -1)) - grid.to_world((30, 35, 12)), axis=-1
    )
    noise = np.random.default_rng(0).normal(0, 10, shape)
    write_series(folder, (100 * (mm < radii[0]) + noise).astype(np.int16), tilt=tilt)
    scan = ps.read(folder)
    return scan, *(scan.with_array(mm < radius) for radius in radii)


def test_a_ball_in_a_tilted_stack_has_its_true_volume_and_distances(tmp_path):
    scan, ball, wider = tilted_balls(tmp_path / "tilted", 15, (12, 16))
    assert scan.grid.tilt_degrees == pytest.approx(15)
    for result in ps.segment(scan, points=[(30, 35, 12)]), ps.tissue(scan, classes=2):
        assert result.structures[-1].volume_ml == pytest.approx(4 / 3 * np.pi * 1.2**3, rel=0.03)
    _, *upright = tilted_balls(tmp_path / "upright", 0, (12, 16))
    assert ps.evaluate(ball, wider)[1].hd95_mm == pytest.approx(ps.evaluate(*upright)[1].hd95_mm, abs=0.25)
