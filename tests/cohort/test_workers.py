"""Real processes, killed for real."""

import signal
from pathlib import Path

import psutil
import pytest

import priorseg as ps
from tests.cohort.processes import batch, masks, until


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


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_what_a_worker_has_unpacked_goes_with_it(discs, tmp_path, blow):
    (scratch := tmp_path / "tmp").mkdir()
    process = batch(discs(80), "--jobs", 1, TMPDIR=str(scratch))
    until(lambda: masks(tmp_path))
    (worker,) = process.children()
    (Path(worker.environ()["TMPDIR"]) / "IM1").write_text("Doe^Jane")
    process.send_signal(blow)
    assert process.wait(60) != 0
    until(lambda: are_gone([worker]))
    assert list(scratch.iterdir()) == []
