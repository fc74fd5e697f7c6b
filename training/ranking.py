"""Fit the coefficients by which ``auto`` ranks its estimates, and score them on tasks left out of the fit.

    python -m training.ranking DATA LESIONS WORK_DIR

A simulated user prompts the benchmark's tasks, on other cases than are scored there, and generated phantoms.
What the engine had to choose from is kept in WORK_DIR, so empty that after a change to the engine.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from benchmarks.tables import print_header, print_row
from priorseg.guided.auto import ranking
from training.choices import KINDS, Choice, recorded

_FOLDS = 6
_RIDGE = {"box": 2e-4, "first mark": 5e-4, "later mark": 1e-3}
_GOOD_WITHIN = 0.08  # of the best Dice: an estimate that is so much worse is e times less right
_RIGHT_WEIGHT = 0.1  # of picking a right estimate, against the Dice itself
_SHARPNESS = 25  # of the step that stands in for a threshold


def fit(choices: Sequence[Choice], kind: str) -> dict[str, float]:
    """The coefficients with the best Dice, when every task counts as much as its weight says."""
    names = list(choices[0].signs[0])

    def padded(arrays: Sequence[np.ndarray]) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(each).float() for each in arrays], True)

    signs = padded([[[row[name] for name in names] for row in each.signs] for each in choices])
    present, dice = (
        padded([np.ones(len(each.dice)) for each in choices]) > 0,
        padded([each.dice for each in choices]),
    )
    tasks = [each.task for each in choices]
    weights = torch.tensor([each.weight / tasks.count(each.task) for each in choices])
    spreads = signs[present].std(0) + 1e-6
    right = present * ((dice - dice.amax(1, keepdim=True)) / _GOOD_WITHIN).exp()
    if kind == "box":
        votes, truth = padded([each.votes for each in choices]), padded([each.truth for each in choices])
    scaled = torch.zeros(len(names), requires_grad=True)
    optimiser = torch.optim.LBFGS([scaled], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        shares = (signs @ (scaled / spreads)).masked_fill(~present, -torch.inf).softmax(1)
        if kind == "box":
            inside = (_SHARPNESS * ((shares[:, None] @ votes)[:, 0] - 0.5)).sigmoid()
            gain = 2 * (inside * truth).sum(1) / (inside + truth).sum(1)
        else:
            gain = (shares * dice).sum(1) + _RIGHT_WEIGHT * ((shares * right).sum(1) + 1e-4).log()
        total = 100 * (_RIDGE[kind] * scaled @ scaled - gain @ weights / weights.sum())
        total.backward()
        return total

    optimiser.step(loss)
    return {name: round(each, 2) for name, each in zip(names, (scaled / spreads).tolist(), strict=True)}


def score(choice: Choice, coefficients: dict[str, float]) -> float:
    """The Dice of the blend in a box, or else of the likeliest estimate."""
    logits = [sum(weight * row[name] for name, weight in coefficients.items()) for row in choice.signs]
    if not choice.truth:
        return choice.dice[int(np.argmax(logits))]
    inside, truth = softmax(logits) @ choice.votes > 0.5, np.array(choice.truth, bool)
    return float(2 * (inside & truth).sum() / max(inside.sum() + truth.sum(), 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds <set>/images and <set>/labels")
    parser.add_argument("lesions", type=Path, help="the synthetic liver lesions, laid out as a set")
    parser.add_argument("work", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--ndims", nargs="+", type=int, choices=(2, 3), default=(2, 3))
    arguments = parser.parse_args()
    fitted = ranking.coefficients()  # later marks are recorded with the new coefficients for first ones
    print_header("Mean Dice of the tasks", "Choices", "Fitted", "Left out", "The best estimate")
    for kind, ndim in ((kind, ndim) for kind in arguments.kinds for ndim in arguments.ndims):
        choices = recorded(kind, ndim, arguments.data, arguments.lesions, arguments.work)
        fitted[name := f"{kind}, {ndim}-D"] = own = fit(choices, kind)
        tasks, means = list(dict.fromkeys(each.task for each in choices)), []
        for left_out in (tasks[fold::_FOLDS] for fold in range(_FOLDS)):
            other = fit([each for each in choices if each.task not in left_out], kind)
            for task in left_out:
                rows = [
                    (score(each, own), score(each, other), max(each.dice))
                    for each in choices
                    if each.task == task
                ]
                means.append(np.mean(rows, axis=0))
        print_row(name, len(choices), *np.mean(means, axis=0))
        ranking.PATH.write_text(json.dumps(fitted, indent=1) + "\n")


if __name__ == "__main__":
    main()
