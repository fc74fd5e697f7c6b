"""Models for the tasks, trained once and kept in a folder."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import priorseg as ps
from benchmarks.stand_ins import Pair
from benchmarks.tasks import TASKS, Task
from benchmarks.timing import Cost, costed


class Fold(NamedTuple):
    """A model, what it cost to train unless it is another task's, and the patients to score it on."""

    model: ps.Model
    training: Cost | None
    testing: Sequence[Pair]


@dataclass(frozen=True)
class Models:
    """``folder`` does not notice a change to the training code: name another, or empty it."""

    data: Path
    folder: Path

    def four_organs(self) -> ps.Model:
        return next(self.folds(TASKS["btcv, four organs"])).model

    def folds(self, task: Task) -> Iterator[Fold]:
        for number, (training, testing) in enumerate(task.splits(self.data)):
            if task.model:
                yield Fold(next(self.folds(TASKS[task.model])).model, None, testing)
                continue
            path = self.folder / f"{task.name} {number}.psm"
            if not path.exists():
                cost, model = costed(ps.train, training, labels=task.labels, method=task.method)
                self.folder.mkdir(parents=True, exist_ok=True)
                path.with_suffix(".json").write_text(json.dumps(cost))
                model.save(path)
            yield Fold(ps.load_model(path), Cost(*json.loads(path.with_suffix(".json").read_text())), testing)
