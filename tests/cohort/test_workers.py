"""Real processes, killed for real."""

import shutil
import signal

import numpy as np
import psutil
import pytest

import priorseg as ps
from tests.cohort.processes import batch, masks, until
from tests.hospital import write_series


def started(listing):
    process = batch(listing, "--jobs", 2)
    until(lambda: len(masks(listing.parent)) >= 4)
    return process


def are_gone(workers):
    return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers)


def test_a_killed_worker_costs_one_row(discs, table):
    process = started(discs(80))
    interrupted, killed = process.children()
    interrupted.send_signal(signal.SIGINT)  # as Windows sends Ctrl-C to all; only the parent may heed it
    killed.kill()
    assert process.wait(120) == 1
    (failed,) = [row for row in table() if row["status"] == "failed"]
    assert ("worker died" in failed["reason"], len(table())) == (True, 80)


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_parent_loses_nothing_and_leaves_no_worker(discs, table, tmp_path, blow):
    process = started(listing := discs(80))
    workers = process.children()
    workers[0].kill()
    process.send_signal(blow)
    assert process.wait(60) != 0
    until(lambda: are_gone(workers))
    finished = masks(tmp_path)
    assert len(finished) < 80
    assert [row["status"] for row in ps.batch(listing, tmp_path / "out")] == ["ok"] * 80
    assert finished.items() <= masks(tmp_path).items()
    assert not list(tmp_path.rglob("*.part"))


def test_a_terminated_batch_of_zips_has_its_table_and_no_dicom_in_the_temporary_folder(tmp_path, table):
    write_series(tmp_path / "series", np.random.default_rng(0).integers(0, 900, (24, 24, 20), np.int16))
    for name in "tmp", "scans":
        (tmp_path / name).mkdir()
    for number in range(40):
        shutil.make_archive(tmp_path / f"scans/{number}", "zip", tmp_path / "series")
    process = batch(tmp_path / "scans", "--tissue", "--jobs", 1, TMPDIR=str(tmp_path / "tmp"))
    until(lambda: len(masks(tmp_path)) > 2)
    process.terminate()
    assert process.wait(60) == 128 + signal.SIGTERM
    assert {row["status"] for row in table()} == {"review", "waiting"}
    assert list((tmp_path / "tmp").iterdir()) == []
