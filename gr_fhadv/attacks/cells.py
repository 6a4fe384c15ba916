"""Time-frequency cells, one a channel: a perturbation made from them cannot leave its band."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.waveform.modulation import tone
from gr_fhadv.waveform.plan import HopPlan

_EDGE = 1.4  # cells nearer than this many spacings to a band's edge would spill over it


class CellGrid:
    """Frame t peaks at sample t * step and fades to zero one step either way.

    A cell that keeps its value from frame to frame is a pure tone of that amplitude on a channel's centre.
    Cells are [frames, width], counted from each frame's own band.
    """

    def __init__(self, plan: HopPlan, device: torch.device) -> None:
        labels = range(len(plan.classes))
        self.plan = plan
        self.step = round(plan.sample_rate / min(map(plan.spacing, labels)))
        spacing = plan.sample_rate / self.step
        self._lowest = (plan.span[0] + spacing / 2) / plan.sample_rate
        edges = (torch.tensor([kind.band for kind in plan.classes], dtype=torch.float64) - plan.span[0]) / spacing
        first = edges[:, 0].round().long()
        self.width = int((edges[:, 1].round() - first).max())
        columns = first[:, None] + torch.arange(self.width)
        centres = columns + 0.5
        self.in_band = ((centres >= edges[:, :1] + _EDGE) & (centres <= edges[:, 1:] - _EDGE)).to(device)
        self.columns = (columns % self.step).to(device)  # [classes, width]
        self._span = min(int(columns.max()) + 1, self.step)
        self._rise = torch.hann_window(2 * self.step, device=device)[: self.step].repeat_interleave(2)
        self._carrier = torch.from_numpy(tone(self._lowest, 0, self.step)).to(device)
        self.window_frames = math.ceil(plan.window / self.step)

    def _frame_turns(self, first_frame: int, frames: int, device: torch.device) -> Tensor:
        return torch.from_numpy(tone(self._lowest * self.step, first_frame, frames)).to(device)[:, None]

    def synthesise(self, cells: Tensor, classes: Tensor, first_frame: int) -> Tensor:
        """complex [frames, width], in the bands of `classes` [frames], to [frames - 1, step] samples."""
        spectrum = cells.new_zeros(len(cells), self.step).scatter(1, self.columns[classes], cells)
        periodic = torch.view_as_real(torch.fft.ifft(spectrum, norm="forward")).flatten(1)
        blended = torch.lerp(periodic[:-1], periodic[1:], self._rise)
        carrier = self._frame_turns(first_frame, len(blended), cells.device) * self._carrier
        return torch.view_as_complex(blended.unflatten(1, (-1, 2))) * carrier

    def power(self, blocks: Tensor) -> Tensor:
        """[frames - 1, step] samples to each frame's power in the cells of all bands, [frames, cells]."""
        lowered = torch.view_as_real(blocks * self._carrier.conj()).flatten(1)
        rising = torch.view_as_complex((lowered * self._rise).unflatten(1, (-1, 2)))
        falling = torch.view_as_complex(lowered.unflatten(1, (-1, 2))) - rising
        frames = functional.pad(falling, (0, 0, 0, 1))
        frames[1:].add_(rising, alpha=complex(self._frame_turns(1, 1, blocks.device)))
        spectrum = torch.fft.fft(frames, norm="forward")[:, : self._span]
        return torch.addcmul(spectrum.real * spectrum.real, spectrum.imag, spectrum.imag)
