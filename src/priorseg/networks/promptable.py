"""Running the promptable networks, which `training/` makes from generated scenes alone."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from priorseg.networks.encoding import View, encode


class Network(NamedTuple):
    """One of the shipped networks. A ``boxed`` one went on from the other to learn from boxes alone."""

    ndim: int
    boxed: bool

    @property
    def name(self) -> str:
        return f"{'boxed' if self.boxed else 'promptable'}{self.ndim}d"

    @property
    def path(self) -> Path:
        return Path(__file__).with_name(f"{self.name}.onnx")

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the windows on which it ended its training. It does worse on any other."""
        return (SIDES[self],) * self.ndim


SIDES = {Network(2, False): 96, Network(3, False): 48, Network(2, True): 80, Network(3, True): 40}


class Prediction(NamedTuple):
    """The logit that each voxel of a window is the object, and the Dice that the network expects."""

    logits: np.ndarray
    dice: float


def predict(network: Network, view: View) -> Prediction:
    """Run the network on one window."""
    logits, dice = _session(network).run(None, {"windows": encode(view)[None]})
    return Prediction(logits[0], float(1 / (1 + np.exp(-dice[0]))))


@cache
def _session(network: Network) -> Any:
    import onnxruntime

    # With no threads of its own, it survives a fork, and its sums do not depend on the number of cores.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(network.path), options, ["CPUExecutionProvider"])
