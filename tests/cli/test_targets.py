"""No command loses a file."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import priorseg as ps
from tests.cohort.processes import DETACHED, OBEYING_MODES
from tests.hospital import write_series
from tests.phantoms import ball, noisy

DISC = ball((40, 40), 20, 9)
SEGMENT = "segment images/a.nii --point 20,20"


@pytest.fixture(autouse=True)
def files(run):
    ps.write("images/a.nii", noisy(DISC))
    ps.write("labels/a.nii", DISC)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (f"{SEGMENT} -o m.nii", "m.nii"),
        (f"{SEGMENT} -o m.nii --preview look.png", "look.png"),
        (f"{SEGMENT} -o m.nii --probability p.nii", "p.nii"),
        ("tissue images/a.nii -o m.nii --classes 2 --probabilities p.nii", "p_2.nii"),
        ("convert images/a.nii b.nrrd", "b.nrrd"),
        ("train images labels -o m.psm --method wavelet-pso", "m.psm"),
        ("evaluate labels labels --report page.html", "page.html"),
        (f"info {Path(__file__).parents[1] / 'learned/version2.psm'} --preview look.png", "look.png"),
    ],
)
def test_a_file_is_replaced_only_with_overwrite_and_stays_private(run, words, name):
    Path(name).write_text("mine")
    Path(name).chmod(0o600)
    before, result = contents(), run(*words.split())
    assert (result.code, "--overwrite" in result.err, contents()) == (2, True, before)
    assert run(*words.split(), "--overwrite").code == 0
    assert (Path(name).read_bytes() != b"mine", Path(name).stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("segment a.mhd --point 20,20 -o voxels.nii", "which this command uses"),
        (f"{SEGMENT} --init a.mhd -o voxels.nii", "which this command uses"),
        (f"{SEGMENT} -o link.nii", "which this command uses"),
        ("convert seg seg/a.seg.dcm --reference dicom", "which this command uses"),
        ("train images labels -o dataset.json", "which this command uses"),
        (f"{SEGMENT} -o m.nii --probability ./m.nii", "another of its outputs"),
        (f"{SEGMENT} -o protected.nii", "write-protected"),
        (f"{SEGMENT} -o {'long' * 99}.nii", "too long"),
    ],
)
def test_what_even_overwrite_leaves_alone(run, words, cause):
    Path("a.mhd").write_text(DETACHED.format("voxels.nii"))
    Path("voxels.nii").write_bytes(noisy(DISC).tobytes())
    Path("link.nii").hardlink_to("images/a.nii")
    Path("dataset.json").write_text('{"labels": {"1": "disc"}}')
    Path("protected.nii").touch(0o400)
    write_series(Path("dicom"), np.ones((4, 4, 2), np.int16))
    ps.write("seg/a.seg.dcm", ps.read("dicom").with_array(np.ones((4, 4, 2), bool)))
    before, result = contents(), run(*words.split(), "--overwrite")
    assert (result.code, cause in result.err, contents()) == (2, True, before)


def test_a_mask_may_be_remade_in_the_folder_of_its_series(run):
    write_series(Path("dicom"), np.dstack([100 * DISC] * 3).astype(np.int16))
    words = "segment", "dicom", "--point", "20,20,1", "-o", "dicom/m.nii", "--overwrite"
    assert (run(*words).code, run(*words).code) == (0, 0)


def test_a_file_that_appears_during_the_work_is_kept(run, monkeypatch):
    def segment(*arguments, segment=ps.segment, **options):
        Path("m.nii").write_text("mine")
        return segment(*arguments, **options)

    monkeypatch.setattr(ps, "segment", segment, raising=False)
    assert (run(*SEGMENT.split(), "-o", "m.nii").code, Path("m.nii").read_text()) == (2, "mine")


def test_train_checks_its_output_before_it_learns(run, monkeypatch):
    monkeypatch.setattr(ps, "train", lambda *_, **__: pytest.fail("it trained"), raising=False)
    result = run("train", "images", "labels", "-o", "images/a.nii/m.psm")
    assert (result.code, "Cannot write" in result.err) == (2, True)


@pytest.mark.parametrize(
    "words", [f"{SEGMENT} -o closed/m.nii", "info closed/a.nii", "evaluate closed/a labels"]
)
def test_a_closed_folder_is_an_error_and_no_traceback(words):
    Path("closed").mkdir(0)
    command = *OBEYING_MODES, sys.executable, "-m", "priorseg", *words.split()
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "permission denied" in result.stderr.lower()) == (2, True)


def test_the_demo_leaves_a_file_that_it_did_not_write(run):
    ps.write("mr.nii.gz", DISC)
    before, result = contents(), run("demo", ".", "--overwrite")
    assert (result.code, "not written by this command" in result.err, contents()) == (2, True, before)
