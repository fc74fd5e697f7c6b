"""The report, in a real browser."""

import os
import shutil

import pytest

import priorseg as ps
from priorseg.report.page import Card, write_page
from priorseg.report.strip import strip
from priorseg.samples import phantom
from tests.phantoms import chest

HOSTILE = '<img src=x onerror="document.title=1">&\'"'


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)


def opened(browser, path):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
    )
    page.goto(path.as_uri())
    return page, faults


def shown(page):
    return page.locator("article:not([hidden]) h2").all_text_contents()


def test_a_thousand_cases_sort_and_filter(tmp_path, browser):
    (tmp_path / "strip").write_bytes(strip(*phantom(), [1, 2, 3]))

    def row(name, confidence, volume):
        status = "ok" if confidence > 0.1 else "review"
        return {
            "structure": name,
            "confidence": confidence,
            "status": status,
            "volume_ml": volume,
            "reason": HOSTILE,
        }

    cards = [
        Card(
            f"p{n}",
            [row("liver", (n * 7 + 3) % 1000 / 1000, n + 1.0), row(HOSTILE, 1.0, 2000.0 - n)],
            tmp_path / "strip",
        )
        for n in range(1000)
    ]
    write_page(
        tmp_path / "report.html", [*cards, Card(HOSTILE, [{"status": "failed", "reason": "cut"}], None)]
    )
    page, faults = opened(browser, tmp_path / "report.html")
    assert shown(page)[:2] == [HOSTILE, "p571"]
    page.locator("article img").first.scroll_into_view_if_needed()
    page.wait_for_function("() => document.querySelector('article img').naturalWidth == 768")
    page.select_option("#status", "review")
    assert len(shown(page)) == 101
    page.select_option("#status", "")
    page.select_option("#sort", "volume_ml")
    page.select_option("#structure", HOSTILE)
    assert shown(page)[0] == "p999"
    page.check("#reverse")
    page.fill("#search", "P99")
    assert shown(page)[:2] == ["p99", "p990"]
    assert (page.locator("circle").count(), page.title(), faults) == (2000, "priorseg report", [])


def test_evaluate_makes_the_same_page_with_the_worst_first(tmp_path, run, browser):
    for name, seed in ("good", 1), ("poor", 2):
        for folder, array in {"scans": chest(1)[0], "truth": chest(1)[1], "found": chest(seed)[1]}.items():
            ps.write(f"{folder}/{name}.nii", array)
    ps.write("truth/missed.nii", chest(1)[1])
    assert run("evaluate", "found", "truth", "--reference", "scans", "--report", "page.html").code == 0
    page, faults = opened(browser, tmp_path / "page.html")
    assert (shown(page), page.locator("article img").count(), faults) == (["missed", "poor", "good"], 3, [])
