"""Hoppers whose every hop is known, and how well `find_hops` measures them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gr_fhadv
from benchmarks.strangers import noise
from gr_fhadv.evaluation.hops.finder import Hop
from gr_fhadv.recording.reader import Recording
from gr_fhadv.waveform.modulation import rotations, shape


@dataclass(frozen=True)
class Hopper:
    """`rate` in samples a second, `lowest` and `spacing` in Hz; a `baud` of 0 sends plain tones."""

    rate: float
    hop_rate: float
    lowest: float
    spacing: float
    channels: int
    baud: float
    duty: float = 1.0
    gfsk: bool = False

    def record(self, path: Path, hops: int, snr_db: float, seed: int) -> tuple[Recording, np.ndarray, np.ndarray]:
        """The recording, and its hops' starts in samples and frequencies in Hz. The first begins late."""
        rng, period = np.random.default_rng(seed), self.rate / self.hop_rate
        frequencies = self.lowest + rng.integers(1, self.channels, hops).cumsum() % self.channels * self.spacing
        time = np.arange(round((hops + 1) * period)) / period - rng.uniform(0.2, 0.8)
        on = (time >= 0) & (time < hops) & (time % 1 < self.duty)
        frequency, envelope = frequencies[time.astype(int) % hops], 1.0
        if self.baud:
            length = round(self.rate / self.baud)
            data = shape(rng.choice([-1, 1], len(time) // length + 1), length)[: len(time)]
            frequency, envelope = (frequency + 0.16 * self.baud * data, 1.0) if self.gfsk else (frequency, data)
        samples = rotations(np.cumsum(frequency / self.rate)) * envelope * on + noise(len(time), rng) / 10 ** (
            snr_db / 20
        )
        samples.astype(np.complex64).tofile(path)
        return gr_fhadv.open_recording(path, self.rate, "cf32_le"), (np.arange(hops) - time[0]) * period, frequencies

    def errors(self, found: list[Hop], starts: np.ndarray, frequencies: np.ndarray) -> dict[str, float]:
        """The share found, false hops for each true one, RMS errors, and the median width."""
        dwell = self.duty * self.rate / self.hop_rate
        rows = []
        for start, frequency in zip(starts, frequencies, strict=True):
            near = [
                h for h in found if abs(h.sample_start - start) < dwell / 4 and abs(h.sample_count - dwell) < dwell / 4
            ]
            rows += [
                (
                    (h.sample_start - start) / dwell,
                    h.sample_count / dwell - 1,
                    h.frequency_hz - frequency,
                    h.power_db,
                    h.width_hz,
                )
                for h in near
                if abs(h.frequency_hz - frequency) < self.spacing / 2
            ][:1]
        table = np.array(rows or [[np.nan] * 5])
        return {
            "found": len(rows) / len(starts),
            "false": (len(found) - len(rows)) / len(starts),
            **dict(zip(("start", "dwell", "frequency_hz", "power_db"), np.sqrt(np.mean(table**2, 0)), strict=False)),
            "width_hz": np.median(table[:, 4]),
        }


TUNED_ON = {
    "paper, 500 hop/s": Hopper(12.8e6, 500, 12.5e3, 25e3, 64, 10e3),
    "paper, 1,000 hop/s": Hopper(12.8e6, 1000, 1612.5e3, 25e3, 64, 10e3),
    "like Bluetooth": Hopper(20e6, 1600, -8e6, 1e6, 17, 1e6, 0.58, gfsk=True),
    "tones, 48 kS/s": Hopper(48e3, 20, -10e3, 500, 40, 0),
    "RTL-SDR, 50 hop/s": Hopper(2.4e6, 50, -1e6, 100e3, 20, 40e3, 0.9, gfsk=True),
    "like GSM, 217 hop/s": Hopper(5e6, 216.7, -2e6, 400e3, 11, 250e3, 0.125, gfsk=True),
}

HELD_OUT = {
    "paper's, both bands, 700 hop/s": Hopper(12.8e6, 700, 12.5e3, 25e3, 128, 10e3),
    "RTL-SDR, 2,500 hop/s": Hopper(2.4e6, 2500, -0.9e6, 75e3, 25, 30e3),
    "like DECT, 100 hop/s": Hopper(20e6, 100, -6.9e6, 1.728e6, 9, 1.1e6, 0.04, gfsk=True),
    "like a model radio, 110 hop/s": Hopper(10e6, 110, -4e6, 500e3, 17, 125e3, 0.4, gfsk=True),
    "250 kS/s, 8 hop/s": Hopper(250e3, 8, -100e3, 12.5e3, 17, 2500, 0.95),
}
