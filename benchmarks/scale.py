"""Every feature on tiny and huge inputs: through the library, the command and a batch, with peak memory."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import ndimage

import priorseg as ps
from benchmarks.stand_ins import Pair, coronal_kidneys
from benchmarks.tables import print_header, print_row
from benchmarks.tasks import pairs
from benchmarks.timing import command, command_with_memory, timed
from priorseg.image.box import Box
from priorseg.image.labels import main_pieces


def inputs(abdomen: list[Pair], model: ps.Model) -> Iterator[tuple[str, Pair, ps.Model]]:
    """A scan with one kidney as its truth, and a model for it. The pictures are enlarged or shrunk CT."""
    pictures = coronal_kidneys(abdomen[:6])
    for size in 64, 3000:
        resized = [
            tuple(
                ps.Image(ndimage.zoom(each.array.astype(np.uint8), size / 512, order=order))
                for each, order in zip(pair, (1, 0), strict=True)
            )
            for pair in pictures
        ]
        seconds, own = timed(partial(ps.train, resized[1:]), 1)
        scan, both = resized[0]
        print_row(f"{size}x{size}", "Training on five", seconds, "", "", "")
        yield f"{size}x{size}", (scan, scan.with_array(main_pieces(both.array > 0))), own
    scan, kidney = abdomen[0][0].array.astype(np.int16), abdomen[0][1].array == 3
    yield "512x512x117", (abdomen[0][0].with_array(scan), abdomen[0][0].with_array(kidney)), model
    thin, slices = abdomen[0][0].grid.affine * [1, 1, 117 / 1200, 1], np.arange(1200) * 117 // 1200
    yield (
        "512x512x1200",
        tuple(ps.Image(np.asfortranarray(each[..., slices]), thin) for each in (scan, kidney)),
        model,
    )


def measure(name: str, pair: Pair, model: ps.Model) -> None:
    scan, truth = pair
    ps.write("in/scan.nii.gz", scan)
    ps.write("truth.nii.gz", truth)
    model.save("model.psm")
    tight = Box.around(truth.array)
    box, click = tight.grown(np.multiply(tight.shape, 0.08)), np.argwhere(truth.array[tight.slices])
    click = click[len(click) // 3] + tight.low
    corners, point = ":".join(",".join(map(str, each)) for each in box), ",".join(map(str, click))
    segment = "segment", "in/scan.nii.gz", "-o", "mask.nii.gz", "--overwrite"
    features: dict[str, tuple[Any, tuple[str, ...], tuple[str, ...]]] = {
        "Box": (partial(ps.segment, scan, box=box), (*segment, f"--box={corners}"), ("list.csv",)),
        "Click": (partial(ps.segment, scan, points=[click]), (*segment, "--point", point), ()),
        "Model": (
            partial(ps.segment, scan, model=model),
            (*segment, "--model", "model.psm"),
            ("in", "--model", "model.psm"),
        ),
        "Tissue": (partial(ps.tissue, scan), ("tissue", *segment[1:]), ("in", "--tissue")),
        "Evaluate": (partial(ps.evaluate, truth, truth), ("evaluate", "truth.nii.gz", "truth.nii.gz"), ()),
        "Convert": (
            lambda: ps.write("a.nrrd", ps.read("in/scan.nii.gz")),
            ("convert", "in/scan.nii.gz", "a.nrrd"),
            (),
        ),
    }
    Path("list.csv").write_text(f"scan;box\nin/scan.nii.gz;{corners}\n")
    for feature, (call, words, batch) in features.items():
        seconds, megabytes = command_with_memory(*words)
        batched = (
            f"{timed(partial(command, 'batch', *batch, '-o', name + feature), 1)[0]:.1f}" if batch else ""
        )
        library = min(timed(call, 1)[0] for _ in range(2 if seconds < 3 else 1))
        print_row(name, feature, library, f"{seconds:.1f}", megabytes, batched)


def run(options: Namespace) -> None:
    abdomen = pairs(options.data / "btcv")
    model = options.models.four_organs()
    print_header("Input", "Feature", "Library, s", "Command, s", "Its peak, MB", "Batch of one, s")
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        for each in inputs(abdomen, model):
            measure(*each)
