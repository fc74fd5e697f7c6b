"""The promptable U-Net, for two dimensions or three."""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from priorseg.networks.encoding import CHANNELS

# Channels at 1/2, 1/4 and so on of the window's resolution, and the residual blocks on the way down.
_WIDTHS = {2: (32, 48, 80, 112), 3: (32, 48, 80)}
_BLOCKS = {2: (1, 1, 2, 1), 3: (0, 1, 2)}


class Convolution(nn.Module):
    """A convolution and its batch norm. The weights are a matrix, which is what Muon optimises."""

    def __init__(self, ndim: int, before: int, after: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.kernel, self.stride, self.padding = (*[size] * ndim, before), stride, (size - 1) // 2
        inputs = math.prod(self.kernel)
        self.weight = nn.Parameter(torch.randn(after, inputs) / math.sqrt(inputs))
        self.norm = (nn.BatchNorm2d if ndim == 2 else nn.BatchNorm3d)(after, momentum=0.03)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        convolve = functional.conv2d if len(self.kernel) == 3 else functional.conv3d
        weight = self.weight.view(-1, *self.kernel).permute(0, len(self.kernel), *range(1, len(self.kernel)))
        return self.norm(convolve(features, weight, None, self.stride, self.padding))


class Residual(nn.Module):
    def __init__(self, ndim: int, width: int) -> None:
        super().__init__()
        self.first, self.second = Convolution(ndim, width, width), Convolution(ndim, width, width)
        nn.init.constant_(self.second.norm.weight, 0.3)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return (features + self.second(self.first(features).relu())).relu()


class UNet(nn.Module):
    """From a batch of encoded windows, with sides that divide by 16, to logits and the Dice to expect."""

    def __init__(self, ndim: int) -> None:
        super().__init__()
        widths, self.axes = _WIDTHS[ndim], tuple(range(2, 2 + ndim))
        self.down = nn.ModuleList(
            nn.Sequential(
                Convolution(ndim, before, after, 2, 2),
                nn.ReLU(),
                *(Residual(ndim, after) for _ in range(blocks)),
            )
            for (before, after), blocks in zip(pairwise((CHANNELS, *widths)), _BLOCKS[ndim], strict=True)
        )
        self.context = Convolution(ndim, widths[-1], widths[-1], 1)
        self.narrow = nn.ModuleList(Convolution(ndim, wide, slim, 1) for slim, wide in pairwise(widths))
        self.up = nn.ModuleList(Convolution(ndim, width, width) for width in widths[:-1])
        self.logits = (nn.ConvTranspose2d if ndim == 2 else nn.ConvTranspose3d)(widths[0], 1, 2, 2)
        self.dice = nn.Sequential(nn.Linear(widths[-1] + widths[0] + 1, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        skips = []
        for stage in self.down:
            skips.append(features := stage(features))
        features = (features + self.context(features).mean(self.axes, keepdim=True)).relu()
        overall = features.mean(self.axes)
        for narrow, up, skip in zip(self.narrow[::-1], self.up[::-1], skips[-2::-1], strict=True):
            features = functional.interpolate(narrow(features), scale_factor=2.0) + skip
            features = (features + up(features)).relu()
        logits = self.logits(features).float()
        # The estimate learns from the outline, and never bends it.
        inside = logits.detach().sigmoid()
        sureness = (inside * inside).sum(self.axes) / (inside.sum(self.axes) + 1)
        summary = torch.cat([overall, features.detach().mean(self.axes), 8 * sureness - 6], dim=1)
        return logits[:, 0], self.dice(summary)[:, 0].float()
