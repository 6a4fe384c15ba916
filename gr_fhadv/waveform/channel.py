"""The one differentiable channel, which serves training, attacks and the channel block."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gr_fhadv.errors import require
from gr_fhadv.waveform import impairments
from gr_fhadv.waveform.impairments import BAND_REACH, CLOCK_REACH, CLOCK_STRETCH, PATH_REACH, Paths, Reals, cut
from gr_fhadv.waveform.modulation import rotations, tone

_HOLD = 16  # samples over which phase noise and the noise level count as constant


def unit_noise(count: int, *seed: int) -> Tensor:
    """[count] complex white Gaussian noise of power 1, a function of the seed numbers alone."""
    state = int(np.random.SeedSequence(seed).generate_state(1)[0])
    pairs = torch.empty(count, 2).normal_(0, math.sqrt(0.5), generator=torch.Generator().manual_seed(state))
    return torch.view_as_complex(pairs)


@dataclass(frozen=True)
class Channel:
    """Impairments between a transmitter and a receiver. The defaults change nothing; `draw_room` gives a preset.

    Levels are relative to `signal_power`, and frequencies to the centre of the samples. In the order of action:

    saturation_db: where a Rapp amplifier of smoothness 2 saturates.
    echoes: (delay in whole samples, complex gain) of each path besides the direct one.
    paths: (delay in seconds, complex gain) of every path, the first included.
    delay: samples, fractions allowed. clock_ppm: how much faster the sender's clock runs.
    offset_hz, phase: carrier error in Hz and radians. linewidth_hz: Wiener phase noise.
    tones: (frequency in Hz, complex amplitude) of steady carriers.
    snr_db: `signal_power` over the noise power in the whole `sample_rate`; infinity adds none.
    noise_burst_db: the power of further white noise, which fills `noise_burst_share` of the time in pieces
        of `noise_burst_seconds`.
    passband: the (lower, upper) edge of the receiver's filter, in Hz.
    dc: a constant. image: IQ imbalance, as the gain of the mirrored signal.
    gain_db: applied to signal and noise alike.
    bits: quantise I and Q; 0 does not. Full scale is 1, or `headroom_db` above the signal.
    seed: decides the phase noise, and when the noise bursts come.
    """

    echoes: tuple[tuple[int, complex], ...] = ()
    delay: float = 0.0
    clock_ppm: float = 0.0
    offset_hz: float = 0.0
    phase: float = 0.0
    snr_db: float = math.inf
    dc: complex = 0
    image: complex = 0
    gain_db: float = 0.0
    bits: int = 0
    signal_power: float = 1.0
    sample_rate: float = 12.8e6
    saturation_db: float = math.inf
    paths: Paths = ()
    linewidth_hz: float = 0.0
    tones: tuple[tuple[float, complex], ...] = ()
    noise_burst_db: float = -math.inf
    noise_burst_share: float = 0.3
    noise_burst_seconds: float = 1e-3
    passband: tuple[float, float] | None = None
    headroom_db: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        pairs = (*self.echoes, *self.paths, *self.tones)
        require(all(np.shape(pair) == (2,) for pair in pairs), "echoes, paths and tones must be lists of pairs")
        numbers = [self.offset_hz, self.phase, self.dc, self.image, self.signal_power, self.sample_rate]
        require(np.isfinite(numbers).all() and np.isfinite(pairs).all(), "the channel's settings must be finite")
        require(self.signal_power >= 0 and self.sample_rate > 0, "power and sample rate must be positive")
        require(self.snr_db >= -200, "the SNR must be -200 dB or more (inf for no noise)")
        require(self.saturation_db >= -200, "saturation_db must be -200 or more (inf for a linear amplifier)")
        require(self.noise_burst_db <= 200, "noise_burst_db must be 200 or less (-inf for none)")
        require(max(abs(self.gain_db), abs(self.headroom_db or 0)) <= 200, "the gain must lie within 200 dB of 0")
        require(abs(self.clock_ppm) <= 1000, "the clock error must lie within 1000 ppm")
        delays = (self.delay, *(delay for delay, _ in self.echoes))
        require(all(0 <= delay <= 1 << 24 for delay in delays), "delays must be 0 to 16 million samples")
        require(all(delay % 1 == 0 for delay, _ in self.echoes), "echoes take whole samples; paths take any delay")
        require(all(0 <= delay <= 1e-3 for delay, _ in self.paths), "the delays of paths must be 0 to 0.001 seconds")
        require(0 <= self.linewidth_hz <= 1000, "the linewidth must be 0 to 1000 Hz")
        require(0 <= self.noise_burst_share <= 1, "noise_burst_share must be 0 to 1")
        require(self.noise_burst_seconds >= 1e-6, "noise bursts must last a microsecond or more")
        edges = (-self.sample_rate / 2, *(self.passband or ()), self.sample_rate / 2)
        require(list(edges) == sorted(edges), "the passband must rise and lie within half the sample rate of 0 Hz")
        require(all(abs(hz) <= edges[-1] for hz, _ in self.tones), "tones must lie within half the sample rate")
        require(self.bits == 0 or 2 <= self.bits <= 24, "bits must be 0 (no quantisation) or 2 to 24")
        require(self.seed >= 0, "the seed must not be negative")

    @property
    def noisy(self) -> bool:
        return self.snr_db < math.inf or self.noise_burst_db > -math.inf

    @property
    def longest_echo(self) -> int:
        return int(max((delay for delay, _ in self.echoes), default=0))

    @cached_property
    def _path_taps(self) -> NDArray[np.complex128]:
        return impairments.path_taps(self.paths, self.sample_rate)

    def _read_position(self, sample: Any) -> Any:
        return sample * (1 + self.clock_ppm * 1e-6) - self.delay

    def input_range(self, start: int, count: int) -> tuple[int, int]:
        """The input samples that output samples start .. start + count depend on."""
        reach = CLOCK_REACH + CLOCK_STRETCH if self.clock_ppm or self.delay % 1 else 0
        reach += PATH_REACH * bool(self.paths) + BAND_REACH * bool(self.passband)
        memory = self.longest_echo + (len(self._path_taps) if self.paths else 0)
        first, last = (math.floor(self._read_position(sample)) for sample in (start, start + count))
        return first - reach - memory, last + reach

    def amplifier_gain(self, power: Tensor) -> Tensor:
        """Rapp's real gain at these instantaneous powers: (1 + (power / saturation)^2)^(-1/4)."""
        drive = power / (self.signal_power * 10 ** (self.saturation_db / 10))
        return drive.square().add_(1).sqrt().rsqrt()

    def amplify(self, iq: Tensor) -> Tensor:
        """The amplifier alone, on complex samples of any shape."""
        if self.saturation_db == math.inf or not self.signal_power:
            return iq
        return iq * self.amplifier_gain((iq * iq.conj()).real)

    def response(self, frequencies_hz: NDArray[Any]) -> NDArray[np.complex128]:
        """The complex gain of echoes and paths together, at transmitted frequencies of any shape."""
        echoes = ((0, 1), *((delay / self.sample_rate, gain) for delay, gain in self.echoes))
        total = np.ones(np.shape(frequencies_hz), np.complex128)
        for paths in filter(None, (echoes, self.paths)):
            delays, gains = zip(*paths, strict=True)
            total *= np.exp(-2j * np.pi * np.multiply.outer(frequencies_hz, delays)) @ np.array(gains)
        return total

    def _propagate(self, iq: Tensor, iq_start: float, start: int, count: int) -> Tensor:
        """The amplifier, multipath, delay and clock error."""
        iq, length = self.amplify(iq), iq.shape[-1] + self.longest_echo
        out = cut(iq, 0, length)
        for delay, gain in self.echoes:
            out = torch.add(out, cut(iq, -int(delay), length), alpha=gain)
        first, drift = self._read_position(start) - iq_start, self.clock_ppm * 1e-6
        if self.paths:
            return impairments.filtered(out, self._path_taps, first + PATH_REACH, count, drift)
        if not drift and not first % 1:
            return cut(out, int(first), count)
        middle = (CLOCK_STRETCH - 1) / 2
        positions = self._read_position(np.arange(start, start + count, CLOCK_STRETCH) + middle) - middle
        return impairments.interpolated(out, positions - iq_start)[..., :count]

    def _held_seconds(self, start: int, count: int) -> tuple[Reals, slice]:
        """The times of the runs of _HOLD samples that cover these, and where these lie in the runs."""
        skipped = start % _HOLD
        return np.arange(start - skipped, start + count, _HOLD) / self.sample_rate, slice(skipped, skipped + count)

    def _carrier(self, start: int, count: int) -> Tensor:
        frequency, turn = self.offset_hz / self.sample_rate, np.complex64(cmath.exp(1j * self.phase))
        if not self.linewidth_hz:
            return torch.from_numpy(tone(frequency, start, count) * turn)
        seconds, own = self._held_seconds(start, count)
        coarse = rotations(self.offset_hz * seconds + impairments.phase_noise(seconds, self.linewidth_hz, self.seed))
        fine = rotations(frequency * np.arange(_HOLD)) * turn
        return torch.outer(torch.from_numpy(coarse), torch.from_numpy(fine)).flatten()[own]

    def _add_noise(self, iq: Tensor, noise: Tensor, start: int) -> Tensor:
        level = math.sqrt(self.signal_power) * 10 ** (-self.snr_db / 20)
        if self.noise_burst_db == -math.inf:
            return torch.add(iq, noise, alpha=level)
        seconds, own = self._held_seconds(start, iq.shape[-1])
        busy = impairments.busy(seconds / self.noise_burst_seconds, self.noise_burst_share, self.seed)
        levels = np.sqrt(level**2 + busy * self.signal_power * 10 ** (self.noise_burst_db / 10))
        held = torch.from_numpy(levels).to(iq.device, iq.dtype)[:, None].expand(-1, _HOLD).flatten()[own]
        return torch.addcmul(iq, noise, held)

    def __call__(
        self, iq: Tensor, noise: Tensor | None = None, *, start: int = 0, count: int = 0, iq_start: float = 0
    ) -> Tensor:
        """complex64 [..., n] to [..., count or n]; the input counts as silent outside itself.

        `noise` is unit noise of the output's shape, or longer by as much at both ends; without it, torch's
        global generator draws some. In a stream, `iq` begins at sample `iq_start` and the output at `start`.
        """
        margin = BAND_REACH if self.passband else 0
        start, count = start - margin, (count or iq.shape[-1]) + 2 * margin
        out, rms = self._propagate(iq, iq_start, start, count), math.sqrt(self.signal_power)
        if self.offset_hz or self.phase or self.linewidth_hz:
            out = out * self._carrier(start, count).to(out.device)
        if self.tones:
            hz, amplitudes = map(np.array, zip(*self.tones, strict=True))
            out = out + impairments.tone_sum(hz / self.sample_rate, amplitudes * rms, start, count).to(out.device)
        if self.noisy:
            noise = torch.randn_like(out) if noise is None else cut(noise, (noise.shape[-1] - count) // 2, count)
            out = self._add_noise(out, noise, start)
        if self.passband:
            taps = impairments.band_taps(*(edge / self.sample_rate for edge in self.passband))
            out = impairments.filtered(out, taps, margin + BAND_REACH, count - 2 * margin)
        if self.dc:
            out = out + self.dc * rms
        if self.image:
            out = torch.add(out, out.conj(), alpha=self.image)
        if self.gain_db:
            out = out * 10 ** (self.gain_db / 20)
        if self.bits:
            fitted = 0 if self.headroom_db is None else rms * 10 ** ((self.gain_db + self.headroom_db) / 20)
            out = impairments.quantised(out, self.bits, fitted or 1.0)
        return out
