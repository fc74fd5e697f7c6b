"""Tissue classes on BrainWeb, and their time, beside ANTs, DIPY and scikit-fuzzy."""

import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import priorseg as ps
from benchmarks.tables import print_header, print_row
from benchmarks.timing import command_with_memory, timed
from priorseg.metrics import dice

_WHITE_MATTER = 175  # in the noiseless scan


def scans(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    for name in "t1_pn3_rf20", "t1_pn5_rf20", "t1_pn0_rf0":
        yield f"`{name}`", (clean := ps.read(folder / f"{name}.nii.gz").array)
    x, y, z = np.ix_(*(np.linspace(-1, 1, n) for n in clean.shape))
    wave = np.sin(1.7 * x + 0.5) * np.cos(1.5 * y) + 0.5 * z
    wave = (wave - wave[clean > 0].min()) / np.ptp(wave[clean > 0]) - 0.5
    for noise, bias in (9, 0), (3, 40), (9, 40):
        real, imaginary = np.random.default_rng(0).normal(0, _WHITE_MATTER * noise / 100, (2, *clean.shape))
        rician = np.hypot(clean * (1 + wave * bias / 100) + real, imaginary) * (clean > 0)
        yield f"That with {noise}% noise, {bias}% bias", rician.astype(np.float32)


def atropos(scan: np.ndarray, n4: bool) -> np.ndarray:
    import ants

    image, mask = (ants.from_numpy(each.astype(np.float32)) for each in (scan, scan > 0))
    image = ants.n4_bias_field_correction(image, mask) if n4 else image
    return ants.atropos(image, mask, i="Kmeans[3]", m="[0.2,1x1x1]", c="[5,0]")["segmentation"].numpy()


def fuzzy(scan: np.ndarray) -> np.ndarray:
    from skfuzzy import cmeans

    centres, shares, *_ = cmeans(scan[scan > 0][None].astype(float), 3, 2, error=0.005, maxiter=1000, seed=0)
    labels = np.zeros(scan.shape, np.uint8)
    labels[scan > 0] = 1 + shares[centres[:, 0].argsort()].argmax(axis=0)
    return labels


def dipy(scan: np.ndarray) -> np.ndarray:
    from dipy.segment.tissue import TissueClassifierHMRF

    return TissueClassifierHMRF(verbose=False).classify(scan.astype(float), 3, 0.1, max_iter=5)[1]


def ours(scan: np.ndarray, **options: str | bool) -> np.ndarray:
    return ps.tissue(scan, **options).mask.array


# Each of our calls with the peer that does the same job.
RACES: list[tuple[str, Callable[[np.ndarray], np.ndarray], str, Callable[[np.ndarray], np.ndarray]]] = [
    ("`tissue()`", ours, "N4, Atropos", partial(atropos, n4=True)),
    ("`bias=False`", partial(ours, bias=False), "Atropos", partial(atropos, n4=False)),
    ("`bias=False`", partial(ours, bias=False), "DIPY", dipy),
    ('`method="fcm", bias=False`', partial(ours, method="fcm", bias=False), "scikit-fuzzy", fuzzy),
]


def run(options: Namespace) -> None:
    folder = options.data / "brainweb"
    truth, cases = ps.read(folder / "labels" / "phantom.nii.gz").array, dict(scans(folder / "images"))

    def scores(labels: np.ndarray) -> str:
        return ", ".join(f"{dice(labels == label, truth == label):.3f}" for label in (1, 2, 3))

    print_header("Scan", "`tissue()`: CSF, GM, WM", "`bias=False`")
    for name, scan in cases.items():
        print_row(name, scores(ours(scan)), scores(ours(scan, bias=False)))
    with tempfile.TemporaryDirectory() as scratch:
        cost = command_with_memory(
            "tissue",
            folder / "images" / "t1_pn3_rf20.nii.gz",
            "-o",
            f"{scratch}/classes.nii.gz",
            "--overwrite",
        )
    print("\nThe whole command takes {:.1f} s and {} MB.".format(*cost))
    if not options.ours_only:
        print_header(
            "Ours on `t1_pn3_rf20`", "Peer", "Ours, s", "Peer, s", "Ratio", "Our Dice", "Peer's Dice"
        )
        for name, call, peer_name, peer in RACES:
            (seconds, labels), (theirs, peer_labels) = (
                timed(partial(each, cases["`t1_pn3_rf20`"]), repeats)
                for each, repeats in ((call, 5), (peer, 1))
            )
            print_row(
                name,
                peer_name,
                seconds,
                theirs,
                f"{theirs / seconds:.0f}x",
                scores(labels),
                scores(peer_labels),
            )
