"""Which scan, settings and version a mask belongs to."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import priorseg as ps
from priorseg.cohort import case, recipe
from priorseg.cohort.ledger import Ledger
from priorseg.cohort.manifest import tasks_listed
from priorseg.io.options import Options
from tests.cohort.processes import DETACHED, masks
from tests.phantoms import ball, chest, noisy


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def disc(radius):
    return noisy(ball((40, 40), 20, radius))


def outlined(*scans, **options):
    """Each case's status and its size in voxels."""
    Path("list.csv").write_text("\n".join(["scan,box", *(f"{name},3 3:37 37" for name in scans)]))
    rows = ps.batch("list.csv", "out", jobs=1, **options)
    return {row["case"]: (row["status"], round(1000 * (row["volume_ml"] or 0))) for row in rows}


def correct(name, voxels):
    ps.write(f"out/{name}.nii.gz", np.arange(1600).reshape(40, 40) < voxels)


def test_a_result_follows_detached_voxels_and_the_version(tmp_path, monkeypatch):
    Path("a.mhd").write_text(DETACHED.format("a.raw"))
    for radius in 8, 14:
        Path("a.raw").write_bytes(disc(radius).tobytes())
        assert outlined("a.mhd")["a"][1] == pytest.approx(np.pi * radius**2, rel=0.06)
    before = masks(tmp_path)
    outlined("a.mhd")
    assert masks(tmp_path) == before
    monkeypatch.setattr(recipe, "build", lambda: "another")
    outlined("a.mhd")
    assert masks(tmp_path) != before


def test_a_result_follows_every_voxel_of_a_setting():
    ps.write("scans/a.nii", disc(9))
    inside = np.ones((40, 40), bool)
    for left_out in 0, 100:
        inside[15:25, 15:25] = not left_out
        rows = ps.batch("scans", "out", tissue=True, classes=2, mask=inside)
        assert sum(row["volume_ml"] for row in rows) == pytest.approx((1600 - left_out) / 1000)


def test_a_scan_that_changes_while_it_is_segmented_gives_no_result(tmp_path, monkeypatch):
    def segment_and_replace(*arguments, segment=ps.segment, **options):
        ps.write("a.nii", disc(14))
        return segment(*arguments, **options)

    ps.write("a.nii", disc(8))
    Path("list.csv").write_text("scan,point\na.nii,20 20")
    (task,), ledger = tasks_listed(Path("list.csv"), Options()), Ledger(tmp_path / "out", ".nii.gz")
    work = recipe.Recipe(ledger, None, False, {}, None, False)
    assert "does not see the output folder" in case.run_case(task, work)[0]["reason"]
    monkeypatch.setattr(case.api, "segment", segment_and_replace)
    with ledger.held():
        assert "changed while this case ran" in case.run_case(task, work)[0]["reason"]
    assert masks(tmp_path) == {}


def test_two_runs_cannot_share_a_folder():
    def second(_):
        with pytest.raises(ps.InputError, match="Another batch is writing"):
            ps.batch("list.csv", "out")
        tried.append(True)

    tried = []
    ps.write("a.nii", disc(8))
    assert (outlined("a.nii", progress=second), tried) == (outlined("a.nii"), [True])


def test_a_correction_goes_wherever_its_scan_goes():
    for name, radius in ("a", 8), ("b", 10), ("c", 12):
        ps.write(f"{name}.nii", disc(radius))
    plain = outlined("a.nii", "b.nii", "c.nii")["c"]
    correct("a", 11)
    correct("b", 22)
    for old, new in ("a", "x"), ("b", "a"), ("c", "b"), ("x", "c"):
        Path(f"{old}.nii").rename(f"{new}.nii")
    assert outlined("a.nii", "b.nii", "c.nii") == {"a": ("corrected", 22), "b": plain, "c": ("corrected", 11)}

    ps.write("a.nrrd", disc(12))  # now both get a suffix
    assert list(outlined("a.nii", "a.nrrd").values()) == [("corrected", 22), plain]
    ps.write("c.nrrd", ps.read("c.nii"))  # other bytes, the same scan
    assert outlined("c.nrrd") == {"c": ("corrected", 11)}


def test_a_correction_is_never_given_to_another_scan_of_its_name():
    ps.write("a.nii", disc(8))
    outlined("a.nii")
    correct("a", 11)
    shutil.copy("a.nii", "kept.nii")
    ps.write("a.nii", disc(14))
    assert outlined("a.nii") == {"a": ("failed", 0)}
    assert "corrected on another scan" in Path("out/results.csv").read_text()
    rows = outlined("a.nii", "kept.nii")
    assert (rows["a"][0], rows["kept"]) == ("ok", ("corrected", 11))


@pytest.fixture
def first_format():
    """A folder as the first release left it, from chest(4) to chest(6) and tests/learned/version2.psm.

    Of the masks in ``out``, p4 was corrected to 11 voxels before the last run, and p5 to 22 after it.
    ``listed`` came from list.csv, and its one mask was corrected to 33 voxels. Never remake the file.
    """
    with zipfile.ZipFile(Path(__file__).with_name("first_format.zip")) as archive:
        archive.extractall()

    def rerun(**options):
        rows = ps.batch("scans", "out", model=Path(__file__).parents[1] / "learned/version2.psm", **options)
        return {row["case"]: (row["status"], round(1000 * row["volume_ml"])) for row in rows}

    return rerun


def test_a_folder_of_the_first_format_keeps_its_corrections(first_format):
    Path("scans/p5.nii.gz").rename("scans/p7.nii.gz")
    assert first_format() == {
        "p4": ("corrected", 11),
        "p6": ("ok", pytest.approx((chest(6)[1] == 210).sum(), rel=0.05)),
        "p7": ("corrected", 22),
    }
    assert [(row["status"], row["volume_ml"]) for row in ps.batch("list.csv", "listed")] == [
        ("corrected", pytest.approx(0.033))
    ]


def test_an_old_correction_that_cannot_be_traced_to_its_scan_is_for_review(first_format):
    rows = first_format(seed=1)
    assert (rows["p4"], rows["p5"]) == (("corrected", 11), ("review", 22))
    assert first_format()["p5"] == first_format(seed=1)["p5"] == ("corrected", 22)
