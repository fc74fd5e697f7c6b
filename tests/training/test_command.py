import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from priorseg.networks.encoding import CHANNELS
from priorseg.networks.promptable import SIDES

torch = pytest.importorskip("torch")

from training.muon import Muon  # noqa: E402
from training.unet import UNet  # noqa: E402
from training.weights import restore  # noqa: E402


def assert_same_output(path, network, ndim):
    windows = torch.randn(1, CHANNELS, *[32] * ndim, generator=torch.Generator().manual_seed(0))
    written = onnxruntime.InferenceSession(str(path)).run(None, {"windows": windows.numpy()})
    for ours, theirs in zip(written, network.eval()(windows), strict=True):
        assert np.abs(ours - theirs.detach().numpy()).max() < 0.01


def test_the_command_resumes_and_writes_the_network_that_it_trained(tmp_path):
    def train(steps):
        words = [
            "training.promptable",
            "promptable2d",
            tmp_path,
            "--steps",
            steps,
            "--output",
            tmp_path / "n.onnx",
        ]
        root = Path(__file__).parents[2]
        return subprocess.check_output([sys.executable, "-m", *map(str, words)], cwd=root, text=True)

    train(2)
    assert train(3).startswith("step 3:")
    state, network = torch.load(tmp_path / "promptable2d.pt")[1][0], UNet(2)
    assert state["context.norm.num_batches_tracked"] == 3
    network.load_state_dict(state)
    assert_same_output(tmp_path / "n.onnx", network, 2)


@pytest.mark.parametrize("kind", SIDES, ids=lambda kind: kind.name)
def test_each_shipped_network_is_the_one_definition(kind):
    restore(network := UNet(kind.ndim), kind.path)
    assert_same_output(kind.path, network, kind.ndim)


def test_muon_steps_as_far_along_a_weak_direction_as_along_a_strong_one():
    matrix = torch.zeros(2, 25)
    matrix.grad = torch.eye(2, 25) * torch.tensor([[1.0], [0.05]])
    Muon([matrix], rate=1.0, weight_decay=0.0).step()
    assert matrix.diagonal().tolist() == pytest.approx([-1, -1], abs=0.35)
