"""The command against ``dask scheduler`` and ``dask worker``, each a process of its own on loopback."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import priorseg as ps
from tests.cohort.processes import batch, masks, until

pytest.importorskip("distributed")
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def cluster(tmp_path):
    processes, file = [], tmp_path / "scheduler.json"

    def start(*words, **environment):
        words = sys.executable, "-m", "dask", *words, *LOOPBACK
        processes.append(subprocess.Popen(words, cwd=tmp_path, env=os.environ | environment))
        return processes[-1]

    def worker(**environment):
        words = "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path
        return start("worker", address, *words, **environment)

    try:
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        yield SimpleNamespace(address=address, scheduler=scheduler, worker=worker)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_rows_and_outlives_a_worker(cohort, cluster, table):
    doomed = cluster.worker()
    for number in range(20):
        (cohort / f"scans/q{number}.nii.gz").symlink_to("p4.nii.gz")
    process = batch(cohort / "scans", "--model", cohort / "m.psm", "--scheduler", cluster.address)
    until(lambda: masks(cohort))
    doomed.kill()
    assert len(masks(cohort)) < 23
    cluster.worker()
    assert process.wait(120) == 0
    there = table()
    (cohort / "out").rename(cohort / "there")
    ps.batch(cohort / "scans", cohort / "out", model=cohort / "m.psm")
    assert [row | {"seconds": 0} for row in there] == [row | {"seconds": 0} for row in table()]


def test_a_lost_scheduler_is_an_error_and_finished_cases_are_kept(discs, cluster, table, tmp_path):
    cluster.worker()
    process = batch(listing := discs(80), "--scheduler", cluster.address)
    until(lambda: len(masks(tmp_path)) > 10)
    cluster.scheduler.kill()
    assert process.wait(120) == 2
    log, finished = (tmp_path / "log").read_text(), masks(tmp_path)
    assert ("was lost" in log, "Traceback" in log) == (True, False)
    assert {row["status"] for row in table()} == {"ok", "waiting"}
    assert [row["status"] for row in ps.batch(listing, tmp_path / "out")] == ["ok"] * 80
    assert finished.items() <= masks(tmp_path).items()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("priorseg-9.9.dist-info/METADATA", "Name: priorseg\nVersion: 9.9\n", "A worker has priorseg 9.9"),
        ("priorseg/__init__.py", "", "A worker has an older priorseg, or none"),
    ],
)
def test_a_worker_with_another_version_does_no_case(discs, cluster, tmp_path, name, text, cause):
    (path := tmp_path / "site" / name).parent.mkdir(parents=True)
    path.write_text(text)
    cluster.worker(PYTHONPATH=str(tmp_path / "site"))
    assert batch(discs(2), "--scheduler", cluster.address).wait(120) == 2
    assert (cause in (tmp_path / "log").read_text(), masks(tmp_path)) == (True, {})
