"""A small network that keeps up with a stream."""

from torch import Tensor, nn

from gr_fhadv.models.base import SpectrogramModel
from gr_fhadv.models.layers import Convolution


class Compact(SpectrogramModel):
    name = "compact"
    frames = 64

    def build(self, classes: int) -> None:
        self.features = nn.Sequential(
            Convolution(1, 16, (4, 3), (2, 1)),
            Convolution(16, 16, (3, 3), (1, 2)),
            Convolution(16, 32, (3, 3), (2, 2)),
            Convolution(32, 32, (5, 3), (1, 2)),
        )
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(32 * 8, 64), nn.ReLU(), nn.Linear(64, classes))

    def network(self, picture: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(picture).mean(2))
        return logits
