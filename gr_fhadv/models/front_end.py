"""The differentiable step from IQ samples to a spectrogram, which is part of every network."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gr_fhadv.errors import require
from gr_fhadv.waveform.plan import HopPlan

BINS = 64  # across the plan's bands, as in the paper's Table 2
_SMOOTHED_FRAMES = 64  # power is averaged over a 64th of a window: in the paper's plan 80 us, about a symbol


@dataclass(frozen=True)
class FrontEndSettings:
    """A `window` of samples gives `frames` rows of BINS bins from `first_bin` on.

    Hann FFTs of `fft` samples lie `fft / overlap` apart.
    """

    window: int
    fft: int
    overlap: int
    first_bin: int
    frames: int

    def __post_init__(self) -> None:
        require(
            self.overlap in (1, 2) and BINS <= self.fft <= self.window // 16 and self.window <= 1 << 22,
            f"no front end fits these settings: {self}; the bands may be too narrow for the hop rates",
        )


def power_of(values: Tensor) -> Tensor:
    """The squared magnitude of complex values."""
    return torch.addcmul(values.real * values.real, values.imag, values.imag)


def _keep_band(ctx: Any, band: Tensor, front_end: "FrontEnd") -> Tensor:
    """The power of complex [batch, FFTs, BINS], which is saved for `_band_slope`."""
    ctx.front_end = front_end
    ctx.save_for_backward(front_end.without_dc(band))
    return power_of(band)


def _band_slope(ctx: Any, slope: Tensor) -> Tensor:
    """The gradient by the complex bins, from `slope`, the gradient by their power."""
    front_end: FrontEnd = ctx.front_end
    return front_end.without_dc(ctx.saved_tensors[0] * (2 * slope))


def hann_taps(spectra: Tensor) -> Tensor:
    """In frequency a Hann window is three taps, up to a factor: complex [..., n] to [..., n - 2]."""
    parts = torch.view_as_real(spectra).flatten(-2)
    tapered = (parts[..., :-4] + parts[..., 4:]).sub_(parts[..., 2:-2], alpha=2)
    return torch.view_as_complex(tapered.unflatten(-1, (-1, 2)))


class _BandPower(torch.autograd.Function):
    """Power of some bins of short FFTs. Its own backward makes a third of autograd's passes over memory."""

    @staticmethod
    def forward(ctx: Any, iq: Tensor, front_end: "FrontEnd") -> Tensor:
        fft = front_end.settings.fft
        frames = torch.view_as_real(iq).flatten(1).unfold(1, 2 * fft, 2 * front_end.stride) * front_end.taper
        spectrum = torch.fft.fft(torch.view_as_complex(frames.unflatten(2, (fft, 2))))
        return _keep_band(ctx, torch.cat([spectrum[..., part] for part in front_end.parts], 2), front_end)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None]:
        front_end: FrontEnd = ctx.front_end
        settings, stride = front_end.settings, front_end.stride
        band = _band_slope(ctx, slope)
        spectrum = band.new_zeros(*band.shape[:2], settings.fft)
        pieces = band.split([part.stop - part.start for part in front_end.parts], 2)
        for part, piece in zip(front_end.parts, pieces, strict=True):
            spectrum[..., part] = piece
        frames = torch.view_as_real(torch.fft.ifft(spectrum, norm="forward")).flatten(2)
        frames *= front_end.taper
        if settings.overlap == 2:
            halves = frames
            frames = functional.pad(halves[..., : 2 * stride], (0, 0, 0, 1))
            frames[:, 1:] += halves[..., 2 * stride :]
        gradient = torch.view_as_complex(frames.view(len(frames), -1, 2))
        unused = settings.window - gradient.shape[1]
        return functional.pad(gradient, (0, unused)) if unused else gradient, None


class _TaperedPower(torch.autograd.Function):
    """The same power from untapered FFTs."""

    @staticmethod
    def forward(ctx: Any, spectra: Tensor, front_end: "FrontEnd") -> Tensor:
        return _keep_band(ctx, hann_taps(spectra), front_end)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None]:
        return hann_taps(functional.pad(_band_slope(ctx, slope), (2, 2))), None


class FrontEnd(nn.Module):
    """`power` and then `compress` turn a window into the picture that a network reads. It has no weights."""

    taper: Tensor

    def __init__(self, settings: FrontEndSettings) -> None:
        super().__init__()
        self.settings = settings
        self.stride = settings.fft // settings.overlap
        self.register_buffer("taper", torch.hann_window(settings.fft).repeat_interleave(2), persistent=False)
        first = settings.first_bin % settings.fft
        wrapped = max(first + BINS - settings.fft, 0)
        self.parts = [slice(first, first + BINS - wrapped), slice(0, wrapped)]
        # A Hann window spreads a constant over bins -1, 0 and 1.
        self.dc_bins = slice(max(-1 - settings.first_bin, 0), max(2 - settings.first_bin, 0))

    @classmethod
    def for_plan(cls, plan: HopPlan, frames: int) -> "FrontEnd":
        """The FFT is as long as lets BINS bins cover the plan's bands."""
        lower, upper = plan.span
        fft = 2 * math.floor(BINS / 2 * plan.sample_rate / (upper - lower) + 1e-9)
        overlap = 2 if plan.window // fft < frames else 1
        return cls(FrontEndSettings(plan.window, fft, overlap, round(lower / plan.sample_rate * fft), frames))

    def without_dc(self, band: Tensor) -> Tensor:
        """Remove a radio's DC spike, in place."""
        band[..., self.dc_bins] -= band[..., self.dc_bins].mean(1, keepdim=True)
        return band

    def power(self, iq: Tensor) -> Tensor:
        """complex64 [batch, window] to power [batch, FFTs, BINS]."""
        power: Tensor = _BandPower.apply(iq.resolve_conj().contiguous(), self)  # type: ignore[no-untyped-call]
        return power

    def power_from_spectra(self, spectra: Tensor) -> Tensor:
        """`power`, up to a factor, from untapered FFTs [batch, FFTs, BINS + 2] that begin one bin lower."""
        power: Tensor = _TaperedPower.apply(spectra, self)  # type: ignore[no-untyped-call]
        return power

    def compress(self, power: Tensor) -> Tensor:
        """[batch, FFTs, BINS] to [batch, 1, frames, BINS]: log(1 + power / mean), the same at any gain."""
        frames = self.settings.frames
        # With bins as channels, last in memory, smoothing over time runs on vectorised kernels.
        columns = power.unsqueeze(2).permute(0, 3, 1, 2)
        width = frames // _SMOOTHED_FRAMES
        if width > 1:
            box = power.new_ones(BINS, 1, width, 1)
            columns = functional.conv2d(columns, box, padding=(width // 2, 0), groups=BINS)
        if columns.shape[2] % frames:
            columns = functional.adaptive_avg_pool2d(columns, (frames, 1))
        smooth = columns.permute(0, 3, 2, 1)
        if smooth.shape[2] > frames:
            smooth = smooth.unflatten(2, (frames, -1)).sum(3)
        return torch.log1p(smooth / smooth.mean((2, 3), keepdim=True).clamp_min(1e-30))
