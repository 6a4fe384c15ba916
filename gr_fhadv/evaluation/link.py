"""What a perturbation costs the transmitter's own link and its neighbours."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft
from scipy.optimize import brentq
from scipy.special import erfc

from gr_fhadv.waveform.burst import LEAD_SYMBOLS, BurstFormat, Header
from gr_fhadv.waveform.demodulator import Demodulator
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.search import Sighting
from gr_fhadv.waveform.stream import SampleBuffer

TARGET_BER = 1e-3  # the usual point at which to compare uncoded links


def out_of_band_share(delta: Samples, band: tuple[float, float], rate: float) -> float:
    """The share of a perturbation's power that lies outside `band`, in Hz."""
    power, frequency = np.abs(fft.fft(delta)).astype(np.float64) ** 2, fft.fftfreq(len(delta), 1 / rate)
    return float(power[(frequency < band[0]) | (frequency > band[1])].sum() / max(power.sum(), 1e-300))


def peak_to_average(samples: Samples) -> float:
    """As a ratio of powers."""
    power = np.abs(samples) ** 2
    return float(power.max() / power.mean())


def decision_distances(
    burst_format: BurstFormat, label: int, header: Header, clean: Samples, sent: Samples
) -> list[list[float]]:
    """For the clean and the sent burst: how far each payload symbol lies on the right side, at unit power."""
    levels = []
    for samples in (clean, sent):
        stream = SampleBuffer()
        stream.append(samples)
        symbols = Demodulator(burst_format, stream, Sighting(label, 0, 0.0)).symbols(header)
        levels.append(symbols.real[LEAD_SYMBOLS:][: 8 * header.length] / math.sqrt(np.mean(np.abs(samples) ** 2)))
    return [[round(float(distance), 4) for distance in own * np.sign(levels[0])] for own in levels]


def ebn0_needed_db(distances: Sequence[float]) -> float | None:
    """The Eb/N0, counting all transmitted power, at which white noise brings these symbols to TARGET_BER."""

    def excess(ebn0_db: float) -> float:
        return float(np.mean(erfc(np.array(distances) * 10 ** (ebn0_db / 20)) / 2)) - TARGET_BER

    return float(brentq(excess, -10, 60)) if excess(60) < 0 else None
