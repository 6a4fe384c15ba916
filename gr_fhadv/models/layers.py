"""The convolution that all networks are built from."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Pair = tuple[int, int]
_GROUP = 4


def _spread() -> Tensor:
    """[output bin, input bin, neighbouring group, tap]: where a 3-tap filter lands among groups of bins."""
    out_bin, in_bin, group, tap = torch.meshgrid(*map(torch.arange, (_GROUP, _GROUP, 3, 3)), indexing="ij")
    return (_GROUP * (group - 1) + in_bin - out_bin + 1 == tap).float()


class Convolution(nn.Module):
    """Convolution over (time, frequency), batch normalisation, max pooling of frame pairs, and ReLU.

    [batch, inputs, frames, bins] to [batch, outputs, frames / stride[0] (/ 2), bins / stride[1]].
    Filters are shared across frequency, since a hop looks the same in every channel.
    """

    spread: Tensor

    def __init__(
        self, inputs: int, outputs: int, kernel: Pair, stride: Pair = (1, 1), pool: bool = False, relu: bool = True
    ) -> None:
        super().__init__()
        self.padding = ((kernel[0] - stride[0] + 1) // 2, (kernel[1] - stride[1] + 1) // 2)
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, self.padding, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.pool, self.relu = pool, relu
        self._grouped = (inputs, kernel[1], stride[1]) == (1, 3, 1)
        self.register_buffer("spread", _spread(), persistent=False)

    def _convolve(self, picture: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not self._grouped:
            return functional.conv2d(picture, weight, bias, self.conv.stride, self.padding)
        if not torch.is_grad_enabled():  # without a backward pass, one channel laid out as the last is fastest
            frames, bins = picture.shape[2:]
            last = picture.contiguous().as_strided(picture.shape, (frames * bins, 1, bins, 1))
            return functional.conv2d(last, weight, bias, self.conv.stride, self.padding)
        # CPU kernels are slow on one input channel. Four bins as channels give the same numbers sooner.
        groups = picture[:, 0].unflatten(2, (-1, _GROUP)).contiguous().permute(0, 3, 1, 2)
        weight = torch.einsum("jigk,otk->joitg", self.spread, weight[:, 0]).flatten(0, 1)
        bias = None if bias is None else bias.repeat(_GROUP)
        out = functional.conv2d(groups, weight, bias, self.conv.stride, self.padding)
        return out.permute(0, 2, 3, 1).reshape(len(out), out.shape[2], picture.shape[3], -1).permute(0, 3, 1, 2)

    def forward(self, picture: Tensor) -> Tensor:
        weight, norm = self.conv.weight, self.norm
        if self.training:
            out: Tensor = norm(self._convolve(picture, weight, None))
        else:  # folding the normalisation into the weights saves a pass over the output
            assert norm.running_var is not None
            assert norm.running_mean is not None
            scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
            out = self._convolve(picture, weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale)
        if self.pool:  # max_pool2d spends most of its time on indices
            first, second = out.permute(0, 2, 3, 1).unflatten(1, (-1, 2)).unbind(2)
            larger = second + (first - second).relu_() if out.requires_grad else torch.maximum(first, second)
            out = larger.permute(0, 3, 1, 2)
        if not self.relu:
            return out
        return out.relu() if out.requires_grad else out.relu_()
