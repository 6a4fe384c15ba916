"""From a rough sighting of one burst to its soft symbols."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from gr_fhadv.waveform.burst import PREAMBLE_SYMBOLS, BurstFormat, Header
from gr_fhadv.waveform.modulation import PULSE_REACH, Samples, pulse_table, rotations, shape
from gr_fhadv.waveform.search import Sighting
from gr_fhadv.waveform.stream import SampleBuffer
from gr_fhadv.waveform.tracking import PhaseTracker

LAG_SYMBOLS = 3  # how far from the sighting the burst may really start
_RIPPLE = 0.1**2  # rad^2 by which a real radio's phase strays from a pure delay


def _vertex(values: NDArray[Any], peak: int) -> float:
    """Where a parabola through the peak and its neighbours has its top."""
    left, middle, right = values.take([peak - 1, peak, peak + 1], mode="wrap")
    bend = left - 2 * middle + right
    return peak + (float(np.clip(0.5 * (left - right) / bend, -0.5, 0.5)) if bend < 0 else 0.0)


class Demodulator:
    """One burst. `start` (samples) and `offset` (cycles a sample) are refined on the preamble at once."""

    def __init__(self, burst_format: BurstFormat, stream: SampleBuffer, sighting: Sighting) -> None:
        self._format, self._stream, self._plan = burst_format, stream, burst_format.plan
        self.label, self.start, self._offset = sighting
        self._oversampling = 8 if self._plan.symbol_samples % 8 == 0 else 4
        self._decimation = self._plan.symbol_samples // self._oversampling
        self._hop_symbols = self._plan.hop_symbols(self.label)
        self._preamble = burst_format.preamble()
        self._centres = self._plan.centres(self.label)
        self._refine(LAG_SYMBOLS * self._oversampling, self._oversampling // 2)
        self._refine(3, 1)
        self._tracker = PhaseTracker(self._hop_symbols)
        self._baseband: Samples = np.zeros((0, self._hop_symbols * self._oversampling), np.complex64)
        self._noise_ratio = 0.0

    def _dehop(self, channels: NDArray[np.int64], first_hop: int) -> Samples:
        """[hops, hop_symbols * oversampling]: each hop mixed down and averaged to the low rate."""
        hop_samples, step = self._plan.hop_samples(self.label), self._decimation
        first = first_hop * hop_samples
        samples = self._stream.read(self.start + first, self.start + first + len(channels) * hop_samples)
        frequencies = (self._centres[channels] / self._plan.sample_rate + self._offset)[:, None]
        fine = rotations(-frequencies * np.arange(step)) / np.float32(step)
        times = first + np.arange(0, len(samples), step).reshape(len(channels), -1)
        sums = samples.reshape(len(channels), -1, step) @ fine[:, :, None]
        return np.asarray(sums[:, :, 0] * rotations(-frequencies * times))

    def _refine(self, reach: int, step: int) -> None:
        """Correlate with the preamble over lags and offsets, hop by hop, since phases are still unknown."""
        length = min(self._hop_symbols, PREAMBLE_SYMBOLS) * self._oversampling
        hops = PREAMBLE_SYMBOLS * self._oversampling // length
        template = shape(self._preamble, self._oversampling)[: hops * length].reshape(hops, length)
        baseband = np.pad(self._dehop(self._format.channels(self.label)[:hops], 0).ravel(), reach)
        shifted = sliding_window_view(baseband, hops * length)[: 2 * reach + 1 : step]
        size = fft.next_fast_len(4 * length)
        spectra = fft.fft(shifted.reshape(-1, hops, length) * template, size)
        match = np.sqrt((spectra.real**2 + spectra.imag**2).sum(1))
        lag, shift = map(int, np.unravel_index(match.argmax(), match.shape))
        self.start += round((_vertex(match[:, shift], lag) * step - reach) * self._decimation)
        self._offset += ((_vertex(match[lag], shift) / size + 0.5) % 1 - 0.5) / self._decimation

    def _matched(self, baseband: Samples) -> Samples:
        """[..., n * oversampling] to [..., n] symbols."""
        pulse = pulse_table(self._oversampling).ravel() / self._oversampling
        padding = [(0, 0)] * (baseband.ndim - 1) + [(PULSE_REACH * self._oversampling,) * 2]
        spans = sliding_window_view(np.pad(baseband, padding), len(pulse), -1)[..., :: self._oversampling, :]
        return np.asarray(np.ascontiguousarray(spans) @ pulse.astype(np.complex64))

    def symbols(self, header: Header | None = None) -> Samples:
        """Aligned symbols of the lead or, given its header, of the whole burst."""
        done, count = len(self._baseband), self._hop_symbols
        channels = self._format.channels(self.label, header)[done:]
        if len(channels):
            baseband = self._dehop(channels, done)
            self._baseband = np.concatenate([self._baseband, baseband])
            self._track(channels, self._matched(baseband), 0 if done else PREAMBLE_SYMBOLS // count)
        turns = rotations(-self._tracker.phases() / (2 * math.pi))
        symbols = self._matched(np.ravel(self._baseband * turns[:, None]))
        return symbols if symbols[:PREAMBLE_SYMBOLS].real @ self._preamble >= 0 else -symbols

    def _track(self, channels: NDArray[np.int64], symbols: Samples, known_hops: int) -> None:
        """Known symbols give a hop's phase outright; squaring removes unknown ones but loses half a turn."""
        count = self._hop_symbols
        symbols = symbols.astype(np.complex128)
        phases = np.angle((symbols**2).sum(1)) / 2
        known = self._preamble[: known_hops * count].reshape(known_hops, count)
        phases[:known_hops] = np.angle((symbols[:known_hops] * known).sum(1))
        if not self._noise_ratio:
            aligned = symbols * np.exp(-1j * phases)[:, None]
            across, along = np.mean(aligned.imag**2), np.mean(aligned.real**2)
            self._noise_ratio = float(np.clip(across / max(along - across, 1e-60), 1e-6, 10))
        variance = 1.3 * self._noise_ratio * (1 + self._noise_ratio) / count + _RIPPLE
        frequencies = (self._centres[channels] - self._centres.mean()) / self._plan.symbol_rate
        for hop, (frequency, phase) in enumerate(zip(frequencies.tolist(), phases.tolist(), strict=True)):
            self._tracker.update(frequency, phase, 2 * math.pi if hop < known_hops else math.pi, variance)

    @property
    def offset_hz(self) -> float:
        return self._offset * self._plan.sample_rate + self._tracker.offset * self._plan.symbol_rate
