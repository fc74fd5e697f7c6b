import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from priorseg.networks.encoding import CHANNELS

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_command_resumes_and_writes_the_network_that_it_trained(ndim, tmp_path):
    from training.unet import UNet

    def train(steps):
        words = ["training.promptable", ndim, tmp_path, "--steps", steps, "--output", tmp_path / "network.onnx"]
        root = Path(__file__).parents[2]
        return subprocess.check_output([sys.executable, "-m", *map(str, words)], cwd=root, text=True)

    train(2)
    assert train(3).startswith("step 3:")
    state, network = torch.load(tmp_path / f"promptable{ndim}d.pt")[1][0], UNet(ndim).eval()
    assert state["context.norm.num_batches_tracked"] == 3
    network.load_state_dict(state)
    windows = torch.randn(1, CHANNELS, *[48] * ndim)
    written = onnxruntime.InferenceSession(str(tmp_path / "network.onnx")).run(None, {"windows": windows.numpy()})
    for ours, theirs in zip(written, network(windows), strict=True):
        assert np.abs(ours - theirs.detach().numpy()).max() < 0.01
