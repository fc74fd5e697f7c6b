"""The paper's reference: -1 where a classifier sees the object and +1 elsewhere."""

from dataclasses import replace

import numpy as np

from priorseg.errors import InputError
from priorseg.guided.settings import Settings
from priorseg.image.filters import blur
from priorseg.intensity.fcm import fuzzy_labels
from priorseg.intensity.histogram import Histogram
from priorseg.intensity.hmrf import hmrf_em
from priorseg.prompts import Prompt

_MOST_CLASSES = 5
_PRICE_OF_A_CLASS = 0.03  # another class must tell the start from the rest better by this much
_FEATURE_LEVELS = 48
_MOST_SAMPLES = 500  # of each kind of scribble
_NEIGHBOURS = 15


def class_reference(
    binned: Histogram, spacing: np.ndarray, start: np.ndarray, settings: Settings
) -> tuple[np.ndarray, Settings]:
    """The reference from FCM or HMRF-EM, and the settings with the classes filled in.

    Unless the user names them, the object's classes are those more common within ``start`` than outside.
    """
    classes = settings.classes or _best_class_count(binned, start)
    if settings.method == "cv-fcm":
        labels = binned.paint(fuzzy_labels(binned, classes))
    else:
        labels = hmrf_em(binned, spacing, classes).labels
    chosen = settings.object_classes
    if chosen is None:
        inside, total = (
            np.bincount(part, minlength=classes + 1)[1:] for part in (labels[start], labels.ravel())
        )
        excess = _excess(inside, total)
        chosen = tuple((1 + np.flatnonzero(excess >= excess.max() / 4)).tolist())
    signs = np.ones(classes + 1, np.float32)
    signs[list(chosen)] = -1
    return signs[labels], replace(settings, classes=classes, object_classes=chosen)


def _best_class_count(binned: Histogram, start: np.ndarray) -> int:
    inside = np.bincount(binned.bins[start], minlength=len(binned.levels))[: len(binned.levels)]

    def merit(classes: int) -> float:
        labels = fuzzy_labels(binned, classes)
        excess = _excess(np.bincount(labels, inside), np.bincount(labels, binned.counts))
        return float(excess.clip(0).sum()) - _PRICE_OF_A_CLASS * classes

    return max(range(2, np.clip(np.count_nonzero(binned.counts), 2, _MOST_CLASSES) + 1), key=merit)


def _excess(inside: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Each class's share inside less its share outside."""
    return np.asarray(inside / max(inside.sum(), 1) - (total - inside) / max((total - inside).sum(), 1))


def scribble_reference(
    binned: Histogram, spacing: np.ndarray, prompt: Prompt, settings: Settings
) -> np.ndarray:
    """The soft reference from KNN or an SVM, trained on each marked voxel's intensity and local mean."""
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC

    if not (prompt.seeds and prompt.avoid):
        raise InputError(
            f"{settings.method} learns from scribbles: mark the object with 1 and the background with 2."
        )
    own = binned.bins * np.float32((_FEATURE_LEVELS - 1) / len(binned.levels))
    local = blur(own, 1.5 * spacing.min() / spacing)
    # The classifier is asked once for each pair of levels, not once for each voxel.
    cells = np.rint(own).astype(np.uint16) * _FEATURE_LEVELS + np.rint(local).astype(np.uint16)
    pairs = np.indices((_FEATURE_LEVELS, _FEATURE_LEVELS)).reshape(2, -1).T
    random = np.random.default_rng(settings.seed)
    # Both kinds weigh the same, and so do the strokes of a kind: a long one must not outvote a short one.
    strokes = max(len(prompt.seeds), len(prompt.avoid))
    count = int(np.clip(min(len(prompt.inside), len(prompt.outside)), _NEIGHBOURS, _MOST_SAMPLES))
    count = max(count, min(_NEIGHBOURS * strokes, _MOST_SAMPLES))
    inside, outside = (
        np.concatenate(
            [np.resize(random.permutation(cells[tuple(each.T)]), -(-count // len(kind))) for each in kind]
        )
        for kind in (prompt.seeds, prompt.avoid)
    )
    samples = pairs[np.concatenate([inside, outside])]
    is_background = np.repeat([False, True], [len(inside), len(outside)])
    if settings.method == "cv-knn":
        table = (
            2 * KNeighborsClassifier(_NEIGHBOURS).fit(samples, is_background).predict_proba(pairs)[:, 1] - 1
        )
    else:
        table = SVC().fit(samples, is_background).decision_function(pairs).clip(-1, 1)
    return np.asarray(table.astype(np.float32)[cells])
