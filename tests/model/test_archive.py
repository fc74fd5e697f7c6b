import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import chest, dice

VERSION_1 = Path(__file__).with_name("version1.psm")


def rewritten(path, name, change):
    with zipfile.ZipFile(VERSION_1) as source, zipfile.ZipFile(path, "w") as target:
        for member in source.namelist():
            target.writestr(member, change(source.read(member)) if member == name else source.read(member))
    return path


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(("version", "status"), [(1, "review"), (2, "ok"), (3, "ok")])
def test_every_version_opens_and_finds_its_phantom(version, status):
    """Each file is ``train([chest(1), chest(2)], labels={210: "ring"})``. Never remake one once released."""
    model, (scan, truth) = ps.load_model(VERSION_1.with_stem(f"version{version}")), chest(9)
    result = ps.segment(scan, model=model)
    assert (model.labels, result.structures[0].status) == ({210: "ring"}, status)
    assert dice(result, truth == 210) > 0.97


@pytest.mark.parametrize("method", ["hybrid", "wavelet-pso"])
def test_a_saved_model_gives_the_same_mask_and_holds_only_json_and_arrays(tmp_path, slices, method):
    model = slices if method == "hybrid" else ps.train([chest(1)], method=method)
    model.save(tmp_path / "a.psm")
    assert np.array_equal(
        *(ps.segment(chest(9)[0], model=each).mask for each in (model, ps.load_model(tmp_path / "a.psm")))
    )
    assert {Path(name).suffix for name in zipfile.ZipFile(tmp_path / "a.psm").namelist()} == {".json", ".npy"}


def test_training_gives_the_same_bytes_on_one_thread(tmp_path, slices):
    slices.save(tmp_path / "two.psm")
    code = (
        "import priorseg as ps, sys; from tests.phantoms import chest;"
        "ps.train(map(chest, (1, 2, 3)), labels={200: 'lungs', 210: 'ring'}).save(sys.argv[1])"
    )
    environment = os.environ | {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "one.psm"],
        env=environment,
        cwd=Path(__file__).parents[2],
        check=True,
    )
    assert (tmp_path / "one.psm").read_bytes() == (tmp_path / "two.psm").read_bytes()


def test_a_newer_version_asks_for_an_upgrade(tmp_path):
    path = rewritten(
        tmp_path / "a.psm", "model.json", lambda text: json.dumps(json.loads(text) | {"version": 99})
    )
    with pytest.raises(ps.InputError, match="Upgrade"):
        ps.load_model(path)


TREES = "model/hybrid/locator/0/trees/0/features.npy"


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("model.json", lambda text: text[:50]),
        ("model.json", lambda text: text.replace(b'"flood"', b'"other"')),
        (TREES, lambda content: as_npy(np.load(io.BytesIO(content)) + np.uint16(5000))),
        (TREES, lambda content: as_npy(np.load(io.BytesIO(content))[:, :3])),
        (TREES, lambda content: as_npy(np.array([{}]))),
    ],
)
def test_a_changed_member_is_refused(tmp_path, name, change):
    with pytest.raises(ps.InputError, match="damaged"):
        ps.load_model(rewritten(tmp_path / "a.psm", name, change))


@pytest.mark.parametrize(
    "change", [lambda b: b[: len(b) // 2], lambda b: b[:9000] + bytes(300) + b[9300:], lambda b: b""]
)
def test_a_damaged_file_is_refused(tmp_path, change):
    (tmp_path / "a.psm").write_bytes(change(VERSION_1.read_bytes()))
    with pytest.raises(ps.InputError, match="damaged"):
        ps.load_model(tmp_path / "a.psm")
