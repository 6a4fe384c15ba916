"""The one place where a stream's perturbation is held to its power and peak limits."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.cells import CellGrid


def sliding_sum(values: Tensor, width: int) -> Tensor:
    """[n] to [n + width - 1]: the sum over every placing of a window that touches the values."""
    running = functional.pad(values.double(), (width, width - 1)).cumsum(0)
    return (running[width:] - running[:-width]).clamp_min(0)


def block_power(blocks: Tensor) -> Tensor:
    """complex [n, step] to mean power [n]."""
    return torch.linalg.vector_norm(torch.view_as_real(blocks).flatten(1), dim=1).square() / blocks.shape[1]


def measure(delta: Tensor) -> Tensor:
    """complex [n, step] to [n, 2]: each block's mean and peak power."""
    power = torch.addcmul(delta.real * delta.real, delta.imag, delta.imag)
    return torch.stack([power.mean(1), power.amax(1)], 1)


@dataclass(frozen=True)
class Limits:
    """psr_db caps the power in a window placed anywhere; `peak` caps amplitude, relative to the signal's RMS."""

    grid: CellGrid
    psr_db: float
    peak: float

    def gains(self, levels: Tensor, signal: Tensor, first_block: int) -> Tensor:
        """The gain, at most 1, for each of the n + 1 edges of n blocks.

        levels: [n, 2] from `measure`. signal: [n, 2], each block's nominal and its real signal power.
        """
        width, ratio = self.grid.window_frames, 10 ** (self.psr_db / 10)
        spent, nominal, real = levels[:, 0], signal[:, 0], signal[:, 1] * (signal[:, 0] > 0)
        supply = torch.minimum(sliding_sum(nominal, width + 1), sliding_sum(real, width + 1))
        typical = supply / sliding_sum(nominal > 0, width + 1).clamp_min(1)
        # One block more than a window covers windows that start between block edges.
        room = ratio * (width - 1) * typical / sliding_sum(spent, width + 1).clamp_min(1e-300)
        share = room.unfold(0, width + 1, 1).amin(1)
        # A window of the stream's own grid that a burst only partly fills gets only that part's budget.
        window = torch.arange(first_block, first_block + len(spent), device=spent.device) // width
        window = window - window[0]
        totals = spent.new_zeros(int(window[-1]) + 1, 3).index_add_(0, window, torch.stack([spent, nominal, real], 1))
        on_grid = 0.999 * ratio * totals[:, 1:].amin(1) / totals[:, 0].clamp_min(1e-38)
        peaks = 0.999 * self.peak**2 * nominal / levels[:, 1].clamp_min(1e-38)
        share = torch.minimum(torch.minimum(share.clamp_max(1).float(), on_grid[window]), peaks)
        padded = functional.pad(torch.where(spent > 0, share, 1).sqrt(), (1, 1), value=1)
        return torch.minimum(padded[1:], padded[:-1])


def apply_gains(delta: Tensor, gains: Tensor) -> Tensor:
    """Gains ramp from edge to edge, since a step would spread power out of band."""
    ramp = torch.linspace(0, 1, 2 * delta.shape[1], device=delta.device)
    parts = torch.view_as_real(delta).flatten(1) * torch.lerp(gains[:-1, None], gains[1:, None], ramp)
    return torch.view_as_complex(parts.unflatten(1, (-1, 2)))
