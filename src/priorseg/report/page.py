"""report.html: one page that needs no other file, with the cases to check first."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import jinja2

from priorseg.image.colours import colour
from priorseg.io.atomic import replacing

STATUSES = ("failed", "waiting", "review", "absent", "ok", "corrected")  # from the most urgent
# The key of each column that a row may have, its heading and its format.
_FIGURES = (
    ("confidence", "Confidence", ".2f"),
    ("dice", "Dice", ".3f"),
    ("hd95_mm", "HD95, mm", ".1f"),
    ("volume_ml", "Volume, ml", ".4g"),
    ("truth_volume_ml", "True volume, ml", ".4g"),
    ("mean_intensity", "Mean intensity", ".4g"),
)


class Card(NamedTuple):
    """A case, with a row for each structure, and the file of its ``strip``."""

    name: str
    rows: Sequence[dict[str, Any]]
    picture: Path | None

    @property
    def urgency(self) -> tuple[bool, float, int]:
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
    cards = sorted(cards, key=lambda card: card.urgency)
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
        colour=colour,
        shown=lambda value, style: (
            "" if value is None else format(value, ".0f" if abs(value) >= 1e4 else style)
        ),
    )
    with replacing(path) as file:
        file.writelines(part.encode(errors="replace") for part in text)


def _plots(cards: Sequence[Card]) -> Iterator[dict[str, Any]]:
    """For each structure, a dot for each case: its number on the page, its volume and its status."""
    dots: dict[str, list[tuple[int, float, str]]] = {}
    for number, card in enumerate(cards):
        for row in card.rows:
            if row.get("volume_ml") is not None:
                dots.setdefault(row["structure"], []).append(
                    (number, row["volume_ml"], row.get("status") or "ok")
                )
    for name, found in dots.items():
        volumes = [volume for _, volume, _ in found]
        yield {"name": name, "dots": found[::-1], "median": median(volumes), "top": max(volumes) or 1.0}
