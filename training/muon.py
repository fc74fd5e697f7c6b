"""The Muon optimiser (Jordan et al., 2024). PyTorch's own works in bfloat16, which most CPUs crawl at."""

import math
from collections.abc import Iterable

import torch

_MOMENTUM = 0.95
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5  # of the Newton-Schulz iteration
_UPDATE_RMS = 0.2  # as AdamW's, so that one rate serves both


class Muon(torch.optim.Optimizer):
    """Steps each matrix along its momentum, with every singular value of that brought near 1."""

    def __init__(self, matrices: Iterable[torch.Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            update = _orthogonal(matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM))
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(update, alpha=group["lr"] * _UPDATE_RMS * math.sqrt(max(matrix.shape)))


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    matrix, (linear, cubic, quintic) = matrix / (matrix.norm() + 1e-7), _QUINTIC
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
