"""Reading a 512x512x150 CT, as a DICOM series and as NIfTI, against SimpleITK."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import SimpleITK

import priorseg as ps
from benchmarks.tables import print_header, print_row
from benchmarks.timing import timed

_SLICES = 150


def lengthened(series: Path, folder: Path) -> None:
    """Repeat a real series, headers and all, until it has 150 slices."""
    paths = sorted(series.iterdir())
    for number in range(_SLICES):
        dataset = pydicom.dcmread(paths[number % len(paths)])
        dataset.ImagePositionPatient = [0, 0, f"{1.6 * number:.1f}"]
        dataset.SOPInstanceUID, dataset.InstanceNumber = pydicom.uid.generate_uid(), number + 1
        dataset.save_as(folder / f"IM{number}")


def simpleitk(path: Path) -> np.ndarray:
    names = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(names))


def run(options: Namespace) -> None:
    data = options.data
    print_header("Stored as", "Ours, s", "SimpleITK, s", "Ratio")
    with TemporaryDirectory() as name:
        # The stems differ, or SimpleITK would open the plain file in place of the gzipped one.
        paths = [Path(name, each) for each in ("series", "scan.nii.gz", "plain.nii")]
        paths[0].mkdir()
        lengthened(data / "ircadb" / "image", paths[0])
        for path in paths[1:]:
            ps.write(path, ps.read(paths[0]))
        for path in paths:
            assert np.array_equal(ps.read(path).array.T, simpleitk(path))
            ours, theirs = (timed(partial(read, path))[0] for read in (ps.read, simpleitk))
            print_row(path.name, ours, theirs, f"{ours / theirs:.2f}")
