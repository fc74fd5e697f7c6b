"""Real processes, killed for real, here and on a Dask cluster on loopback."""

import signal
import subprocess
import sys
import time

import pytest

import priorseg as ps

psutil = pytest.importorskip("psutil")


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def masks(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "out").glob("*.nii.gz")}


def started(listing):
    words = ["-m", "priorseg", "batch", listing, "-o", listing.parent / "out", "--jobs", "2"]
    process = psutil.Popen([sys.executable, *words], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    until(lambda: len(masks(listing.parent)) >= 4)
    return process


def test_a_killed_worker_costs_one_row(discs, table):
    process = started(discs(80))
    process.children()[0].kill()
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
    until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))
    finished = masks(tmp_path)
    assert len(finished) < 80
    assert [row["status"] for row in ps.batch(listing, tmp_path / "out")] == ["ok"] * 80
    assert finished.items() <= masks(tmp_path).items()
    assert not list(tmp_path.rglob("*.part"))


def test_a_cluster_gives_the_same_rows_and_outlives_a_worker(cohort):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        victims = [psutil.Process(next(iter(cluster.workers.values())).pid)]
        there = ps.batch(
            cohort / "scans",
            cohort / "there",
            model=cohort / "m.psm",
            scheduler=cluster.scheduler_address,
            progress=lambda _: victims and victims.pop().kill(),
        )
        assert client.nthreads()
    here = ps.batch(cohort / "scans", cohort / "here", model=cohort / "m.psm")
    assert [row | {"seconds": 0} for row in there] == [row | {"seconds": 0} for row in here]
