"""ResNet after O'Shea, Roy and Clancy, IEEE JSTSP 2018: residual stacks, then dense layers with SELU."""

import torch
from torch import Tensor, nn

from gr_fhadv.models.base import SpectrogramModel
from gr_fhadv.models.layers import Convolution


class _ResidualUnit(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(Convolution(width, width, (3, 3)), Convolution(width, width, (3, 3), relu=False))

    def forward(self, picture: Tensor) -> Tensor:
        return torch.add(picture, self[1](self[0](picture)))


def _stack(inputs: int, width: int, pool: tuple[int, int]) -> nn.Sequential:
    mix = Convolution(inputs, width, (1, 1), relu=False)
    return nn.Sequential(mix, _ResidualUnit(width), _ResidualUnit(width), nn.MaxPool2d(pool))


class ResNet(SpectrogramModel):
    name = "resnet"

    def build(self, classes: int) -> None:
        self.features = nn.Sequential(
            Convolution(1, 16, (12, 3), (8, 1)),
            Convolution(16, 16, (4, 4), (2, 2)),
            _stack(16, 16, (2, 2)),
            _stack(16, 32, (1, 2)),
            _stack(32, 32, (2, 2)),
            _stack(32, 32, (2, 1)),
        )
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(32 * 4, 128), nn.SELU(), nn.Linear(128, 128), nn.SELU(), nn.Linear(128, classes)
        )

    def network(self, picture: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(picture).mean(2))
        return logits
