"""Strong tones and bursts of noise, which mislead a network. Windows without them are left as they are."""

import numpy as np
import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional

from gr_fhadv.models.screen.view import Array, HopView, Picture
from gr_fhadv.waveform.channel import unit_noise
from gr_fhadv.waveform.modulation import tone

_LEAST_TONE = 0.25  # of the hops' power. Networks are trained with tones up to 1; an attack's, up to 0.1, must stay.
_ABOVE_NOISE = 3.0  # a weaker tone is lost in the noise anyway
_LEAST_PURITY = 0.6  # share of a bin's steady power in one spectral line; BPSK has under 0.3
_MOST_TONES = 4
_PADDING = 8  # of the FFT over a bin's frames, which finds a tone's frequency
_TRACKING = 16  # frames each way over which a tone's amplitude and phase are averaged; it may have phase noise

# A noise burst's power in one bin, over the hops'. Measured on the shipped networks: they begin to err at the first
# figure, but in steady noise only at the second.
MISLEADING_BURST, DROWNING_BURST = 0.2, 0.9


def find_tones(view: HopView, picture: Picture) -> list[tuple[int, float]]:
    """The window and the frequency, in cycles a sample, of each pure tone that is strong beside the hops."""
    steady, frames = picture.steady, picture.spectra.shape[1]
    # A tone beats with whatever shares its bins, so its own swings must not count as hops.
    hops = (picture.parts - 4 * steady[:, None]).max(2).mean(1)
    least = np.maximum(_LEAST_TONE * hops, _ABOVE_NOISE * picture.noise)[:, None]
    inner = steady[:, 1:-1]
    peaks = (inner > least) & (inner >= steady[:, :-2]) & (inner > steady[:, 2:])
    found = []
    for window in np.flatnonzero(peaks.any(1)).tolist():
        columns = 1 + np.flatnonzero(peaks[window])
        for column in columns[np.argsort(-steady[window, columns])][:_MOST_TONES]:
            lines = np.abs(fft.fft(picture.spectra[window, :, column] / frames, _PADDING * frames)) ** 2
            peak = int(lines.argmax())
            line = lines.take(peak + np.arange(-2 * _PADDING, 2 * _PADDING + 1), mode="wrap").sum() / _PADDING
            if line > _LEAST_PURITY * steady[window, column]:
                powers = steady[window, column - 1 : column + 2]
                found.append((window, float(view.frequency(column, powers, np.array(peak / len(lines))))))
    return found


def without_tone(view: HopView, iq: Tensor, frequency: float) -> Tensor:
    """One window, complex64 [n], less a tone at `frequency` cycles a sample. The notch is 0.3 symbol rates wide."""
    frames = (functional.pad(iq, (0, -len(iq) % view.stride)) if len(iq) % view.stride else iq).view(-1, view.stride)
    within, between = tone(frequency, 0, view.stride), tone(frequency * view.stride, 0, len(frames))
    carrier = torch.from_numpy(within).to(iq.device)
    sums = (frames @ carrier.conj_physical()).cpu().numpy() * between.conj()
    lengths = np.minimum(len(iq) - view.stride * np.arange(len(frames)), view.stride)
    kernel = np.hanning(2 * _TRACKING + 1)
    amplitude = np.convolve(sums, kernel)[_TRACKING:-_TRACKING] / np.convolve(lengths, kernel)[_TRACKING:-_TRACKING]
    weights = torch.from_numpy((amplitude * between).astype(np.complex64)).to(iq.device)
    return torch.addmm(frames, weights[:, None], carrier[None], alpha=-1).view(-1)[: len(iq)]


def noise_bursts(picture: Picture) -> Array:
    """[batch]: how far the floor rises above its usual level, as a share of the signal."""
    rise = picture.floor.max(1) - 1.5 * picture.noise  # steady noise swings by less than half
    return np.asarray(rise / np.maximum(picture.signal, 1e-30 + 1e-3 * np.abs(rise)))


def with_even_noise(view: HopView, iq: Tensor, floor: Array) -> Tensor:
    """One window, complex64 [n], with noise added between its noise bursts, whose edges a network takes for hops.

    floor: the window's noise, [rows].
    """
    missing = np.maximum(np.quantile(floor, 0.9) - floor, 0) / view.noise_gain
    row = np.minimum(np.arange(len(iq)) // (view.row_frames * view.stride), len(floor) - 1)
    return iq + (torch.from_numpy(np.sqrt(missing)[row]).float() * unit_noise(len(iq), 0)).to(iq.device)
