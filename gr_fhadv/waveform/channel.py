"""The one differentiable channel, which serves training, attacks and the channel block."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.errors import require
from gr_fhadv.waveform.modulation import Samples, tone
from gr_fhadv.waveform.stream import SampleBuffer, join

_REACH = 8  # interpolator taps on each side
_STRETCH = 256  # samples over which a drifting delay counts as constant
BLOCK = 1 << 16


def unit_noise(count: int, *seed: int) -> Tensor:
    """[count] complex white Gaussian noise of power 1, a function of the seed numbers alone."""
    state = int(np.random.SeedSequence(seed).generate_state(1)[0])
    pairs = torch.empty(count, 2).normal_(0, math.sqrt(0.5), generator=torch.Generator().manual_seed(state))
    return torch.view_as_complex(pairs)


def _cut(iq: Tensor, first: int, count: int) -> Tensor:
    """iq[..., first : first + count], with zeros where that reaches outside."""
    before = min(max(-first, 0), count)
    inside = iq[..., max(first, 0) : max(first + count, 0)]
    after = count - before - inside.shape[-1]
    return functional.pad(inside, (before, after)) if before or after else inside


@dataclass(frozen=True)
class Channel:
    """Impairments, in the order in which they act. The defaults change nothing.

    echoes: (delay in whole samples, complex gain) of each path besides the direct one.
    delay: samples, fractions allowed. clock_ppm: how much faster the sender's clock runs.
    offset_hz, phase: carrier error in Hz and radians.
    snr_db: `signal_power` over the noise power in the whole sample rate; infinity adds none.
    dc: a constant, relative to the signal's RMS. image: IQ imbalance, as the gain of the mirrored signal.
    gain_db: applied to signal and noise alike. bits: quantise I and Q to +-1 full scale; 0 does not.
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

    def __post_init__(self) -> None:
        numbers = (self.offset_hz, self.phase, self.dc, self.image, *(gain for _, gain in self.echoes))
        require(all(map(cmath.isfinite, numbers)), "the channel's settings must be finite numbers")
        require(self.snr_db >= -200, "the SNR must be -200 dB or more (inf for no noise)")
        require(abs(self.gain_db) <= 200, "the gain must lie within 200 dB of 0")
        require(abs(self.clock_ppm) <= 1000, "the clock error must lie within 1000 ppm")
        delays = (self.delay, *(delay for delay, _ in self.echoes))
        require(all(0 <= delay <= 1 << 24 for delay in delays), "delays must be 0 to 16 million samples")
        require(self.bits == 0 or 2 <= self.bits <= 24, "bits must be 0 (no quantisation) or 2 to 24")
        require(self.signal_power >= 0 and self.sample_rate > 0, "power and sample rate must be positive")

    def _read_position(self, sample: float) -> float:
        return sample * (1 + self.clock_ppm * 1e-6) - self.delay

    def input_range(self, start: int, count: int) -> tuple[int, int]:
        """The input samples that output samples start .. start + count depend on."""
        reach = _REACH + _STRETCH if self.clock_ppm or self.delay % 1 else 0
        memory = max((delay for delay, _ in self.echoes), default=0)
        first, last = (math.floor(self._read_position(sample)) for sample in (start, start + count))
        return first - reach - memory, last + reach

    def _retime(self, iq: Tensor, iq_start: int, start: int, count: int) -> Tensor:
        if not self.clock_ppm and not self.delay % 1:
            return _cut(iq, start - int(self.delay) - iq_start, count)
        middle = (_STRETCH - 1) / 2
        starts = range(start, start + count, _STRETCH)
        positions = np.array([self._read_position(first + middle) - middle for first in starts]) - iq_start
        whole = np.floor(positions).astype(np.int64)
        distance = np.arange(1 - _REACH, _REACH + 1) - (positions - whole)[:, None]
        taps = torch.from_numpy(np.sinc(distance) * np.cos(np.pi * distance / (2 * _REACH)) ** 2)
        taps = taps.to(iq.device, torch.float32)[:, :, None, None]
        width = _STRETCH + 2 * _REACH
        source = _cut(iq, int(whole[0]) + 1 - _REACH, int(whole[-1] - whole[0]) + width)
        rows = torch.view_as_real(source.unfold(-1, width, 1)[..., torch.from_numpy(whole - whole[0]), :])
        total = rows[..., :_STRETCH, :] * taps[:, 0]
        for tap in range(1, 2 * _REACH):
            total.addcmul_(rows[..., tap : tap + _STRETCH, :], taps[:, tap])
        return torch.view_as_complex(total).flatten(-2)[..., :count]

    def __call__(
        self, iq: Tensor, noise: Tensor | None = None, *, start: int = 0, count: int = 0, iq_start: int = 0
    ) -> Tensor:
        """complex64 [..., n] to [..., count or n]; the input counts as silent outside itself.

        `noise` is unit noise of the output's shape; without it, torch's global generator draws some.
        In a stream, `iq` begins at sample `iq_start` and the output at sample `start`.
        """
        count = count or iq.shape[-1]
        out = iq
        for delay, gain in self.echoes:
            out = torch.add(out, _cut(iq, -delay, iq.shape[-1]), alpha=gain)
        out = self._retime(out, iq_start, start, count)
        if self.offset_hz or self.phase:
            carrier = tone(self.offset_hz / self.sample_rate, start, count)
            carrier *= np.complex64(cmath.exp(1j * self.phase))
            out = out * torch.from_numpy(carrier).to(out.device)
        rms = math.sqrt(self.signal_power)
        if self.snr_db < math.inf:
            noise = torch.randn_like(out) if noise is None else noise
            out = torch.add(out, noise, alpha=rms * 10 ** (-self.snr_db / 20))
        if self.dc:
            out = out + self.dc * rms
        if self.image:
            out = torch.add(out, out.conj(), alpha=self.image)
        if self.gain_db:
            out = out * 10 ** (self.gain_db / 20)
        if self.bits:
            levels = 2 ** (self.bits - 1)
            parts = torch.view_as_real(out).clamp(-1, 1 - 1 / levels)
            # Rounding has no slope, so gradients pass straight through it.
            out = torch.view_as_complex(parts + ((parts * levels).round() / levels - parts).detach())
        return out


class ChannelStream:
    """A channel on an endless stream: as many samples out as in, the same however they are chunked."""

    def __init__(self, channel: Channel, seed: int = 0) -> None:
        require(seed >= 0, "the seed must not be negative")
        self.channel = channel
        self._seed = seed
        self._input = SampleBuffer()
        self._position = 0

    def process(self, samples: Samples) -> Samples:
        self._input.append(samples)
        blocks = []
        while max(self.channel.input_range(self._position, BLOCK)[1], self._position + BLOCK) <= (self._input.stop):
            blocks.append(self._next_block(BLOCK))
        return join(blocks)

    def flush(self) -> Samples:
        starts = range(self._position, self._input.stop, BLOCK)
        return join([self._next_block(min(BLOCK, self._input.stop - start)) for start in starts])

    def _next_block(self, count: int) -> Samples:
        channel, start = self.channel, self._position
        first, last = channel.input_range(start, count)
        noise = unit_noise(BLOCK, self._seed, start // BLOCK)[:count] if channel.snr_db < math.inf else None
        iq = torch.from_numpy(self._input.read(first, last))
        out: Samples = channel(iq, noise, start=start, count=count, iq_start=first).numpy()
        self._position += count
        self._input.drop_before(channel.input_range(self._position, 1)[0])
        return out
