"""How likely each of several estimates is: a conditional logit on their signs.

``python -m training.ranking`` fits the coefficients, for each kind of prompt and number of axes.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from priorseg.guided.auto.signs import Signs
from priorseg.guided.auto.windows import Estimate

Kind = Literal["box", "first mark", "later mark"]
PATH = Path(__file__).with_suffix(".json")


def logits(kind: Kind, estimates: Sequence[Estimate], signs: Sequence[Signs]) -> np.ndarray:
    """One for each estimate, up to a constant."""
    weights = coefficients()[f"{kind}, {estimates[0].values.ndim}-D"]
    return np.array([sum(weight * each[name] for name, weight in weights.items()) for each in signs])


@cache
def coefficients() -> dict[str, dict[str, float]]:
    return dict(json.loads(PATH.read_bytes()))
