"""The experiments of both papers on our data, and what a user might pick instead."""

from argparse import Namespace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import priorseg as ps
from benchmarks import afifi, hmida
from benchmarks.tables import print_header, print_row
from benchmarks.tasks import ORGANS, folds, pairs
from benchmarks.timing import timed


def against_a_network(data: Path, count: int) -> None:
    from benchmarks import unet

    print_header(f"Mean Dice on {3 * count} patients", "Training, s", *ORGANS.values())
    rows = {"The hybrid": [], "U-Net, as long": [], "U-Net, ten times as long": []}
    for training, testing in list(folds(pairs(data / "btcv")))[:count]:
        seconds, model = timed(partial(ps.train, training, labels=ORGANS), 1)
        for times, found in zip((0, 1, 10), rows.values(), strict=True):
            network = unet.trained(training, list(ORGANS), times * seconds) if times else None
            for scan, truth in testing:
                mask = (
                    unet.predicted(network, scan, list(ORGANS))
                    if network
                    else ps.segment(scan, model=model).mask
                )
                scores = ps.evaluate(mask.array, truth)
                found.append([max(times, 1) * seconds, *(scores[label].dice for label in ORGANS)])
    for name, found in rows.items():
        seconds, *means = np.mean(found, axis=0).tolist()
        print_row(name, f"{seconds:.0f}", *means)


def run(options: Namespace) -> None:
    hmida.run(options.data, options.lesions)
    afifi.run(options.data)
    if find_spec("torch"):
        against_a_network(options.data, 1)
    else:
        print("\nThe U-Net needs PyTorch: pip install torch")
