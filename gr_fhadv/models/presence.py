"""Whether a signal is there at all, for a model without a hop plan. No logit takes part."""

import math

import torch
from torch import Tensor

from gr_fhadv.models.front_end import power_of

_PARTS = 8
_FFT = 256


def normalised(iq: Tensor) -> Tensor:
    """complex64 [batch, n], with each row's largest I or Q value at 1, so that its squares cannot overflow.

    Values that are not finite become 0.
    """
    parts = torch.view_as_real(iq).nan_to_num(0, 0, 0)
    return torch.view_as_complex(parts / parts.abs().amax((1, 2), keepdim=True).clamp_min(1e-38))


def _spectrum_moves(power: Tensor) -> Tensor:
    """[batch, frames, bins] of power to bool [batch].

    In at least six of the window's eight parts, some bin must stand clear of its own usual level. Noise
    of any colour, steady tones and anything that merely switches on or off all fail that. A hopper that
    returns to a bin raises that bin's usual level, so it may instead stand far above its lowest, in all parts.
    """
    usable = power.shape[1] // _PARTS * _PARTS
    parts = power[:, :usable].unflatten(1, (_PARTS, -1)).sum(2)
    ordered = parts.sort(1).values
    # The floor keeps rounding errors beside a noiseless tone from counting as change.
    floor = 1e-3 * parts.amax((1, 2), keepdim=True)
    above_usual = (parts / (ordered[:, 2:5].mean(1, keepdim=True) + floor)).amax(2).kthvalue(3, 1).values
    above_lowest = (parts / (ordered[:, :1] + floor)).amax(2).amin(1)
    # Noise makes a part's power swing by `spread`. The multiples are tuned so that noise alone does not pass.
    spread = math.sqrt(_PARTS / power.shape[1])
    return torch.logical_or(above_usual > 1 + 4.6 * spread + 6 * spread**2, above_lowest > math.exp(5.6 * spread))


def signal_present(iq: Tensor) -> Tensor:
    """complex64 [batch, n] to bool [batch]: a hopper, or an envelope steadier than noise and one tone can explain."""
    iq = normalised(iq)
    envelope = power_of(iq)
    kurtosis = (envelope / envelope.mean(1, keepdim=True)).square().mean(1)
    size = min(_FFT, iq.shape[1])
    power = power_of(torch.fft.fft(iq.unfold(1, size, size) * torch.hann_window(size, device=iq.device)))
    spectrum = power.sum(1)
    neighbourhood = torch.stack([spectrum.roll(shift, 1) for shift in range(-2, 3)]).sum(0)
    tone_share = neighbourhood.amax(1) / spectrum.sum(1)
    # Noise with a tone has a kurtosis of 2 - tone_share ** 2; the rest allows for the estimates' errors.
    modulated = kurtosis < 2 - tone_share.square() - 0.1 - 5 / math.sqrt(iq.shape[1])
    return modulated | _spectrum_moves(power) if power.shape[1] >= 2 * _PARTS else modulated
