"""The public functions, which check their arguments and choose the job.

The learning code is imported on use: loading it takes longer than outlining a slice.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from priorseg.choices import Wanted
from priorseg.datasets.sources import Source, channels, prompt_mask
from priorseg.errors import InputError
from priorseg.guided.job import correct_guided, segment_guided
from priorseg.guided.settings import Settings, in_range
from priorseg.image.labels import as_labels
from priorseg.image.orient import array_on
from priorseg.io.files import image_of
from priorseg.io.options import Options
from priorseg.learned.data.cases import Case, cases_in, gather
from priorseg.progress import Progress, silent
from priorseg.prompts import parse
from priorseg.segmentation import Segmentation
from priorseg.tissues.job import classify_scan
from priorseg.tissues.result import Classification

if TYPE_CHECKING:
    from priorseg.learned.model import Model

Cases = Iterable[tuple[Source | Sequence[Source], Source] | Case] | str | PathLike[str]


def segment(
    scan: Source | Sequence[Source],
    *,
    model: Model | None = None,
    structures: Sequence[int | str] | None = None,
    box: ArrayLike | None = None,
    points: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    init: Source | None = None,
    scribbles: Source | None = None,
    method: str | None = None,
    weight: float | None = None,
    smoothness: float | None = None,
    area_weight: float | None = None,
    inside_weight: float | None = None,
    outside_weight: float | None = None,
    classes: int | None = None,
    object_classes: Sequence[float] | None = None,
    max_iterations: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Segmentation:
    """Outline objects in a 2-D or 3-D scan. Prompts combine; coordinates are indices into the array.

    Args:
        scan: An image of ours, SimpleITK's or nibabel's, a path, or a bare array of 1 mm voxels, as is any
            mask. With a model, also a list of aligned channels.
        model: Finds its structures with no prompt. Boxes and points then tell it where to look.
        structures: The labels or names of the model's structures to find; all by default.
        box: ``(low, high)``, high exclusive; the result stays inside. A list gives labels 1, 2, ...
        points: Clicks in the object.
        exclude: Clicks on what to leave out.
        init: A rough mask. It is only a start, and the contour may travel far from it.
        scribbles: An image with 1 on the object, 2 on the background and 0 elsewhere.
        method: "auto" (the default), or a published variant: "cv", "cv-fcm", "cv-hmrf", and with
            scribbles "cv-knn" and "cv-svm". The next seven parameters are for the variants.
        weight: The paper's w, 0.5 by default. Raising it trusts Chan-Vese more and the prior less.
        smoothness: mu, in mm; the finest spacing by default. Raising it smooths the outline.
        area_weight: nu, 0 by default. Raising it shrinks the object.
        inside_weight: lambda 1, 1 by default. Raising it keeps the inside more even.
        outside_weight: lambda 2, 1 by default. Raising it keeps the outside more even.
        classes: The number of FCM or HMRF classes; chosen from the prompt by default.
        object_classes: Which of them are the object, from 1 by rising mean; likewise. With these and no
            prompt, the contour starts on those classes all over the scan, as for white matter in the paper.
        max_iterations: The most iterations of the level set, 500 by default.
        seed: Seeds every random choice.
        progress: Called with a ``Step`` now and then. Raise ``Cancelled`` from it to stop.

    Returns:
        The ``mask`` on the scan's grid, and the size and status of each of its ``structures``.

    Raises:
        InputError: If the scan, a prompt or a parameter cannot be used.

    References:
        Hmida, Mezghich, Sakly, M'hiri and Ghorbel, "Statistical prior knowledge for robust medical image
        segmentation by level set": the variants, and the class prior of "auto".

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> disc = np.hypot(*np.indices((64, 64)) - 30) < 12
        >>> result = ps.segment(100.0 * disc, box=((15, 15), (46, 46)))
        >>> ps.evaluate(result.mask, disc)[1].dice > 0.98, result.structures[0].status
        (True, 'ok')
    """
    images = channels(scan)
    settings = Settings.checked(
        method or "auto",
        weight=weight,
        smoothness=smoothness,
        area_weight=area_weight,
        inside_weight=inside_weight,
        outside_weight=outside_weight,
        classes=classes,
        object_classes=object_classes,
        max_iterations=max_iterations,
        seed=seed,
    )
    rough, strokes = (None if each is None else prompt_mask(each, images[0]) for each in (init, scribbles))
    prompt = parse(images[0].grid, box, points, exclude, rough, strokes)
    if model is None:
        if len(images) > 1 or structures:
            raise InputError("Several channels and structures= need a model. Pass one, or a single image.")
        return segment_guided(images[0], prompt, settings, progress or silent)
    from priorseg.learned.inference import segment_learned
    from priorseg.learned.model import Model

    if not isinstance(model, Model):
        raise InputError(f"Expected a model from train or load_model, got {type(model).__name__}.")
    if prompt.avoid or any(given is not None for given in (method, max_iterations, init, scribbles)):
        raise InputError(
            "A model takes only boxes and points. Leave out the other prompts and the method's settings."
        )
    return segment_learned(images, model, prompt, structures, settings.seed, progress or silent)


def correct(
    scan: Source,
    mask: Source,
    *,
    points: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    scribbles: Source | None = None,
    label: int | str | None = None,
    progress: Progress | None = None,
) -> Segmentation:
    """Mend one structure of a mask where it disagrees with the marks, and leave the rest as it is.

    A mark on the object adds the part that it lies in, however large, and one on the background takes its
    part away. Pass all the marks so far: those that the mask already obeys help to place the new ones.

    Args:
        scan: The scan that the mask lies on.
        mask: A mask or a label map, from any source. Its values and names are kept.
        points: Clicks in the structure.
        exclude: Clicks on what to leave out.
        scribbles: An image with 1 on the structure, 2 on the background and 0 elsewhere.
        label: The value or name of the structure, if the mask holds several. A new value starts one.
        progress: Called with a ``Step`` now and then. Raise ``Cancelled`` from it to stop.

    Returns:
        The whole mask, mended, with every structure that it holds.

    Raises:
        InputError: If the scan or a mark cannot be used, or if it is unclear which structure is meant.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> disc = np.hypot(*np.indices((64, 64)) - 30) < 12
        >>> half = disc & (np.arange(64) < 30)
        >>> ps.evaluate(ps.correct(100.0 * disc, half, points=[(30, 36)]).mask, disc)[1].dice > 0.98
        True
    """
    image = image_of(scan)
    strokes = None if scribbles is None else prompt_mask(scribbles, image)
    prompt = parse(image.grid, points=points, exclude=exclude, scribbles=strokes)
    given = prompt_mask(mask, image)
    labels = image.with_array(as_labels(array_on(image.grid, given, "mask"), "mask"), given.names)
    return correct_guided(image, labels, label, prompt, progress or silent)


def tissue(
    scan: Source | Sequence[Source],
    *,
    classes: int = 3,
    mask: Source | None = None,
    method: str = "hmrf",
    bias: bool = True,
    progress: Progress | None = None,
) -> Classification:
    """Sort voxels into classes of intensity, labelled from 1 by rising mean. It does not strip skulls.

    Args:
        scan: An image, or a list of aligned channels. The first channel orders the classes.
        classes: How many classes.
        mask: Classify only where this is above 0. By default, everywhere but a constant background.
        method: "hmrf", which heeds a voxel's neighbours, or plain "fcm".
        bias: Estimate and remove a smooth multiplicative field.
        progress: Called with a ``Step`` now and then. Raise ``Cancelled`` from it to stop.

    Returns:
        The classes as a ``mask``, their sizes and intensities, and on demand their probabilities, the bias
        field and the corrected scan.

    Raises:
        InputError: If the scan is blank, or has fewer distinct intensities than classes.

    References:
        Hmida et al., as for ``segment``: its fuzzy c-means and HMRF-EM.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> scan = np.repeat([50.0, 100, 150], 20) + np.random.default_rng(0).normal(0, 3, (40, 60))
        >>> [each.voxels for each in ps.tissue(scan, bias=False).structures]
        [800, 800, 800]
    """
    images = channels(scan)
    inside = None if mask is None else array_on(images[0].grid, prompt_mask(mask, images[0]), "mask") > 0
    return classify_scan(images, inside, int(in_range("classes", classes)), method, bias, progress or silent)


def train(
    cases: Cases,
    masks: str | PathLike[str] | None = None,
    *,
    labels: Wanted | None = None,
    allow_overlap: bool = False,
    method: str = "hybrid",
    intensity: str | None = None,
    spacing: ArrayLike | None = None,
    series: str | int | None = None,
    volume: int | None = None,
    resample: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> Model:
    """Learn structures from labelled scans, one or more.

    Every setting is derived from the cases, which may differ in spacing, orientation and field of view.
    They must all be 2-D or all 3-D, with the same channels. Files are read as needed, and not kept.

    Args:
        cases: Pairs of a scan and its labels, as images, arrays or paths. A scan may be a list of channels.
            Or a folder of scans, in any layout that ``priorseg train`` takes.
        masks: With a folder of scans, the folder of their labels; the same one by default.
        labels: The values or names to learn, or a mapping from them to new names, as in
            ``{5: "liver", "Milz,spleen_ct": "spleen"}``; every structure by default.
        allow_overlap: Give voxels that lie in two structures to the smaller one, and do not refuse.
        method: "hybrid", or the published "wavelet-pso".
        intensity: "hu" keeps intensities absolute and "relative" scales each scan by its own. By default
            it is "hu" if the files say CT, or if every scan has values well below zero.
        spacing: As for ``read``, as are ``series``, ``volume`` and ``resample``.
        seed: Seeds every random choice.
        progress: Called with a ``Step`` now and then. Raise ``Cancelled`` from it to stop.

    Returns:
        A model for ``segment`` and ``batch``. The same cases and seed give the same one.

    Raises:
        InputError: Before any training, naming every case that cannot be used.

    References:
        Afifi, Nakaguchi and Tsumura, "Shape prior segmentation of medical images using particle swarm
        optimization": the method "wavelet-pso", and the hybrid's shape space.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> def case(radius):
        ...     disc = np.hypot(*np.indices((32, 32)) - 16) < radius
        ...     return 100.0 * disc, disc
        >>> model = ps.train([case(8), case(10)], labels={1: "disc"})
        >>> scan, truth = case(9)
        >>> ps.evaluate(ps.segment(scan, model=model).mask, truth)[1].dice > 0.95
        True
    """
    listed = _listed(cases, masks, Options(spacing, series, volume, resample), named=labels is None)
    pairs, names = gather(listed, labels, allow_overlap)
    from priorseg.learned.training import train_model

    return train_model(pairs, names, method, intensity, seed, progress or silent)


def validate(
    cases: Cases,
    masks: str | PathLike[str] | None = None,
    *,
    labels: Wanted | None = None,
    allow_overlap: bool = False,
    subjects: Sequence[Hashable] | None = None,
    method: str = "hybrid",
    intensity: str | None = None,
    spacing: ArrayLike | None = None,
    series: str | int | None = None,
    volume: int | None = None,
    resample: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> dict[int, list[float]]:
    """Estimate the Dice of ``train`` on new scans, by cross-validation in up to four folds.

    Each fold trains a model. Up to 2 GiB of decoded scans stay in memory meanwhile.

    Args:
        cases: As for ``train``, as are all the other arguments but ``subjects``.
        subjects: Each case's subject, so that one person's scans stay in one fold. By default, every pair
            is another person, and in folders the files' names tell.

    Returns:
        For each label, fold by fold, the out-of-fold Dice of every case that holds it. A case that lacks it
        counts as 0 if it is found there all the same, unless the case's labels may be incomplete.

    Raises:
        InputError: If there are fewer than two subjects, or as ``train`` does.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> def case(radius):
        ...     disc = np.hypot(*np.indices((32, 32)) - 16) < radius
        ...     return 100.0 * disc, disc
        >>> scores = ps.validate([case(8), case(9), case(10)], subjects=["a", "b", "a"], method="wavelet-pso")
        >>> len(scores[1]), min(scores[1]) > 0.8
        (3, True)
    """
    listed = _listed(cases, masks, Options(spacing, series, volume, resample), named=labels is None)
    pairs, names = gather(listed, labels, allow_overlap)
    if subjects is not None:
        if len(subjects) != len(pairs):
            raise InputError(f"Expected a subject for each of the {len(pairs)} cases, got {len(subjects)}.")
        pairs = [replace(case, subject=str(subject)) for case, subject in zip(pairs, subjects, strict=True)]
    from priorseg.learned.validation import cross_validate

    return cross_validate(pairs, names, method, intensity, seed, progress or silent)


def _listed(cases: Cases, masks: str | PathLike[str] | None, options: Options, named: bool) -> list[Case]:
    if isinstance(cases, str | PathLike):
        return cases_in(Path(cases), Path(masks or cases), options, named)
    if masks is not None:
        raise InputError("A folder of labels goes with a folder of scans. Give two folders, or only pairs.")
    return [Case.of(pair, number, options) for number, pair in enumerate(cases, 1)]
