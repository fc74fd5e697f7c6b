import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import priorseg as ps
from priorseg.cohort.ledger import Ledger
from priorseg.cohort.manifest import tasks_listed
from priorseg.cohort.tasks import tasks_in
from priorseg.datasets.catalogue import case_name
from priorseg.io.options import Options
from tests.cohort.processes import DETACHED, OBEYING_MODES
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
    (cohort / "scans/x.mhd").write_text(DETACHED.format("Richard_Roe.raw"))
    (cohort / "truth/p5.nii.gz").write_text("Richard_Roe")
    ps.write("out/p6.nii.gz", ps.Image(chest(6)[1], names={200: "Richard_Roe's lungs"}))
    result = run(*BATCH, "--anonymous", "--truth", "truth")
    assert [row["case"] for row in table()][:4] == ["case 1", "case 1", "case 2", "case 3"]
    text = (cohort / "out/results.csv").read_text() + (cohort / "out/report.html").read_text() + result.err
    assert [name for name in ("Jane Doe", "Doe2", "Richard", "p5.nii", str(cohort)) if name in text] == []
    assert table()[-1]["reason"].endswith(" See .priorseg/errors.txt.")
    assert "Richard_Roe.raw" in (cohort / "out/.priorseg/errors.txt").read_text()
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
        ("scan,point,excludes\na.nii,1 2,3 4", "excludes, which looks like exclude"),
        ("scan,ponit\na.nii,1 2", "looks like point"),
        ("scan,box,Box 2\na.nii,1 2:3 4,5 6:7 8", "looks like box"),
        ("scan,box,boxes\na.nii,1 2:3 4,5 6:7 8", "looks like box"),
        ('scan,point,notes\na.nii,1 2,"wide\nb.nii,1 2,\nc.nii,"1,2",', "Row 2 opens a quote"),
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


def test_other_columns_are_named_and_a_note_may_span_lines(tmp_path, caplog):
    (tmp_path / "list.csv").write_text('scan,point,scanner,volume_ml,notes,\na,1 2,GE,3,"x\ny",\nb,1 2')
    assert [task.case for task in tasks_listed(tmp_path / "list.csv", Options())] == ["a", "b"]
    assert caplog.messages == ["These columns of the table are not used: scanner, volume_ml, notes"]


def test_a_bad_row_costs_only_itself(discs, tmp_path):
    listing = discs(1)
    os.mkfifo(tmp_path / "pipe.mhd")
    bad = ",1 2:3 4", "a.nii,1,2:3,4", "pipe.mhd,1 2:3 4", f"{'long' * 99}.nii,1 2:3 4", "a\0.nii,1 2:3 4"
    listing.write_text("\n".join([listing.read_text(), *bad]))
    good, *rows = ps.batch(listing, tmp_path / "out")
    assert (good["status"], {row["status"] for row in rows}) == ("ok", {"failed"})
    causes = "Row 3 names no scan", "Row 4 has more cells", "a pipe", "too long", "Row 7 has a character"
    assert [cause in row["reason"] for cause, row in zip(causes, rows, strict=True)] == [True] * 5


def test_no_case_vanishes_from_a_folder(tmp_path, run, table):
    for name in "p1/t1.nii", "p2/t1.nii":
        ps.write(tmp_path / "scans" / name, noisy(ball((40, 40), 20, 9)))
    for name in "p3", "p4":
        (tmp_path / "scans" / name).mkdir()
    (tmp_path / "scans/p3/t1.nii.gz").symlink_to("not fetched")
    (tmp_path / "scans/p4/t1.mgz").write_bytes(bytes(200))
    (tmp_path / "scans/p1/.priorseg").mkdir()
    (tmp_path / "scans/p2").chmod(0)
    words = [*OBEYING_MODES, sys.executable, "-m", "priorseg", "batch", "scans", "-o", "out", "--tissue"]
    code = subprocess.run([*words, "--classes", "2", "--pattern", "t1"], capture_output=True).returncode
    (tmp_path / "scans/p2").chmod(0o700)
    reasons = {row["case"][:2]: row["reason"] for row in table()}
    causes = {"p1": "whole field", "p2": "ermission", "p3": "no such file", "p4": "Convert it"}
    assert (code, [case for case, cause in causes.items() if cause not in reasons[case]]) == (1, [])
    assert table()[0]["status"] == "review"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sead": 1}, "takes no sead"),
        ({"box": ((1, 1), (9, 9))}, "takes no box"),
        ({"seed": lambda: 1}, "Expected numbers"),
        ({"pattern": "0"}, "this is a table"),
        ({"tissue": True}, "without prompts"),
    ],
)
def test_a_keyword_that_cannot_work_is_refused_at_once(discs, tmp_path, settings, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.batch(discs(1), tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_names_that_windows_keeps_for_devices_are_avoided():
    assert list(map(case_name, ["aux", "CON.1", "control"])) == ["aux_", "CON_.1", "control"]


@pytest.mark.parametrize("name", ["results.csv", "report.html", "case_numbers.txt"])
def test_a_file_from_elsewhere_is_never_replaced(discs, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("my own reading")
    with pytest.raises(ps.InputError, match="not written by this command"):
        ps.batch(discs(1), tmp_path / "out", overwrite=True, anonymous=True)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["my own reading"]


def test_overwrite_replaces_an_annotated_table_and_no_foreign_mask(discs, tmp_path):
    listing, out = discs(1), tmp_path / "out"
    ps.write(out / "in_0.nii.gz", ball((40, 40), 20, 3))
    ps.batch(listing, out)
    (out / "results.csv").write_text(annotated := (out / "results.csv").read_text() + "checked")
    with pytest.raises(ps.InputError, match="has been edited"):
        ps.batch(listing, out)
    assert (out / "results.csv").read_text() == annotated
    (row,) = ps.batch(listing, out, overwrite=True)
    assert (row["status"], row["volume_ml"]) == ("corrected", pytest.approx(0.029))
    assert "checked" not in (out / "results.csv").read_text()


def test_scans_with_no_spacing_are_measured_in_pixels(run, table):
    disc = ball((40, 40), 20, 9)
    ps.write("a.png", noisy(50 + 100.0 * disc, 4).astype(np.uint8))
    ps.write("truth.png", ball((40, 40), 20, 10))
    Path("list.csv").write_text("scan,box,truth\na.png,5 5:35 35,truth.png")
    assert run("batch", "list.csv", "-o", "out").err.count("pixels") == 1
    (row,) = table()
    assert {row[key] for key in ("volume_ml", "truth_volume_ml", "hd95_mm", "assd_mm")} == {""}
    assert (int(row["voxels"]), int(row["truth_voxels"])) == (ps.read("out/a.nii.gz").array.sum(), 317)
    assert 0.9 < float(row["hd95_px"]) < 1.5
    page = re.sub('base64,[^"]+', "", Path("out/report.html").read_text())
    assert (re.findall(r"\b(?:ml|mm)\b", page), page.count("sizes are in pixels")) == ([], 1)


def test_what_reading_leaves_out_is_said_in_the_row_and_by_the_command(run):
    ps.write("scans/a.nii", ps.Image(noisy(ball((40, 40), 20, 9)), np.eye(4)))
    ps.write("out/a.nii.gz", ps.Image(np.ones((60, 40), np.uint8), np.eye(4), names={1: "liver"}))
    (row,) = ps.batch("scans", "out", tissue=True)
    said = "Part of liver lies outside the scan, and is left out."
    assert (row["status"], row["reason"].endswith(said)) == ("corrected", True)
    assert run("convert", "out/a.nii.gz", "b.nii", "--reference", "scans/a.nii").err == f"{said}\n"
