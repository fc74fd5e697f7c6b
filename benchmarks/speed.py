"""Our time beside the fastest peer's, on the same input in the same process."""

import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
from skimage.segmentation import chan_vese

import priorseg as ps
from benchmarks.guided_cases import TIGHT, Case
from benchmarks.guided_peers import itk_chan_vese, morphological
from benchmarks.tables import print_header, print_row
from benchmarks.timing import blur_seconds, command, timed
from priorseg.metrics import dice

_KIDNEY = 3


def squared_error(image: np.ndarray, mask: np.ndarray) -> float:
    return float(sum(part.var() * part.size for part in (image[mask], image[~mask])))


def against_peers(case: Case) -> None:
    print_header("Work", "Peer", "Ours, s", "Peer, s", "Ratio", "Quality, ours and peer's")
    image = case.largest_slice().scan.array.astype(np.float64)
    theirs, peer_mask = timed(partial(chan_vese, image), 1)
    # scikit-image starts from this chessboard.
    board = np.multiply(*np.ix_(*(np.sin(np.pi / 5 * np.arange(n)) for n in image.shape))) > 0
    for start, prompt in ("a box", {"box": ((0, 0), image.shape)}), ("a chessboard", {"init": board}):
        ours, result = timed(partial(ps.segment, image, method="cv", **prompt))
        errors = squared_error(image, result.mask.array > 0) / squared_error(image, peer_mask)
        print_row(
            f"`cv`, 512x512, from {start}",
            "`chan_vese`",
            ours,
            theirs,
            f"{theirs / ours:.0f}x",
            f"squared error {errors:.2f} : 1",
        )

    box = case.box(TIGHT, np.random.default_rng(0))
    ours, result = timed(partial(ps.segment, case.scan, box=box))
    for name, peer in ("`morphological_chan_vese`", morphological), ("SimpleITK Chan-Vese", itk_chan_vese):
        theirs, peer_mask = timed(partial(peer, case.scan.array[box.slices]), 1)
        scores = dice(result.mask.array > 0, case.truth), dice(peer_mask, case.truth[box.slices])
        quality = "Dice {:.2f}, {:.2f}".format(*scores)
        print_row("`auto`, 3-D kidney, box", name, ours, theirs, f"{theirs / ours:.0f}x", quality)


def on_their_own(case: Case, folder: Path) -> None:
    blur, random, flat = blur_seconds(), np.random.default_rng(0), case.largest_slice()
    print_header("Work", "Seconds", f"Blurs of {blur:.2f} s")
    tall = ps.Image(np.asfortranarray(np.tile(case.scan.array, 10)), case.scan.grid.affine)
    box, click = case.box(TIGHT, random), [case.click(random)]
    ps.write(folder / "slice.png", flat.scan)
    corners = ":".join(",".join(map(str, corner)) for corner in flat.box(TIGHT, random))
    segment = partial(
        command, "segment", folder / "slice.png", "--box", corners, "-o", folder / "mask.png", "--overwrite"
    )
    works = {
        "Box on a slice": partial(ps.segment, flat.scan, box=flat.box(TIGHT, random)),
        "Click on a slice": partial(ps.segment, flat.scan, points=[flat.click(random)]),
        "Click in 3-D": partial(ps.segment, case.scan, points=click),
        "Box in 3-D, ten times the slices": partial(ps.segment, tall, box=box),
        "Click in 3-D, ten times the slices": partial(ps.segment, tall, points=click),
        "`priorseg --help`": partial(command, "--help"),
        "`priorseg segment`, 2-D, whole process": segment,
    }
    for name, work in works.items():
        seconds = timed(work)[0]
        print_row(name, seconds, f"{seconds / blur:.2f}")
    extra = timed(partial(segment, NUMBA_CACHE_DIR=str(folder / "empty")), 1)[0] - seconds
    print_row("Its first run, extra for compiling", extra, f"{extra / blur:.1f}")


def run(options: Namespace) -> None:
    folder = options.data / "btcv"
    scan, labels = (ps.read(folder / kind / "case0005.nii.gz") for kind in ("images", "labels"))
    case = Case(scan, labels.array == _KIDNEY)
    against_peers(case)
    with tempfile.TemporaryDirectory() as scratch:
        on_their_own(case, Path(scratch))
