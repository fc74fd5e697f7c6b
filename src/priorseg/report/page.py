"""report.html: one page that needs no other file, with the cases to check first."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import jinja2

from priorseg.image.colours import colour
from priorseg.io.atomic import replacing
from priorseg.segmentation import NO_SPACING

STATUSES = ("failed", "waiting", "review", "absent", "ok", "corrected")  # from the most urgent
# The key of each column that a row may have, its heading and its format.
_FIGURES = (
    ("confidence", "Confidence", ".2f"),
    ("dice", "Dice", ".3f"),
    ("hd95_mm", "HD95, mm", ".1f"),
    ("hd95_px", "HD95, pixels", ".1f"),
    ("volume_ml", "Volume, ml", ".4g"),
    ("truth_volume_ml", "True volume, ml", ".4g"),
    ("voxels", "Size, pixels", ".0f"),
    ("truth_voxels", "True size, pixels", ".0f"),
    ("mean_intensity", "Mean intensity", ".4g"),
)
_UNITS = {"volume_ml": "ml", "voxels": "pixels"}


class Card(NamedTuple):
    """A case, with a row for each structure, and the file of its ``strip``."""

    name: str
    rows: Sequence[dict[str, Any]]
    picture: Path | None

    @property
    def rank(self) -> tuple[bool, float, int]:
        """Failures, then the least confident, or else the least accurate."""
        status = min((STATUSES.index(row.get("status") or "ok") for row in self.rows), default=len(STATUSES))
        estimates = (
            row.get("dice") if row.get("confidence") is None else row["confidence"] for row in self.rows
        )
        unknown = 0.0 if status <= STATUSES.index("review") else 1.0
        return (
            status > STATUSES.index("waiting"),
            min((each for each in estimates if each is not None), default=unknown),
            status,
        )

    @property
    def source(self) -> str | None:
        if self.picture is None or not self.picture.is_file():
            return None
        return f"data:image/webp;base64,{b64encode(self.picture.read_bytes()).decode()}"


def write_page(path: Path, cards: Sequence[Card]) -> None:
    """Pictures are read one at a time as the page is written, so memory does not grow with the cohort."""
    cards = [card._replace(rows=list(map(_sized_once, card.rows))) for card in cards]
    cards.sort(key=lambda card: card.rank)
    rows = [row for card in cards for row in card.rows]
    counts = Counter(row.get("status") for row in rows)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("priorseg.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text = environment.get_template("page.html").generate(
        cards=cards,
        counts={status: counts[status] for status in STATUSES if counts[status]},
        figures=[each for each in _FIGURES if any(row.get(each[0]) is not None for row in rows)],
        plots=list(_plots(cards)),
        units=NO_SPACING if any(row.get("voxels") is not None for row in rows) else "",
        colour=colour,
        shown=lambda value, style: (
            "" if value is None else format(value, ".0f" if abs(value) >= 1e4 else style)
        ),
    )
    with replacing(path) as file:
        file.writelines(part.encode(errors="replace") for part in text)


def is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>priorseg report</title>" in file.read(1000)


def _sized_once(row: dict[str, Any]) -> dict[str, Any]:
    """Counts of voxels are shown only where there is no volume."""
    return row if row.get("volume_ml") is None else row | {"voxels": None, "truth_voxels": None}


def _plots(cards: Sequence[Card]) -> Iterator[dict[str, Any]]:
    """For each structure and unit, a dot for each case: its number on the page, its size and its status."""
    dots: dict[tuple[str, str], list[tuple[int, float, str]]] = {}
    for number, card in enumerate(cards):
        for row, (key, unit) in product(card.rows, _UNITS.items()):
            if row.get(key) is not None:
                dot = number, row[key], row.get("status") or "ok"
                dots.setdefault((row["structure"], unit), []).append(dot)
    for (name, unit), found in dots.items():
        sizes = [size for _, size, _ in found]
        yield {
            "name": name,
            "unit": unit,
            "dots": found[::-1],
            "median": median(sizes),
            "top": max(sizes) or 1,
        }
