"""Time-frequency cells, one a channel: a perturbation made from them cannot leave its band."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.waveform.modulation import tone
from gr_fhadv.waveform.plan import HopPlan

_EDGE = 1.4  # cells nearer than this many spacings to a band's edge would spill over it


def power_of(values: Tensor) -> Tensor:
    return torch.addcmul(values.real * values.real, values.imag, values.imag)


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

    def analyse(self, blocks: Tensor, first_frame: int) -> Tensor:
        """[frames - 1, step] samples to each frame's complex cells in all bands, [frames, cells]."""
        lowered = blocks * self._carrier.conj()
        rising = torch.view_as_complex((torch.view_as_real(lowered).flatten(1) * self._rise).unflatten(1, (-1, 2)))
        frames = functional.pad(lowered.sub_(rising), (0, 0, 0, 1))
        frames[1:].add_(rising, alpha=complex(self._frame_turns(1, 1, blocks.device)))
        spectrum: Tensor = torch.fft.fft(frames)[:, : self._span]
        return spectrum * (self._frame_turns(first_frame, len(frames), blocks.device).conj() / self.step)
