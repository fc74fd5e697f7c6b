"""Scoring mask files, and folders of them, against their references."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unicodedata import normalize

from priorseg.cohort.agreement import masks_by_case
from priorseg.cohort.tasks import case_name
from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.io.catalogue import Entry, catalogue
from priorseg.io.choices import Choice, chosen
from priorseg.io.options import Options
from priorseg.io.segments import Segments
from priorseg.io.sources import channels, segments_of
from priorseg.progress import Progress, Step
from priorseg.scoring import compare, introduced


@dataclass
class Evaluation:
    """Rows of figures, and what was not scored: structures with no contour, and cases on one side only."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    uncontoured: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)
    unreferenced: list[str] = field(default_factory=list)

    @property
    def means(self) -> list[dict[str, Any]]:
        groups: dict[str, list[dict[str, Any]]] = {}
        for row in sorted(self.rows, key=lambda row: row["label"]):
            groups.setdefault(row["name"].casefold(), []).append(row)
        return [
            {
                key: rows[0][key] if key in ("label", "name") else _mean([row[key] for row in rows])
                for key in rows[0]
                if key != "case"
            }
            for rows in groups.values()
        ]


def _mean(values: list[Any]) -> float | None:
    """None unless every case has the figure, so that pixels and millimetres never mix or hide a miss."""
    return None if None in values else sum(values) / len(values)


def evaluate_files(
    prediction: Entry | None, truth: Entry, scan: Entry | None, choices: Sequence[Choice] | None,
    options: Options, picture: Path | None = None,
) -> Evaluation:  # fmt: skip
    wanted = segments_of(truth, options)
    found = segments_of(prediction, options) if prediction else Segments((), None)
    image = channels(scan, options)[0] if scan and (picture or wanted.selective) else None
    try:
        scores = compare(found, wanted, choices, image.grid if image else None)
        if picture:
            picture.write_bytes(
                _drawn(image, found, wanted, [each for each in scores if scores[each]], choices)
            )
    except InputError as error:
        raise InputError(
            f"Cannot compare {prediction and prediction.path} with {truth.path}. {error}"
        ) from error
    rows = [
        {"label": each.value, "name": str(each)} | asdict(score) for each, score in scores.items() if score
    ]
    return Evaluation(rows, [str(each) for each, score in scores.items() if score is None])


def evaluate_folders(
    predictions: Path, truths: Path, scans: Path | None, choices: Sequence[Choice] | None,
    options: Options, page: Path | None, progress: Progress,
) -> Evaluation:  # fmt: skip
    from priorseg.report.page import Card, write_page

    images = [each for each in catalogue(scans or truths) if each.outlines is None]
    found, wanted = masks_by_case(predictions, images), masks_by_case(truths, images)
    outlined = {normalize("NFC", case_name(each.name)): each for each in images}
    total = Evaluation([], [], sorted(wanted.keys() - found.keys()), sorted(found.keys() - wanted.keys()))
    with TemporaryDirectory() as folder:
        cards = []
        for number, (case, truth) in enumerate(wanted.items()):
            progress(Step("scoring", number / len(wanted)))
            scan, picture = outlined.get(case), page and Path(folder, str(number))
            one = evaluate_files(
                found.get(case), truth, None if scan == truth else scan, choices, options, picture
            )
            total.rows += [{"case": case} | row for row in one.rows]
            total.uncontoured += [f"{name} in {case}" for name in one.uncontoured]
            cards.append(Card(case, [row | {"structure": row["name"]} for row in one.rows], picture))
        if page:
            write_page(page, cards)
    return total


def _drawn(
    scan: Image | None,
    found: Segments,
    wanted: Segments,
    scored: list[Choice],
    choices: Sequence[Choice] | None,
) -> bytes:
    from priorseg.report.strip import strip

    grid = scan.grid if scan else min((found, wanted), key=lambda side: (not side.grid, not side.exact)).grid
    sides = introduced(found, wanted, choices), introduced(wanted, found, choices)
    mask, truth = (chosen(side, scored).flattened(grid, allow_overlap=True) for side in sides)
    return strip(scan or truth.with_array(truth.array > 0), mask, [each.value for each in scored], truth)
