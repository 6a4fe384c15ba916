"""The one place where a stream's perturbation is held to its power and peak limits."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.air.cells import CellGrid, power_of

_SAFELY = 0.9995  # room for rounding


def block_power(blocks: Tensor) -> Tensor:
    """complex [n, step] to mean power [n]."""
    return torch.square(torch.linalg.vector_norm(torch.view_as_real(blocks).flatten(1), dim=1)) / blocks.shape[1]


@dataclass(frozen=True)
class Limits:
    """`psr_db` caps the power in each window; `peak` caps amplitude, relative to the signal's RMS.

    Blocks come in whole windows. `signal` is [n, 2]: each block's nominal and its real signal power.
    """

    grid: CellGrid
    psr_db: float
    peak: float

    def fill(self, power: Tensor, signal: Tensor) -> Tensor:
        """[windows]: the gain that would just use up each window's budget, from [n] block powers."""
        frames = self.grid.window_frames
        supply = (signal * (signal[:, :1] > 0)).view(-1, frames, 2).sum(1).amin(1)
        spent = power.view(-1, frames).sum(1)
        share = _SAFELY * 10 ** (self.psr_db / 10) * supply / torch.where(spent > 0, spent, 1)
        return torch.where(spent > 0, share, 1).sqrt()

    def gains(self, delta: Tensor, signal: Tensor, most: float = 1.0) -> Tensor:
        """The gain, at most `most`, for each of the n + 1 edges of complex [n, step] blocks."""
        power = power_of(delta)
        highest = power.amax(1)
        window = self.fill(power.mean(1), signal).repeat_interleave(self.grid.window_frames)
        peak = torch.where(
            highest > 0, self.peak * (_SAFELY * signal[:, 0]).sqrt() * highest.clamp_min(1e-24).rsqrt(), most
        )
        padded = functional.pad(torch.minimum(window, peak).clamp_max(most), (1, 1), value=most)
        return torch.minimum(padded[1:], padded[:-1])

    def apply(self, delta: Tensor, signal: Tensor) -> Tensor:
        """Scale in place. Gains ramp from edge to edge, since steps would spread power out of band."""
        gains = self.gains(delta, signal)
        ramp = torch.linspace(0, 1, delta.shape[1], device=delta.device).repeat_interleave(2)
        torch.view_as_real(delta).flatten(1).mul_(torch.lerp(gains[:-1, None], gains[1:, None], ramp))
        return delta
