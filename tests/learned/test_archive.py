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
from priorseg.learned import schema
from tests.phantoms import chest, dice

FILES = {version: Path(__file__).with_name(f"version{version}.psm") for version in (2, 3)}


def rewritten(path, name, change, version=3):
    with zipfile.ZipFile(FILES[version]) as source, zipfile.ZipFile(path, "w") as target:
        for member in source.namelist():
            target.writestr(member, change(source.read(member)) if member == name else source.read(member))
    return path


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("version", FILES)
def test_every_version_opens_and_finds_its_phantom(version):
    """Each file is ``train([chest(1), chest(2)], labels={210: "ring"})``. Never remake one once released."""
    model, (scan, truth) = ps.load_model(FILES[version]), chest(9)
    result = ps.segment(scan, model=model)
    assert (model.labels, result.structures[0].status) == ({210: "ring"}, "ok")
    assert dice(result, truth == 210) > 0.97


@pytest.mark.parametrize("method", ["hybrid", "wavelet-pso"])
def test_a_saved_model_gives_the_same_mask_and_holds_only_json_and_arrays(tmp_path, slices, method):
    model = slices if method == "hybrid" else ps.train([chest(1)], method=method)
    model.save(tmp_path / "a.psm")
    assert np.array_equal(
        *(ps.segment(chest(9)[0], model=each).mask for each in (model, ps.load_model(tmp_path / "a.psm")))
    )
    assert {Path(name).suffix for name in zipfile.ZipFile(tmp_path / "a.psm").namelist()} == {".json", ".npy"}


def test_a_classifier_for_too_few_structures_is_refused(tmp_path):
    model = ps.train([chest(1)], method="wavelet-pso")
    classifier = model.predictor.classifier
    object.__setattr__(classifier, "discriminants", classifier.discriminants[:1])
    model.save(tmp_path / "a.psm")
    with pytest.raises(ps.InputError, match="damaged"):
        ps.load_model(tmp_path / "a.psm")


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


def test_a_version_2_file_opens_whole(tmp_path):
    """Saved again, it holds every array and number that it held, and can still be traced to its source."""

    def contents(path):
        with zipfile.ZipFile(path) as archive:
            arrays = sorted(archive.read(name) for name in archive.namelist() if name.endswith(".npy"))
            numbers = []
            json.loads(archive.read("model.json"), parse_float=numbers.append)
        return arrays, sorted(numbers)

    old = ps.load_model(FILES[2])
    old.save(tmp_path / "a.psm")
    assert contents(tmp_path / "a.psm") == contents(FILES[2])
    assert ps.load_model(tmp_path / "a.psm").version_2_digest == old.version_2_digest is not None


def test_the_format_is_that_of_the_stored_file(tmp_path):
    ps.load_model(FILES[3]).save(tmp_path / "a.psm")
    with zipfile.ZipFile(tmp_path / "a.psm") as new, zipfile.ZipFile(FILES[3]) as stored:
        assert new.read("model.json") == stored.read("model.json")


def test_the_schema_names_as_many_fields_as_each_class_has():
    records = [(ps.Model, schema.MODEL), *schema.RECORDS.values()]
    assert [cls for cls, fields in records if len(fields.split()) != len(cls.__match_args__)] == []


@pytest.mark.parametrize(
    ("version", "old", "new"),
    [
        (2, b'"flood"', b'"other"'),
        (2, b'"version": 2', b'"version": 1'),
        (2, b'"wavelet_pso": null', b'"wavelet_pso": {}'),
        (2, b'"label": 210', b'"label": "210"'),
        (3, b'"geodesic"', b'"other"'),
        (3, b'"type": "band"', b'"type": "lattice"'),
        (3, b'"type": "hybrid"', b'"type": "os.system"'),
        (3, b'"label": 210', b'"label": null'),
        (3, b'"radius_mm"', b'"radius"'),
        (3, b'"priorseg model"', b'"other"'),
        (3, b'"model": {', b'"model": '),
    ],
)
def test_a_changed_document_is_refused(tmp_path, version, old, new):
    with pytest.raises(ps.InputError, match="damaged"):
        ps.load_model(
            rewritten(tmp_path / "a.psm", "model.json", lambda text: text.replace(old, new), version)
        )


@pytest.mark.parametrize(("version", "folder"), [(2, "hybrid"), (3, "predictor")])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("features", lambda array: array + np.uint16(5000)),
        ("features", lambda array: array[:, :3]),
        ("features", lambda array: np.array([{}])),
        ("leaves", lambda array: array * np.float32("nan")),
    ],
)
def test_a_changed_array_is_refused(tmp_path, version, folder, name, change):
    member = f"model/{folder}/locator/0/trees/0/{name}.npy"
    path = rewritten(
        tmp_path / "a.psm", member, lambda old: as_npy(change(np.load(io.BytesIO(old)))), version
    )
    with pytest.raises(ps.InputError, match="damaged"):
        ps.load_model(path)


@pytest.mark.parametrize(
    "change", [lambda b: b[: len(b) // 2], lambda b: b[:9000] + bytes(300) + b[9300:], lambda b: b""]
)
def test_a_damaged_file_is_refused(tmp_path, change):
    (tmp_path / "a.psm").write_bytes(change(FILES[3].read_bytes()))
    with pytest.raises(ps.InputError, match="damaged"):
        ps.load_model(tmp_path / "a.psm")
