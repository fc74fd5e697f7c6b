"""``priorseg demo``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

_MR_BOXES = ("115,185:188,253", "286,194:352,254", "357,116:405,236", "119,106:164,162")
_SEEDS = 1, 2, 3
_FILES = (
    *(f"{name}.nii.gz" for name in ("mr", "phantom", "phantom_truth", "phantom_organs_truth")),
    *(
        name + end
        for name in ("mr_organs", "phantom_kidney", "phantom_organs")
        for end in (".nii.gz", ".png")
    ),
    *(f"phantom_{kind}/phantom{seed}.nii.gz" for kind in ("images", "labels") for seed in _SEEDS),
    "organs.psm",
)


def demo(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Where to write scans, masks and pictures.")
    ] = Path("priorseg-demo"),
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files of an earlier demo that have been edited.")
    ] = False,
) -> None:
    """Try priorseg on a real MR slice and a synthetic CT. Needs no download."""
    import numpy as np

    import priorseg as ps
    from priorseg import samples
    from priorseg.io.receipts import Receipts

    def is_demo(_: Path) -> bool:
        scan = folder / "mr.nii.gz"
        return scan.exists() and np.array_equal(ps.read(scan), samples.mr_slice())

    receipts, files = Receipts(folder, folder / ".demo.json", is_demo), [folder / name for name in _FILES]
    receipts.check(files, overwrite)
    try:
        _show(context, folder)
    finally:
        receipts.note(files)


def _show(context: typer.Context, folder: Path) -> None:
    import priorseg as ps
    from priorseg import samples
    from priorseg.image.box import Box

    def run(*arguments: str | Path) -> None:
        words = list(map(str, arguments))
        print(f"$ priorseg {shlex.join(words)}", flush=True)
        if status := context.find_root().command.main(words, "priorseg", standalone_mode=False):
            raise typer.Exit(status)  # as after Ctrl-C
        print()

    def outputs(name: str) -> tuple[str | Path, ...]:
        return "-o", folder / f"{name}.nii.gz", "--preview", folder / f"{name}.png", "--overwrite"

    print("# A real MR slice: both kidneys, the spleen and a liver lesion, from a box each.")
    ps.write(folder / "mr.nii.gz", samples.mr_slice())
    run(
        "segment",
        folder / "mr.nii.gz",
        *(word for box in _MR_BOXES for word in ("--box", box)),
        *outputs("mr_organs"),
    )

    print("# A synthetic CT: its kidney from one click, scored against the known truth.")
    scan, labels = samples.phantom()
    kidney = labels.array == 2
    ps.write(folder / "phantom.nii.gz", scan)
    ps.write(folder / "phantom_truth.nii.gz", labels.with_array(kidney))
    click = ",".join(str((low + high) // 2) for low, high in zip(*Box.around(kidney), strict=True))
    run("segment", folder / "phantom.nii.gz", "--point", click, *outputs("phantom_kidney"))
    run("evaluate", folder / "phantom_kidney.nii.gz", folder / "phantom_truth.nii.gz")
    print("# Learn three organs from three synthetic patients, and find them in a fourth with no prompt.")
    for seed in _SEEDS:
        for kind, image in zip(("phantom_images", "phantom_labels"), samples.phantom(seed), strict=True):
            ps.write(folder / kind / f"phantom{seed}.nii.gz", image)
    ps.write(folder / "phantom_organs_truth.nii.gz", labels)
    names = (
        word for label, name in samples.PHANTOM_LABELS.items() for word in ("--label", f"{label}={name}")
    )
    model = folder / "organs.psm"
    run("train", folder / "phantom_images", folder / "phantom_labels", *names, "-o", model, "--overwrite")
    run("segment", folder / "phantom.nii.gz", "--model", model, *outputs("phantom_organs"))
    run("evaluate", folder / "phantom_organs.nii.gz", folder / "phantom_organs_truth.nii.gz")
    print(f"Look at the pictures in {folder}.")
