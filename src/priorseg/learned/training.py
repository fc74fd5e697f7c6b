"""From cases to a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorseg.errors import InputError
from priorseg.learned.cascade.hybrid import Hybrid
from priorseg.learned.data.cases import Case
from priorseg.learned.data.fingerprint import Fingerprint, fingerprint
from priorseg.learned.guidance import Guidance
from priorseg.learned.model import Model
from priorseg.learned.quality.features import Baseline, QualityFeatures
from priorseg.learned.wavelet_pso import WaveletPso
from priorseg.metrics import dice
from priorseg.parallel import map_threads
from priorseg.progress import Progress, Step, portion, silent
from priorseg.prompts import Prompt

_METHODS: dict[str, type[Hybrid | WaveletPso]] = {Hybrid.name: Hybrid, WaveletPso.name: WaveletPso}
_BASELINE_CASES = 3  # for each structure


def train_model(
    cases: Sequence[Case], names: Mapping[int, str] | None, method: str, intensity: str | None,
    seed: int, progress: Progress,
) -> Model:  # fmt: skip
    if method not in _METHODS:
        raise InputError(f"There is no training method {method!r}. Choose from {', '.join(_METHODS)}.")
    data = fingerprint(cases, names, intensity, portion(progress, 0, 0.08))
    random = np.random.default_rng(seed)
    predictor = _METHODS[method].train(cases, data, random, portion(progress, 0.08, 0.95))
    shapes = [each.shape for each in predictor.structures]  # wavelet-pso has one whatever the plan says
    structures = tuple(plan.learned(bool(shape)) for plan, shape in zip(data.plans, shapes, strict=True))
    baselines: tuple[Baseline | None, ...] = (None,) * len(structures)
    if isinstance(predictor, Hybrid):
        progress(Step("calibrating", 0.95))
        baselines = tuple(_baselines(predictor, cases, data, seed))
    progress(Step("done", 1.0))
    return Model(structures, data.preprocessing, predictor, baselines)


def _baselines(hybrid: Hybrid, cases: Sequence[Case], data: Fingerprint, seed: int) -> list[Baseline | None]:
    """From a few of the training scans. None for a structure that is not found even there."""

    def results_on(case: int) -> dict[int, tuple[float, QualityFeatures]]:
        images, labels, _ = cases[case].load()
        present = [number for number, plan in enumerate(data.plans) if case in plan.cases]
        guidance = Guidance(present, Prompt(labels.grid.ndim))
        scan = data.preprocessing.apply(images)
        found, transform = hybrid.predict(scan, guidance, np.random.default_rng(seed), silent)
        truth = transform.forward(labels.array, fill=0)
        results = {}
        for number, each in found.items():
            assert each.quality is not None
            mask = np.zeros_like(truth, bool)
            mask[each.box.slices] = each.mask
            results[number] = dice(mask, truth == data.plans[number].label), each.quality
        return results

    chosen = {case for plan in data.plans for case in plan.cases[:_BASELINE_CASES]}
    tried = map_threads(results_on, sorted(chosen))
    rows = ([each[number] for each in tried if number in each] for number in range(len(data.plans)))
    return [Baseline.of(plan.size, row) if row else None for plan, row in zip(data.plans, rows, strict=True)]
