"""The air between a sender and a classifier of short windows, and the band that such a window occupies."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.errors import require
from gr_fhadv.waveform.channel import Channel, unit_noise
from gr_fhadv.waveform.impairments import BAND_REACH
from gr_fhadv.waveform.plan import HopPlan, SignalClass
from gr_fhadv.waveform.room import draw_room

_OCCUPIED = 0.99  # of the signal's power, the usual definition of occupied bandwidth
_SMOOTHING = 5  # bins
_FLOOR_QUANTILE, _ABOVE_FLOOR = 0.2, 8  # smoothed noise passes this in fewer than one bin of a thousand


def occupied_band(iq: Tensor) -> Tensor:
    """complex [rows, n] to bool [rows, n]: the FFT bins that hold 99% of the power that stands above the noise."""
    size = iq.shape[1]
    taper = torch.hann_window(size, device=iq.device)
    power = torch.fft.fft(iq / iq.abs().amax(1, keepdim=True).clamp_min(1e-30) * taper).abs().square()
    smooth = torch.stack([power.roll(shift - _SMOOTHING // 2, 1) for shift in range(_SMOOTHING)]).mean(0)
    floor = smooth.kthvalue(math.ceil(_FLOOR_QUANTILE * size), 1, keepdim=True).values
    # A signal that fills the band, or is deep in noise, has no floor to stand above: its stronger bins count.
    above = smooth > torch.minimum(_ABOVE_FLOOR * floor, smooth.amax(1, keepdim=True) / 2)
    order = (torch.arange(size, device=iq.device) + smooth.argmin(1, keepdim=True)) % size  # from the emptiest bin
    ordered = (power * above).gather(1, order)
    below, tail = ordered.cumsum(1), (1 - _OCCUPIED) / 2 * ordered.sum(1, keepdim=True)
    inside = (below > tail) & (below - ordered < below[:, -1:] - tail)
    return above & torch.zeros_like(inside).scatter_(1, order, inside)


def out_of_band_share(clean: Tensor, attacked: Tensor) -> Tensor:
    """[rows]: the share of each perturbation's power outside its window's `occupied_band`."""
    power: Tensor = torch.fft.fft(attacked - clean).abs().square()
    return ((power * ~occupied_band(clean)).sum(1) / power.sum(1)).nan_to_num(0)


@dataclass(frozen=True)
class WindowChannel:
    """What a window meets on its way to a classifier. Each trial draws anew, and the carrier's phase is always random.

    snr_db: of the added noise, over the whole sample rate; one value, or the (lowest, highest).
    timing: the largest shift either way, as a share of the window; 0.5 is any. A window has no neighbours, so the
    shift is circular. offset: the largest carrier error, in cycles a sample.
    room: the `room` preset, with its own carrier error. It needs the model's sample rate.
    """

    snr_db: float | tuple[float, float] = (5.0, 20.0)
    timing: float = 0.5
    offset: float = 1e-3
    room: bool = False

    def __post_init__(self) -> None:
        require(np.shape(self.snr_db) in ((), (2,)), "snr_db is one number, or the lowest and the highest")
        require(np.all(np.abs(self.snr_db) <= 200), "the SNR must lie from -200 to 200 dB")
        require(0 <= self.timing <= 0.5 and 0 <= self.offset <= 0.5, "timing and offset must lie from 0 to 0.5")

    def _draw(self, rng: np.random.Generator, sample_rate: float | None) -> Channel:
        snr_db, phase = rng.uniform(np.min(self.snr_db), np.max(self.snr_db)), rng.uniform(0, 2 * math.pi)
        if not self.room:
            return Channel(offset_hz=rng.uniform(-1, 1) * self.offset, phase=phase, snr_db=snr_db, sample_rate=1)
        require(sample_rate, "the room's echoes and carrier error need a rate: set the model's `sample_rate`")
        assert sample_rate
        # The preset places its receiver and its tone by a plan's bands, so here is one that fills the samples.
        classes = tuple(SignalClass(sample_rate / hop, (-0.4 * sample_rate, 0.4 * sample_rate)) for hop in (64, 128))
        room = draw_room(int(rng.integers(1 << 32)), HopPlan(sample_rate, sample_rate / 64, 4, classes), snr_db=snr_db)
        # Its receiver is tuned beside the signal, so the DC spike, at 0 Hz here, lies outside the window's samples.
        return replace(room, phase=phase, passband=None, tones=tuple(tone for tone in room.tones if tone[0]))

    def once(self, iq: Tensor, rms: Tensor, rng: np.random.Generator, sample_rate: float | None) -> Tensor:
        """complex [rows, n] through one draw, differentiably. Each row has its own noise; `rms` is [rows, 1]."""
        size, margin = iq.shape[1], min(BAND_REACH * self.room, iq.shape[1])
        delay = rng.uniform(-1, 1) * self.timing * size
        ramp = torch.exp(-2j * math.pi * delay * torch.fft.fftfreq(size, dtype=torch.float64)).to(iq.device, iq.dtype)
        shifted = torch.fft.ifft(torch.fft.fft(iq / rms.clamp_min(1e-30)) * ramp)
        around = functional.pad(shifted, (margin, margin), "circular") if margin else shifted
        noise = unit_noise(iq.numel(), int(rng.integers(1 << 32))).view(iq.shape).to(iq.device)
        return self._draw(rng, sample_rate)(around, noise, start=margin, count=size) * rms

    def hear(
        self, iq: Tensor, seed: int = 0, signal_power: Tensor | float = math.nan, sample_rate: float | None = None
    ) -> Tensor:
        """complex [rows, n], each row through a draw of its own.

        signal_power: to which the SNR refers, a number or [rows]; NaN takes the row's own power.
        """
        power = torch.fmin(torch.as_tensor(signal_power).to(iq.device, torch.float32), iq.abs().square().mean(1))
        rows, rng = zip(iq.split(1), power.sqrt()[:, None].split(1), strict=True), np.random.default_rng((seed, 1))
        return torch.cat([self.once(row, rms, rng, sample_rate) for row, rms in rows])
