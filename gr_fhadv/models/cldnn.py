"""CLDNN after Sainath et al., ICASSP 2015: convolutions, a linear reduction, LSTMs, dense layers."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

from gr_fhadv.models.base import SpectrogramModel
from gr_fhadv.models.front_end import BINS
from gr_fhadv.models.layers import Convolution


class CLDNN(SpectrogramModel):
    name = "cldnn"

    def build(self, classes: int) -> None:
        self.features = nn.Sequential(
            Convolution(1, 16, (8, 3), (4, 1), pool=True),
            Convolution(16, 24, (5, 3), (1, 2)),
            Convolution(24, 32, (5, 3), (2, 2)),
            Convolution(32, 32, (5, 4), (1, 4)),
        )
        self.reduce = nn.Linear(32 * 4, 64)
        self.lstm = nn.LSTM(64 + BINS, 64, num_layers=2, batch_first=True)
        self.head = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, classes))

    def network(self, picture: Tensor) -> Tensor:
        # As in the original, the LSTM also sees the input, and the dense layers also see the convolutions.
        reduced = self.reduce(self.features(picture).permute(0, 2, 3, 1).flatten(2))
        coarse = functional.adaptive_avg_pool2d(picture, (reduced.shape[1], BINS))[:, 0]
        # cuDNN gives no input gradient for an LSTM in evaluation mode, and attacks need one.
        with torch.backends.cudnn.flags(enabled=self.training) if picture.is_cuda else nullcontext():
            memory, _ = self.lstm(torch.cat([reduced, coarse], 2))
        logits: Tensor = self.head(torch.cat([memory, reduced], 2).mean(1))
        return logits
