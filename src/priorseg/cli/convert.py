"""``priorseg convert``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from priorseg.cli.options import AllowOverlap, Label, Overwrite, Reading, with_reading
from priorseg.cli.targets import Targets


@with_reading
def convert(
    source: Annotated[
        Path, Argument(metavar="IN", help="A scan or a mask, in any format that priorseg reads.")
    ],
    output: Annotated[
        Path, Argument(metavar="OUT", help="The file to write. Its ending chooses the format.")
    ],
    reference: Annotated[
        Path | None, Option(metavar="SCAN", help="Place the mask on this scan's grid. DICOM output needs it.")
    ] = None,
    label: Label = None,
    allow_overlap: AllowOverlap = False,
    overwrite: Overwrite = False,
    *,
    reading: Reading,
) -> None:
    """Convert a scan or a mask to another format, and place a mask on its scan's grid.

    OUT may end with .nii, .nii.gz, .nrrd, .seg.nrrd, .mha, .png, .tif, .seg.dcm, .rtstruct.dcm or .stl.

    \b
    priorseg convert dicom_folder/ scan.nii.gz --series 3
    priorseg convert organs.nii.gz organs.seg.dcm --reference dicom_folder/
    priorseg convert RS.dcm liver.nii.gz --reference dicom_folder/ --label Liver
    """
    import priorseg as ps
    from priorseg.datasets.sources import channels
    from priorseg.io.files import check_ending
    from priorseg.io.options import Options

    check_ending(output)
    targets = Targets([output], [source, reference], overwrite)
    scan = channels(reference, Options(**reading))[0] if reference else None
    if scan:  # the series is the scan's
        reading["series"] = None
    image = ps.read(source, reference=scan, labels=label or None, allow_overlap=allow_overlap, **reading)
    with targets.writing():
        ps.write(output, image)
