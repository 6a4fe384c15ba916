"""VTCNN2 with the shapes of the paper's Table 2."""

import torch
from torch import Tensor, nn

from gr_fhadv.models.base import SpectrogramModel
from gr_fhadv.models.layers import Convolution


class VTCNN2(SpectrogramModel):
    """Table 2 gives (frames, features); here features are bins x filters: 64x8, 32x16, 8x16 and 2x64."""

    name = "vtcnn2"

    def build(self, classes: int) -> None:
        self.features = nn.Sequential(
            Convolution(1, 8, (5, 3), pool=True),
            nn.Dropout2d(0.01),
            Convolution(8, 16, (5, 3), (1, 2), pool=True),
            nn.Dropout2d(0.01),
            Convolution(16, 16, (7, 6), (1, 4), pool=True),
            nn.Dropout2d(0.01),
            Convolution(16, 64, (7, 4), (1, 4), pool=True),
            nn.Dropout(0.1),
        )
        dense = nn.Linear(4096, 256)
        # A hop means the same at any time, so start with equal weights for all 32 frames.
        with torch.no_grad():
            dense.weight.copy_(dense.weight[:, :128].repeat(1, 32))
        self.head = nn.Sequential(nn.Flatten(), dense, nn.ReLU(), nn.Linear(256, classes))

    def network(self, picture: Tensor) -> Tensor:
        # The factor keeps Adam's steps on 4,096 like-signed inputs from killing the dense units.
        logits: Tensor = self.head(self.features(picture).permute(0, 2, 3, 1) / 8)
        return logits
