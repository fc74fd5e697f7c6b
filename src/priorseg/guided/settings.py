"""The guided methods and their parameters."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from priorseg.errors import InputError

_CHAN_VESE = ("smoothness", "area_weight", "inside_weight", "outside_weight")
PARAMETERS = {
    "auto": (),
    "cv": _CHAN_VESE,
    "cv-fcm": ("weight", *_CHAN_VESE, "classes", "object_classes"),
    "cv-hmrf": ("weight", *_CHAN_VESE, "classes", "object_classes"),
    "cv-knn": ("weight", *_CHAN_VESE),
    "cv-svm": ("weight", *_CHAN_VESE),
}
SCRIBBLED = ("cv-knn", "cv-svm")
_COMMON = ("method", "max_iterations", "seed")
_RANGES = {
    "weight": (0, 1),
    "smoothness": (0, math.inf),
    "area_weight": (-math.inf, math.inf),
    "inside_weight": (0, math.inf),
    "outside_weight": (0, math.inf),
    "classes": (2, 255),
    "max_iterations": (1, math.inf),
    "seed": (0, math.inf),
}


@dataclass(frozen=True)
class Settings:
    """What ``segment`` documents. None stands for a choice that is made from the image."""

    method: str = "auto"
    weight: float = 0.5
    smoothness: float | None = None
    area_weight: float = 0.0
    inside_weight: float = 1.0
    outside_weight: float = 1.0
    classes: int | None = None
    object_classes: tuple[int, ...] | None = None
    max_iterations: int = 500
    seed: int = 0

    @classmethod
    def checked(cls, method: str, **options: Any) -> Settings:
        """Settings from the user's options, of which those that are None keep their default."""
        if method not in PARAMETERS:
            raise InputError(f"There is no method {method!r}. Choose from {', '.join(PARAMETERS)}.")
        given = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            if name not in (*_COMMON, *PARAMETERS[method]):
                takers = ", ".join(other for other, names in PARAMETERS.items() if name in names)
                raise InputError(f"Method {method} has no {name}. Leave it out, or choose from {takers}.")
            if name in _RANGES:
                given[name] = in_range(name, value)
        if "object_classes" in given:
            if "classes" not in given:
                raise InputError(
                    "object_classes needs classes as well: give the number of classes to pick from."
                )
            numbers = np.ravel(given["object_classes"]).tolist()
            given["object_classes"] = tuple(
                in_range("object_classes", n, (1, given["classes"])) for n in numbers
            )
        if method == "cv":
            given["weight"] = 1.0
        return cls(method, **given)

    def record(self) -> dict[str, Any]:
        """The settings that apply to the method."""
        return {
            name: value
            for name, value in asdict(self).items()
            if name in (*_COMMON, *PARAMETERS[self.method])
        }


def in_range(name: str, value: float, limits: tuple[float, float] | None = None) -> float:
    """The value of a parameter, if it is within ``limits`` or its usual range."""
    low, high = limits or _RANGES[name]
    whole = name in ("classes", "object_classes", "max_iterations", "seed", "label")
    if not (math.isfinite(value) and low <= value <= high) or (whole and value % 1):
        raise InputError(
            f"Expected {name} to be a {'whole ' * whole}number from {low} to {high}, got {value}."
        )
    return int(value) if whole else float(value)
