"""``priorseg demo``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

_MR_BOXES = ("115,185:188,253", "286,194:352,254", "357,116:405,236", "119,106:164,162")


def demo(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Where to write scans, masks and pictures.")
    ] = Path("priorseg-demo"),
) -> None:
    """Try priorseg on a real MR slice and a synthetic CT. Needs no download."""
    import priorseg as ps
    from priorseg import samples
    from priorseg.image.box import Box

    def run(*arguments: str | Path) -> None:
        words = list(map(str, arguments))
        print(f"$ priorseg {shlex.join(words)}", flush=True)
        context.find_root().command.main(words, "priorseg", standalone_mode=False)
        print()

    def outputs(name: str) -> tuple[str | Path, ...]:
        return "-o", folder / f"{name}.nii.gz", "--preview", folder / f"{name}.png"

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
    for seed in 1, 2, 3:
        for kind, image in zip(("phantom_images", "phantom_labels"), samples.phantom(seed), strict=True):
            ps.write(folder / kind / f"phantom{seed}.nii.gz", image)
    ps.write(folder / "phantom_organs_truth.nii.gz", labels)
    names = (
        word for label, name in samples.PHANTOM_LABELS.items() for word in ("--label", f"{label}={name}")
    )
    run("train", folder / "phantom_images", folder / "phantom_labels", *names, "-o", folder / "organs.psm")
    run("segment", folder / "phantom.nii.gz", "--model", folder / "organs.psm", *outputs("phantom_organs"))
    run("evaluate", folder / "phantom_organs.nii.gz", folder / "phantom_organs_truth.nii.gz")
    print(f"Look at the pictures in {folder}.")
