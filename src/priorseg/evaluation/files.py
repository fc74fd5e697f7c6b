"""``evaluate``: scoring masks, and folders of them, against their references."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unicodedata import normalize

from numpy.typing import ArrayLike

from priorseg.choices import Choice, Wanted, chosen, parse_choices
from priorseg.datasets.catalogue import Entry, case_name, catalogue
from priorseg.datasets.pairs import masks_by_case
from priorseg.datasets.sources import Source, channels, segments_of
from priorseg.errors import InputError
from priorseg.evaluation.scoring import compare, introduced
from priorseg.image.image import Image
from priorseg.io.options import Options
from priorseg.progress import Progress, Step, silent
from priorseg.segments import Segments


class Evaluation(dict[Any, Any]):
    """A ``Score`` by label; for two folders, such a dictionary by case.

    Attributes:
        rows: The same figures as a table, with each structure's name.
        uncontoured: Structures that a reference of contours leaves out. They are not scored.
        missed: Cases with no prediction. They score Dice 0.
        unreferenced: Cases with no reference. They are left out.
        is_cohort: Whether folders were compared.
    """

    def __init__(self, is_cohort: bool) -> None:
        super().__init__()
        self.is_cohort = is_cohort
        self.rows: list[dict[str, Any]] = []
        self.uncontoured: list[str] = []
        self.missed: list[str] = []
        self.unreferenced: list[str] = []

    @property
    def means(self) -> list[dict[str, Any]]:
        """A row for each structure, with its means over the cases."""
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


def evaluate(
    prediction: Source,
    truth: Source,
    labels: Wanted | None = None,
    *,
    reference: Source | None = None,
    report: str | PathLike[str] | None = None,
    spacing: ArrayLike | None = None,
    series: str | int | None = None,
    volume: int | None = None,
    resample: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """Score a mask against its reference, or a folder of masks against another.

    Structures are matched by name where both masks name them, and otherwise by value. A black-and-white
    mask (0 and 255) matches a mask of 0 and 1. Folders are paired by file name, and DICOM by its series.

    Args:
        prediction: A mask as an image, an array or a path; or a folder of masks.
        truth: The reference mask, or a folder of them.
        labels: The values or names to score; by default, every structure that either mask holds.
        reference: The scan, or the folder of scans, that the masks outline. An RTSTRUCT needs it.
        report: For two folders, an HTML page to write, with the worst cases first.
        spacing: As for ``read``, as are ``series``, ``volume`` and ``resample``.
        progress: Called with a ``Step`` for each case. Raise ``Cancelled`` from it to stop.

    Returns:
        A dictionary of a ``Score`` for each label, by its value in the truth. For folders, one of such
        dictionaries by case. Its ``rows`` and ``means`` hold the same as tables.

    Raises:
        InputError: If a mask cannot be read, or the two do not lie on one scan.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> truth = np.array([[1, 1, 0], [1, 0, 2]])
        >>> scores = ps.evaluate(np.array([[1, 1, 0], [0, 0, 0]]), truth)
        >>> scores[1].dice, scores[2].dice
        (0.8, 0.0)
    """
    options = Options(spacing, series, volume, resample)
    choices = None if labels is None else parse_choices(labels)
    folders = [folder for each in (prediction, truth) if (folder := _folder_of_masks(each))]
    if len(folders) == 1:
        raise InputError(
            f"Expected two masks or two folders, and only {folders[0]} is one. Check both paths."
        )
    if report and not (folders and Path(report).suffix.lower() == ".html"):
        raise InputError("A report needs two folders to compare, and a name that ends with .html.", "report")
    if not folders:
        return _of_masks(prediction, truth, reference, choices, options)
    scans = Path(reference) if isinstance(reference, str | PathLike) else folders[1]
    page = Path(report) if report else None
    return _of_folders(folders[0], folders[1], scans, choices, options, page, progress or silent)


def _folder_of_masks(source: Source) -> Path | None:
    """None for anything else, such as a folder with one DICOM series in it, which is one mask."""
    if not (isinstance(source, str | PathLike) and Path(source).is_dir()):
        return None
    entries = catalogue(folder := Path(source))
    return None if len(entries) == 1 and len(entries[0].files) > 1 and entries[0].path == folder else folder


def _mean(values: list[Any]) -> float | None:
    """None unless every case has the figure, so that pixels and millimetres never mix or hide a miss."""
    return None if None in values else sum(values) / len(values)


def _of_masks(
    prediction: Source, truth: Source, scan: Source | None, choices: Sequence[Choice] | None,
    options: Options, picture: Path | None = None,
) -> Evaluation:  # fmt: skip
    found, wanted = segments_of(prediction, options), segments_of(truth, options)
    image = channels(scan, options)[0] if scan is not None and (picture or wanted.selective) else None
    try:
        scores = compare(found, wanted, choices, image.grid if image else None)
        scored = {each: score for each, score in scores.items() if score}
        if picture:
            picture.write_bytes(_drawn(image, found, wanted, list(scored), choices))
    except InputError as error:
        paths = [each.path if isinstance(each, Entry) else each for each in (prediction, truth)]
        names = " with ".join(str(each) for each in paths if isinstance(each, str | PathLike))
        raise InputError(f"Cannot compare {names or 'the masks'}. {error}", error.option) from error
    result = Evaluation(is_cohort=False)
    result.update({each.value: score for each, score in scored.items()})
    result.rows = [{"label": each.value, "name": str(each)} | asdict(score) for each, score in scored.items()]
    result.uncontoured = [str(each) for each in scores if each not in scored]
    return result


def _of_folders(
    predictions: Path, truths: Path, scans: Path, choices: Sequence[Choice] | None,
    options: Options, page: Path | None, progress: Progress,
) -> Evaluation:  # fmt: skip
    from priorseg.report.page import Card, write_page

    images = [each for each in catalogue(scans) if each.outlines is None]
    found, wanted = masks_by_case(predictions, images), masks_by_case(truths, images)
    outlined = {normalize("NFC", case_name(each.name)): each for each in images}
    total, cards = Evaluation(is_cohort=True), []
    total.missed = sorted(wanted.keys() - found.keys())
    total.unreferenced = sorted(found.keys() - wanted.keys())
    with TemporaryDirectory() as folder:
        for number, (case, truth) in enumerate(wanted.items()):
            progress(Step("scoring", number / len(wanted)))
            scan = None if outlined.get(case) == truth else outlined.get(case)
            prediction, picture = found.get(case) or Segments((), None), page and Path(folder, str(number))
            total[case] = one = _of_masks(prediction, truth, scan, choices, options, picture)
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
