"""A trained model."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from priorseg.learned import archive
from priorseg.learned.cascade.hybrid import Hybrid
from priorseg.learned.data.fingerprint import LearnedStructure
from priorseg.learned.data.preprocessing import Preprocessing
from priorseg.learned.quality.features import Baseline
from priorseg.learned.wavelet_pso import WaveletPso
from priorseg.shape.space import ShapeSpace


@dataclass(frozen=True, repr=False)
class Model:
    """What ``train`` makes and ``segment`` applies. It is immutable, and can be pickled.

    Attributes:
        labels: Each structure's name, by its value in masks.
        structures: For each, its ``label`` and ``name``, how many training ``cases`` held it, its median
            ``volume_ml`` and ``voxels``, and whether it ``has_shape`` or was learned by appearance alone.
        method: "hybrid" or "wavelet-pso".
        intensity: "hu" if intensities are absolute, "relative" if each scan is scaled by its own.

    Examples:
        >>> import priorseg as ps
        >>> model = ps.load_model("ring.psm")
        >>> model.labels, model.structures[0].cases
        ({210: 'ring'}, 2)
    """

    structures: tuple[LearnedStructure, ...]
    preprocessing: Preprocessing
    predictor: Hybrid | WaveletPso
    baselines: tuple[Baseline | None, ...]
    version_2_digest: str | None = None  # of the file that it came from, by which old batch folders know it

    def __post_init__(self) -> None:
        if not len(self.structures) == len(self.shapes) == len(self.baselines):
            raise ValueError("the structures and the method do not match")

    @property
    def method(self) -> str:
        return self.predictor.name

    @property
    def intensity(self) -> str:
        return self.preprocessing.intensity

    @property
    def labels(self) -> dict[int, str]:
        return {structure.label: structure.name for structure in self.structures}

    @property
    def shapes(self) -> list[ShapeSpace | None]:
        return [each.shape for each in self.predictor.structures]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, by convention as ``.psm``. It holds no scan and no file name."""
        archive.save(Path(path), self)

    def __repr__(self) -> str:
        return f"Model({self.method}, {self.preprocessing.ndim}-D, {self.labels})"


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model that ``Model.save`` or ``priorseg train`` wrote. No code is run from the file.

    Args:
        path: A model file of this release or an earlier one.

    Returns:
        A model for ``segment`` and ``batch``.

    Raises:
        InputError: If the file is missing, unreadable, damaged, or of a newer format.

    Examples:
        >>> import priorseg as ps
        >>> ps.load_model("ring.psm")
        Model(hybrid, 2-D, {210: 'ring'})
    """
    return archive.load(Path(path), Model)
