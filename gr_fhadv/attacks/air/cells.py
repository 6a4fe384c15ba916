"""Time-frequency cells, one a channel: a perturbation made from them cannot leave its band."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.waveform.modulation import tone
from gr_fhadv.waveform.plan import HopPlan

_EDGE = 1.4  # cells nearer than this many spacings to a band's edge would spill over it


@cache
def rise(step: int, device: torch.device) -> Tensor:
    """[2 * step]: half a Hann window, with each value twice, for interleaved I and Q."""
    with torch.inference_mode(False):
        return torch.hann_window(2 * step, device=device)[:step].repeat_interleave(2)


def cross_fade(frames: Tensor, step: int) -> Tensor:
    """Real [frames, 2 * step] (or [frames, 1]) to [frames - 1, 2 * step]: each frame fades into the next."""
    return torch.lerp(frames[:-1], frames[1:], rise(step, frames.device))


def interleaved(blocks: Tensor) -> Tensor:
    """complex [n, step] as real [n, 2 * step]. Real factors are several times faster on these."""
    return torch.view_as_real(blocks).flatten(1)


def paired(values: Tensor) -> Tensor:
    """The inverse of `interleaved`."""
    return torch.view_as_complex(values.unflatten(1, (-1, 2)))


def tones_of(spectra: Tensor) -> Tensor:
    """complex [frames, step] amplitudes of FFT bins to [frames - 1, step] samples."""
    return paired(cross_fade(interleaved(torch.fft.ifft(spectra, norm="forward")), spectra.shape[1]))


class CellGrid:
    """Frame t peaks at sample t * step and fades to zero one step either way.

    A cell that keeps its value from frame to frame is a pure tone of that amplitude on a channel's centre.
    Cells are [frames, width], counted from each frame's own band.
    """

    def __init__(self, plan: HopPlan, device: torch.device) -> None:
        labels = range(len(plan.classes))
        self.plan, self.device = plan, device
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
        self.first_hz = (plan.span[0] + (first.double() + 0.5) * spacing).tolist()  # of each class's first cell
        self._carrier = torch.from_numpy(tone(self._lowest, 0, self.step)).to(device)
        self.window_frames = math.ceil(plan.window / self.step)

    def _frame_turns(self, first_frame: int, frames: int, device: torch.device) -> Tensor:
        return torch.from_numpy(tone(self._lowest * self.step, first_frame, frames)).to(device)[:, None]

    def synthesise(self, cells: Tensor, classes: Tensor, first_frame: int) -> Tensor:
        """complex [frames, width], in the bands of `classes` [frames], to [frames - 1, step] samples."""
        spectra = cells.new_zeros(len(cells), self.step).scatter(1, self.columns[classes], cells)
        return tones_of(spectra) * (self._frame_turns(first_frame, len(cells) - 1, cells.device) * self._carrier)

    def analyse(self, blocks: Tensor, first_frame: int) -> Tensor:
        """[frames - 1, step] samples to each frame's complex cells in all bands, [frames, cells]."""
        lowered = blocks * self._carrier.conj()
        rising = paired(interleaved(lowered) * rise(self.step, blocks.device))
        frames = functional.pad(lowered.sub_(rising), (0, 0, 0, 1))
        frames[1:].add_(rising, alpha=complex(self._frame_turns(1, 1, blocks.device)))
        spectrum: Tensor = torch.fft.fft(frames)[:, : self._span]
        return spectrum * (self._frame_turns(first_frame, len(frames), blocks.device).conj() / self.step)
