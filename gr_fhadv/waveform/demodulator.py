"""From a rough sighting of one burst to its header and payload."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from gr_fhadv.waveform.burst import LEAD_SYMBOLS, PREAMBLE_SYMBOLS, BurstFormat, Header
from gr_fhadv.waveform.dehopping import dehop, find_spurs, vertex
from gr_fhadv.waveform.fading import Levels, Reading, other_joins, read_hop_by_hop, repaired
from gr_fhadv.waveform.modulation import Samples, matched, rotations, shape
from gr_fhadv.waveform.search import Sighting, fft_size
from gr_fhadv.waveform.stream import SampleBuffer
from gr_fhadv.waveform.tracking import track_phases

LAG_SYMBOLS = 3  # how far from the sighting the burst may really start
_END_SYMBOLS = 40  # a burst has broken off if these are a quarter as sure as the preamble, or less
_STRONG = 60  # the log-likelihood ratio at an Eb/N0 of 12 dB, above which errors come from fades, not noise


class Payload(NamedTuple):
    """power: of the burst as received. offset_hz: carrier error at the middle of its band.

    broke_off: the CRC fails, and the burst's end is not in the stream where it should be.
    """

    content: bytes
    crc_ok: bool
    power: float
    offset_hz: float
    broke_off: bool = False


class Demodulator:
    """One burst. `start` (samples) and the carrier offset are refined on the preamble at once.

    There are two ways to find each hop's phase. Reading hop by hop suits any channel, but needs a signal well
    above the noise. Tracking the phase across hops comes close to ideal BPSK, but only without multipath.
    """

    def __init__(self, burst_format: BurstFormat, stream: SampleBuffer, sighting: Sighting) -> None:
        self._format, self._stream, self._plan = burst_format, stream, burst_format.plan
        self.label, self.start, self._offset = sighting
        self._oversampling = 8 if self._plan.symbol_samples % 8 == 0 else 4
        self._decimation = self._plan.symbol_samples // self._oversampling
        self._hop_symbols = self._plan.hop_symbols(self.label)
        self._preamble = burst_format.preamble()
        self._centres = self._plan.centres(self.label)
        lead = burst_format.channels(self.label)
        size = fft_size(self._plan)
        bins = np.round(self._centres / self._plan.sample_rate * size).astype(np.int64)
        self._spurs = find_spurs(self._samples(0, len(lead)).ravel(), size, bins, self._decimation)
        # First by half symbols over the sighting's whole error, then by single samples of the low rate.
        self._refine(lead, LAG_SYMBOLS * self._oversampling, self._oversampling // 2)
        self._refine(lead, 3, 1)
        self._channels, self._baseband = lead, self._dehop(lead, 0)

    def _samples(self, first_hop: int, hops: int) -> Samples:
        hop_samples = self._plan.hop_samples(self.label)
        first = self.start + first_hop * hop_samples
        return self._stream.read(first, first + hops * hop_samples).reshape(hops, -1, self._decimation)

    def _dehop(self, channels: NDArray[np.int64], first_hop: int) -> Samples:
        """[hops, hop_symbols * oversampling]: each hop mixed down and averaged to the low rate."""
        frequencies = self._centres[channels] / self._plan.sample_rate + self._offset
        first = first_hop * self._plan.hop_samples(self.label)
        return dehop(self._samples(first_hop, len(channels)), frequencies, first, self._spurs)

    def _refine(self, lead: NDArray[np.int64], reach: int, step: int) -> None:
        """Correlate with the preamble over lags and offsets, hop by hop, since phases are still unknown."""
        length = min(self._hop_symbols, PREAMBLE_SYMBOLS) * self._oversampling
        hops = PREAMBLE_SYMBOLS * self._oversampling // length
        template = shape(self._preamble, self._oversampling)[: hops * length].reshape(hops, length)
        baseband = np.pad(self._dehop(lead[:hops], 0).ravel(), reach)
        shifted = sliding_window_view(baseband, hops * length)[: 2 * reach + 1 : step]
        size = fft.next_fast_len(4 * length)
        spectra = fft.fft(shifted.reshape(-1, hops, length) * template, size)
        match = np.sqrt((spectra.real**2 + spectra.imag**2).sum(1))
        lag, shift = map(int, np.unravel_index(match.argmax(), match.shape))
        self.start += round((vertex(match[:, shift], lag) * step - reach) * self._decimation)
        self._offset += ((vertex(match[lag], shift) / size + 0.5) % 1 - 0.5) / self._decimation

    def _extend(self, header: Header) -> None:
        """Dehop the rest of the burst, whose channels the header decides."""
        done, self._channels = len(self._baseband), self._format.channels(self.label, header)
        if done < len(self._channels):
            self._baseband = np.concatenate([self._baseband, self._dehop(self._channels[done:], done)])

    def _tracked(self) -> tuple[Samples, float]:
        """The symbols with their phase tracked, and the carrier offset that was left, in cycles a symbol."""
        frequencies = (self._centres[self._channels] - self._centres.mean()) / self._plan.symbol_rate
        alone = matched(self._baseband, self._oversampling).astype(np.complex128)
        phases, drift = track_phases(alone, frequencies, self._preamble)
        turns = rotations(-phases / (2 * math.pi))[:, None]
        symbols = matched(np.ravel(self._baseband * turns), self._oversampling)
        return symbols if symbols[:PREAMBLE_SYMBOLS].real @ self._preamble >= 0 else -symbols, drift

    def symbols(self, header: Header) -> Samples:
        """[symbols] of the whole burst with their phase tracked, as on a cable."""
        self._extend(header)
        return self._tracked()[0]

    def header(self) -> Header | None:
        """None if no reading of the lead passes the header's CRC."""
        reading = read_hop_by_hop(self._baseband, self._oversampling, self._preamble)
        read = self._format.read_header
        header = read(reading.levels) or read(self._tracked()[0].real)
        return header or next(filter(None, map(read, other_joins(reading, LEAD_SYMBOLS))), None)

    def payload(self, header: Header) -> Payload:
        """Call this once the whole burst is in the stream."""
        self._extend(header)
        reading = read_hop_by_hop(self._baseband, self._oversampling, self._format.lead_symbols(header))
        payload = self._unpacked(header, reading.levels, reading.power, reading.drift)
        if not payload.crc_ok:
            payload = self._second_try(header, reading)
        sureness = np.abs(reading.levels)
        faded = np.mean(sureness[-_END_SYMBOLS:]) < np.mean(sureness[:PREAMBLE_SYMBOLS]) / 4
        return payload._replace(broke_off=bool(faded) and not payload.crc_ok)

    def _second_try(self, header: Header, reading: Reading) -> Payload:
        symbols, drift = self._tracked()
        amplitude = float(symbols.real[:PREAMBLE_SYMBOLS] @ self._preamble) / PREAMBLE_SYMBOLS
        tracked = self._unpacked(header, symbols.real, amplitude**2, drift)
        # A weak burst is not repaired, so that its bit errors measure the link and can be held against ideal BPSK.
        if tracked.crc_ok or np.median(np.abs(reading.levels)) < _STRONG:
            return tracked
        covered = slice(LEAD_SYMBOLS, LEAD_SYMBOLS + 8 * (header.length + 4))
        levels = repaired(reading, covered, lambda each: self._format.read_payload(each, header)[1])
        return self._unpacked(header, reading.levels if levels is None else levels, reading.power, reading.drift)

    def _unpacked(self, header: Header, levels: Levels, power: float, drift: float) -> Payload:
        content, syndrome = self._format.read_payload(levels, header)
        offset_hz = self._offset * self._plan.sample_rate + drift * self._plan.symbol_rate
        return Payload(content, not syndrome, power, offset_hz)
