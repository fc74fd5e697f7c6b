"""Running the promptable networks, which `training/` makes from generated scenes alone."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from priorseg.networks.encoding import View, encode

SIDES = {2: 96, 3: 48}  # the voxels across a window, on which each network ended its training


class Prediction(NamedTuple):
    """The logit that each voxel of a window is the object, and the Dice that the network expects."""

    logits: np.ndarray
    dice: float


def weights_path(ndim: int) -> Path:
    return Path(__file__).with_name(f"promptable{ndim}d.onnx")


def predict(view: View) -> Prediction:
    """Run the network on one window."""
    logits, dice = _session(view.image.ndim).run(None, {"windows": encode(view)[None]})
    return Prediction(logits[0], float(1 / (1 + np.exp(-dice[0]))))


@cache
def _session(ndim: int) -> Any:
    import onnxruntime

    # With no threads of its own, it survives a fork, and its sums do not depend on the number of cores.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(weights_path(ndim)), options, ["CPUExecutionProvider"])
