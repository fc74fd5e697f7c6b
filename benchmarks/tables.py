"""Markdown tables, ready for the docs."""

from collections.abc import Sequence

import numpy as np


def print_header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)


def print_row(*cells: object) -> None:
    print(
        f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in cells)} |",
        flush=True,
    )


def summary(scores: Sequence[float]) -> str:
    """Mean (median, worst)."""
    return f"**{np.mean(scores):.3f}** ({np.median(scores):.2f}, {min(scores):.2f})"
