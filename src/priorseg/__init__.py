"""Outline organs and lesions in medical images, on a CPU.

Names load on first use, so that importing the package, and the command's help, cost almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from priorseg.api import correct as correct
    from priorseg.api import segment as segment
    from priorseg.api import tissue as tissue
    from priorseg.api import train as train
    from priorseg.api import validate as validate
    from priorseg.cohort.run import batch as batch
    from priorseg.errors import Cancelled as Cancelled
    from priorseg.errors import InputError as InputError
    from priorseg.evaluation.files import Evaluation as Evaluation
    from priorseg.evaluation.files import evaluate as evaluate
    from priorseg.image.grid import Grid as Grid
    from priorseg.image.image import Image as Image
    from priorseg.io.files import read as read
    from priorseg.io.files import write as write
    from priorseg.io.markups import read_markups as read_markups
    from priorseg.learned.model import Model as Model
    from priorseg.learned.model import load_model as load_model
    from priorseg.metrics import Score as Score
    from priorseg.progress import Step as Step
    from priorseg.report.preview import preview as preview
    from priorseg.segmentation import Segmentation as Segmentation
    from priorseg.segmentation import Structure as Structure
    from priorseg.tissues.result import Classification as Classification

_EXPORTS = {
    "api": ("correct", "segment", "tissue", "train", "validate"),
    "learned.model": ("Model", "load_model"),
    "cohort.run": ("batch",),
    "errors": ("Cancelled", "InputError"),
    "image.grid": ("Grid",),
    "image.image": ("Image",),
    "io.files": ("read", "write"),
    "io.markups": ("read_markups",),
    "metrics": ("Score",),
    "evaluation.files": ("Evaluation", "evaluate"),
    "progress": ("Step",),
    "report.preview": ("preview",),
    "segmentation": ("Segmentation", "Structure"),
    "tissues.result": ("Classification",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'priorseg' has no attribute {name!r}")
    return getattr(import_module(f"priorseg.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
