"""The public functions, which check their arguments and choose the job."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from priorseg.guided.job import segment_guided
from priorseg.guided.prompt import parse
from priorseg.guided.settings import Settings
from priorseg.image.image import Image, as_image
from priorseg.progress import Progress, silent
from priorseg.segmentation import Segmentation


def segment(
    scan: Image | ArrayLike,
    *,
    box: ArrayLike | None = None,
    points: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    init: Image | ArrayLike | None = None,
    scribbles: Image | ArrayLike | None = None,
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
    """Outline an object in a 2-D or 3-D scan. Prompts combine; coordinates are indices into the array.

    Args:
        scan: An image, or a bare array of 1 mm voxels.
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
        object_classes: Which of them are the object, from 1 by rising mean; likewise.
        max_iterations: The most iterations of the level set, 500 by default.
        seed: Seeds every random choice.
        progress: Called with a ``Step`` now and then. Raise ``Cancelled`` from it to stop.

    Raises:
        InputError: If the scan, a prompt or a parameter cannot be used.
    """
    scan = as_image(scan)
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
    prompts = parse(scan.grid, box, points, exclude, init, scribbles)
    return segment_guided(scan, prompts, settings, progress or silent)
