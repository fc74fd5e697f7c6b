"""Every example in the manual runs, on generated scans under the names that it uses."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import priorseg as ps
from tests.hospital import write_series
from tests.phantoms import ball, noisy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = "demo", "view"  # they have tests of their own


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def patient(seed):
    shape = (32, 24, 12)
    liver, spleen = ball(shape, (10, 12, 6), 7 + seed / 3, (1, 1, 2)), ball(shape, (25, 12, 6), 4, (1, 1, 2))
    values = noisy(20 + 100.0 * liver + 170 * spleen, 8, seed).astype(np.int16)
    return ps.Image(values, np.diag([-1, -1, 2, 1])), (5 * liver + 7 * spleen).astype(np.uint8)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, kidney = tmp_path_factory.mktemp("study"), ball((200, 260, 76), (152, 220, 55), 26, (1, 1, 2))
    (scan, labels), big = (
        patient(0),
        ps.Image(noisy(100.0 * kidney, 10).astype(np.int16), np.diag([1, 1, 2, 1])),
    )
    files = {
        big: "scan scans/a scans/b",
        big.with_array(kidney): "truth truth/a truth/b",
        scan: "images/a ct1 new t1_brain t1 t2",
        scan.with_array(labels): "labels/a labels1",
    }
    for image, names in files.items():
        for name in names.split():
            ps.write(folder / f"{name}.nii.gz", image)
    write_series(folder / "dicom", scan.array, (1, 1))
    ps.train([(scan, labels)], labels={5: "liver", 7: "spleen"}).save(folder / "abdomen.psm")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, study, run, tmp_path):
    shutil.copytree(study, tmp_path, dirs_exist_ok=True)
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["priorseg"] and words[1] not in ELSEWHERE:
            outputs = words[3:4] if words[1] == "convert" else re.findall(r" -o (\S+)", line)
            for name in filter(lambda name: (study / name).is_file(), outputs):  # an input of other pages
                Path(name).unlink()
            result = run(*words[1:])
            assert result.code == 0, (line, result.err)
    names = {"ps": ps, "t1": patient(1)[0]} | dict(zip(("scan", "labels"), patient(1), strict=True))
    for code in blocks(page, "python"):
        exec(code, names)
    for table in blocks(page, "csv"):
        Path("table.csv").write_text(table)
        assert run("batch", "table.csv", "-o", "listed").code == 0
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in ps.__all__ if f"`{name}" not in text] == []
