import json
import shutil

import numpy as np
import pytest

import priorseg as ps
from priorseg.cohort.ledger import Ledger
from priorseg.cohort.manifest import tasks_listed
from priorseg.cohort.tasks import tasks_in
from priorseg.io.options import Options
from tests.hospital import write_series
from tests.phantoms import ball, chest, noisy

BATCH = "batch", "scans", "-o", "out", "--model", "m.psm", "--jobs", 1


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "out").glob("*.nii.gz")}


def test_a_cohort_gives_what_segment_gives_and_a_bad_scan_costs_one_row(cohort, run, table, slices):
    (cohort / "scans" / "=1+1.nii").write_bytes(b"broken")
    result = run(*BATCH[:-1], 2, "--truth", "truth")
    assert (result.code, "=1+1 failed" in result.err) == (1, True)
    bad, *rows = table()
    assert (bad["case"], bad["status"], "NIfTI" in bad["reason"]) == ("'=1+1", "failed", True)
    assert [(row["case"], row["structure"]) for row in rows[:3]] == [
        ("p4", "lungs"),
        ("p4", "ring"),
        ("p5", "lungs"),
    ]
    scan, truth = chest(4)
    alone = ps.segment(ps.read("scans/p4.nii.gz"), model=slices)
    assert np.array_equal(ps.read("out/p4.nii.gz"), alone.mask)
    wanted = {
        "volume_ml": alone.structures[0].volume_ml,
        "confidence": alone.structures[0].confidence,
        "mean_intensity": scan[alone.mask.array == 200].mean(),
        "dice": ps.evaluate(alone.mask, truth)[200].dice,
    }
    assert {key: float(rows[0][key]) for key in wanted} == pytest.approx(wanted, rel=1e-4)


def test_a_rerun_does_only_what_is_missing_or_outdated(cohort, run, table):
    run(*BATCH)
    before = stamps(cohort)
    (cohort / "scans/p4.nii.gz").touch()
    ps.write("scans/p5.nii.gz", chest(9)[0])
    (cohort / "out/p6.nii.gz").unlink()
    assert run(*BATCH, "--truth", "truth").code == 0
    assert [stamps(cohort)[name] == before[name] for name in sorted(before)] == [True, False, False]
    assert all(row["dice"] for row in table())
    before = stamps(cohort)
    run(*BATCH, "--structure", "ring")
    assert not set(stamps(cohort).values()) & set(before.values())


def test_an_edited_mask_is_kept_and_measured_until_overwrite(cohort, run, table):
    run(*BATCH)
    ps.write("out/p4.nii.gz", edited := chest(7)[1])
    for _ in range(2):
        run(*BATCH, "--seed", 1)
        assert np.array_equal(ps.read("out/p4.nii.gz"), edited)
    assert (table()[0]["status"], float(table()[0]["volume_ml"])) == (
        "corrected",
        (edited == 200).sum() / 1000,
    )
    run(*BATCH, "--seed", 1, "--overwrite")
    assert not np.array_equal(ps.read("out/p4.nii.gz"), edited)


def test_a_kill_between_record_and_mask_is_not_taken_for_an_edit(cohort, run, table):
    run(*BATCH)
    ledger = Ledger(cohort / "out", ".nii.gz")
    record = ledger.read("p4")
    record.earlier, record.mask, record.seen = record.mask, "a mask that never landed", ""
    ledger.write("p4", record)
    before = stamps(cohort)
    run(*BATCH)
    assert (table()[0]["status"] != "corrected", stamps(cohort) != before) == (True, True)


def test_anonymous_leaves_no_name_in_the_table_or_the_page(cohort, run, table):
    (cohort / "scans/Jane Doe").mkdir()
    shutil.move("scans/p4.nii.gz", "scans/Jane Doe/Doe.nii.gz")
    (cohort / "scans/Jane Doe/Doe2.nii").touch()
    result = run(*BATCH, "--anonymous")
    assert [row["case"] for row in table()][:4] == ["case 1", "case 1", "case 2", "case 3"]
    text = (cohort / "out/results.csv").read_text() + (cohort / "out/report.html").read_text() + result.err
    assert "Jane Doe" not in text
    assert "Doe2" not in text
    assert "case 1: Jane Doe_Doe\n" in (cohort / "out/case_numbers.txt").read_text()


def test_tissue_on_chosen_dicom_series_goes_back_as_seg(tmp_path, run):
    values = noisy(100.0 + 100 * ball((20, 20, 8), (10, 10, 4), 5), 5).astype(np.int16)
    for patient in "ab":
        for kind in "T1", "T2":
            write_series(tmp_path / "pacs" / patient / kind[1], values, SeriesDescription=f"ax {kind}")
    result = run(
        "batch",
        "pacs",
        "-o",
        "pacs/out",
        "--tissue",
        "--classes",
        2,
        "--pattern",
        "t1",
        "--ending",
        ".seg.dcm",
        "--json",
    )
    assert [(row["case"], round(row["mean_intensity"], -2)) for row in json.loads(result.out)] == [
        (case, level) for case in ("a_1", "b_1") for level in (100, 200)
    ]
    assert ps.read("pacs/out/a_1.seg.dcm").grid == ps.read("pacs/a/1").grid


def test_no_two_cases_share_a_name(tmp_path):
    names = "a/b.nii", "a_b.nii", "A_B.png", "sub-1/anat/sub-1_T1w.nii", "sub-1/anat/sub-1_T2w.nii"
    names += "earlier/a.nii.gz", "earlier/.priorseg/a.webp"
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    cases = [task.case for task in tasks_in(tmp_path, [], None, 1, Options())]
    assert (len({case.casefold() for case in cases}), cases[-1]) == (5, "sub-1_T2w")
    (task,) = tasks_in(tmp_path, [], "sub-", 2, Options())
    assert (task.case, len(task.scan)) == ("sub-1", 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        'scan,box,notes\nin/Größe.nii,"1,2:30,40",x\n',
        "My study, 2026;;\r\n\r\n Image ;BOX;\r\n;;\r\nin\\Größe.nii;1,2:30,40;\r\n;;\r\n",
        "sep=\t\rBox\tScan\r1,2:30,40\tin/Größe.nii",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text, encoding):
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    (task,) = tasks_listed(tmp_path / "list.csv", Options())
    assert (task.case, task.scan[0].path, task.prompts.box) == (
        "in_Größe",
        tmp_path / "in/Größe.nii",
        ["1,2:30,40"],
    )


def test_whole_numbers_saved_as_decimals(tmp_path):
    (tmp_path / "list.csv").write_text("scan,series,volume\na,3.0,1.0\nb,3.10,")
    options = [task.options for task in tasks_listed(tmp_path / "list.csv", Options())]
    assert [(each.series, each.volume) for each in options] == [("3", 1), ("3.10", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,box\na.nii,1", "no column named scan"),
        ("scan,box\na.nii,1,2:3,4", "Row 2 has more cells"),
        ("scan,point\n,1 2", "Row 2 names no scan"),
        ("scan,point\na.nii,1 2\na.nii,1 2", "listed twice"),
        ("scan\na.nii", "Nothing says what to outline"),
    ],
)
def test_faulty_tables_name_their_cause(tmp_path, text, cause):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(ps.InputError, match=cause):
        ps.batch(tmp_path / "list.csv", tmp_path / "out")


@pytest.mark.parametrize("words", [("-o", "scans"), ("-o", "truth", "--truth", "truth", "--overwrite")])
def test_inputs_are_never_the_output(cohort, run, words):
    result = run("batch", "scans", "--model", "m.psm", *words)
    assert (result.code, "Choose another folder" in result.err) == (2, True)
