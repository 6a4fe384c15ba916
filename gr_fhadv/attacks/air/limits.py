"""The one place where a stream's perturbation is held to its power and peak limits."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.air.cells import CellGrid, interleaved, rise
from gr_fhadv.models.front_end import power_of

_SAFELY = 0.9995  # room for rounding


def block_power(blocks: Tensor) -> Tensor:
    """complex [n, step] to mean power [n]."""
    return torch.square(torch.linalg.vector_norm(interleaved(blocks), dim=1)) / blocks.shape[1]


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

    def gains(self, delta: Tensor, signal: Tensor, most: float = 1.0) -> tuple[Tensor, Tensor]:
        """For complex [n, step] blocks: their power [n], and the gain, at most `most`, at the two ends of each [n, 2].

        Neighbours in a window share the gain where they meet, since steps would spread power out of band.
        """
        power, frames = block_power(delta), self.grid.window_frames
        gains = self.fill(power, signal).clamp_max(most)[:, None].repeat(1, frames).flatten()
        allowed = self.peak * (_SAFELY * signal[:, 0]).sqrt()
        # I and Q alone are quick to search, and show that most blocks cannot reach the peak.
        highest = torch.maximum(interleaved(delta).amax(1), -interleaved(delta).amin(1)) * math.sqrt(2)
        if len(near := (highest * gains > allowed).nonzero()[:, 0]):
            gains[near] = torch.minimum(gains[near], allowed[near] * power_of(delta[near]).amax(1).rsqrt())
        padded = functional.pad(gains.view(-1, frames), (1, 1), value=most)
        return power, torch.minimum(padded[:, 1:], padded[:, :-1]).unfold(1, 2, 1).flatten(0, 1)

    def add(self, delta: Tensor, blocks: Tensor, signal: Tensor) -> float:
        """Hold `delta` to the limits and add `blocks` to it, in place. Returns the energy that was left of it."""
        power, gains = self.gains(delta, signal)
        parts, (first, last) = interleaved(delta), gains.split(1, 1)
        if len(ramps := (first != last).nonzero()[:, 0]):
            parts[ramps] *= torch.lerp(first[ramps], last[ramps], rise(delta.shape[1], delta.device))
            power[ramps], first = block_power(delta[ramps]), first.index_fill(0, ramps, 1)
        torch.addcmul(interleaved(blocks), parts, first, out=parts)
        return float(power @ first[:, 0].square()) * delta.shape[1]
