"""A network's weights as an ONNX file, and back."""

import io
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch

from priorseg.networks.encoding import CHANNELS
from training.unet import UNet


def export(network: UNet, ndim: int, path: Path) -> None:
    """Write the network for windows of any size, with its weights as 16-bit floats."""
    buffer, sides = io.BytesIO(), {2 + axis: f"side{axis}" for axis in range(ndim)}
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, CHANNELS, *[32] * ndim),),
        buffer,
        dynamo=False,
        opset_version=17,
        input_names=["windows"],
        output_names=["logits", "dice"],
        dynamic_axes={"windows": {0: "batch", **sides}},
    )
    model = onnx.load_from_string(buffer.getvalue())
    for tensor in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.ndim > 1:
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    onnx.save(model, path)


def restore(network: UNet, path: Path) -> None:
    """Load what ``export`` wrote. It keeps the name of every tensor but the convolutions' kernels."""
    graph = onnx.load(path).graph
    tensors = {
        each.name.removesuffix(".half"): torch.tensor(onnx.numpy_helper.to_array(each))
        for each in graph.initializer
    }
    for convolution, norm in pairwise(graph.node):
        if norm.op_type == "BatchNormalization":
            name = norm.input[1].replace(".norm", "")
            tensors[name] = tensors.pop(convolution.input[1]).movedim(1, -1).flatten(1)
    network.load_state_dict(tensors)
