"""Noise that only an attack's gradient sees, against gradient masking.

A network's gradient is often zero where the spectrum is empty, although a change there would move it. Seen through
noise, those cells have a gradient again. Success is always judged without the dither.
"""

import math
from functools import singledispatch
from typing import cast

import torch
from torch import Tensor

from gr_fhadv.models.base import Model, SpectrogramModel
from gr_fhadv.models.front_end import BINS
from gr_fhadv.models.stand_ins import hooked
from gr_fhadv.waveform.channel import unit_noise

# Both levels gave the most wins on validation windows of the shipped networks.
_SAMPLE_RMS = 14.0  # relative to the window's
_PICTURE_RMS = 0.8  # in the spectrogram's logarithmic units
_PICTURE_ROWS = 64  # the front end smooths over time, and so would average finer noise away


@singledispatch
def dithered_logits(model: Model, iq: Tensor, strength: float, seed: int) -> Tensor:
    """complex [batch, n] to logits. A strength of 1 is about the most that helps. One draw serves all rows."""
    if strength and isinstance(model, SpectrogramModel):
        return logits_from_power(model, model.front_end.power(iq), strength, seed)
    if len(model.members) > 1:
        return torch.stack([dithered_logits(member, iq, strength, seed) for member in model.members]).mean(0)
    if strength and (networks := spectrogram_networks(model)):  # behind a defence
        with hooked(networks, after=lambda network, given, _: dithered_logits(network, given, strength, seed)):
            return cast(Tensor, model(iq))
    if strength:
        rms = torch.linalg.vector_norm(iq.detach(), dim=1, keepdim=True) / math.sqrt(model.window)
        # Noise this strong helps only if it is the same at every step, so the seed is left out.
        iq = iq + _SAMPLE_RMS * strength * rms * unit_noise(model.window, 0).to(iq.device)
    return cast(Tensor, model(iq))


def spectrogram_networks(model: Model) -> list[SpectrogramModel]:
    """Our own networks within a model, such as an ensemble or a defence."""
    return [part for part in model.modules() if isinstance(part, SpectrogramModel)]


def logits_from_power(model: SpectrogramModel, power: Tensor, strength: float, seed: int) -> Tensor:
    """From the front end's power [batch, FFTs, BINS]. Noise on the samples would only dim the signal there."""
    picture = model.front_end.compress(power)
    if strength:
        noise = torch.randn(_PICTURE_ROWS, BINS, generator=torch.Generator().manual_seed(seed))
        noise = noise.repeat_interleave(model.frames // _PICTURE_ROWS, 0).to(picture.device)
        picture = picture.add(noise, alpha=_PICTURE_RMS * strength)
    return model.network(picture)
