import priorseg as ps
from priorseg.learned.data import cases
from priorseg.progress import silent
from tests.phantoms import chest


def test_preloading_skips_faulty_cases_and_stops_when_its_memory_is_full(tmp_path, monkeypatch):
    paths = tmp_path / "scan.nii", tmp_path / "labels.nii"
    for path, array in zip(paths, chest(1), strict=True):
        ps.write(path, array)
    missing, good = cases.Case("a", "a", tmp_path / "none.nii", paths[1]), cases.Case("b", "b", *paths)
    monkeypatch.setattr(cases, "_MOST_PRELOADED_BYTES", 1.5 * chest(1)[0].nbytes)
    given = [missing, good, good, good]
    kept = cases.preloaded(given, silent)
    assert [new is old for new, old in zip(kept, given, strict=True)] == [True, False, False, True]
    for path in paths:
        path.unlink()
    assert (kept[1].load().images[0].array == chest(1)[0]).all()
