"""Whether a signal is there at all. No logit takes part, so an attack cannot win by "no signal"."""

import math

import torch
from torch import Tensor

_PARTS = 8
_FFT = 256


def hopping_present(power: Tensor, looks: int) -> Tensor:
    """[batch, frames, bins] of power, from `looks` independent FFTs, to bool [batch].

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
    spread = math.sqrt(_PARTS / looks)
    return torch.logical_or(above_usual > 1 + 4.6 * spread + 6 * spread**2, above_lowest > math.exp(5.6 * spread))


def signal_present(iq: Tensor) -> Tensor:
    """complex64 [batch, n] to bool [batch], for models that may classify signals that do not hop.

    Besides a hopper, it accepts an envelope that is steadier than noise plus one tone can explain.
    """
    looks = iq.shape[1] // _FFT
    envelope = iq.real.square() + iq.imag.square()
    mean = envelope.mean(1, keepdim=True)
    kurtosis = (envelope / mean).square().mean(1)
    size = min(_FFT, iq.shape[1])
    frames = iq.unfold(1, size, size) * torch.hann_window(size, device=iq.device)
    power = torch.view_as_real(torch.fft.fft(frames)).square().sum(3)
    spectrum = power.sum(1)
    neighbourhood = torch.stack([spectrum.roll(shift, 1) for shift in range(-2, 3)]).sum(0)
    tone_share = neighbourhood.amax(1) / spectrum.sum(1)
    modulated = kurtosis < 2 - tone_share.square() - 0.1 - 5 / math.sqrt(iq.shape[1])
    return modulated | hopping_present(power, looks) if looks >= 2 * _PARTS else modulated
