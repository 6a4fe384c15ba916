"""Signals that are not the paper plan's classes, and interference, at 12.8 MS/s and unit power."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import fft

from benchmarks.common import RATE
from gr_fhadv.waveform.modulation import Samples, rotations, shape

Maker = Callable[[int, Generator], np.ndarray]


def carrier(frequency: np.ndarray) -> Samples:
    """From the frequency in Hz at each sample."""
    return rotations(np.cumsum(frequency / RATE))


def held(values: np.ndarray, seconds: float, count: int, rng: Generator) -> np.ndarray:
    """Each value for so long, from a random point within the first."""
    return values[(rng.random() + np.arange(count) / (seconds * RATE)).astype(int) % len(values)]


def noise(count: int, rng: Generator, width: float = RATE) -> Samples:
    """Of unit power, within width / 2 of 0 Hz."""
    spectrum = rng.standard_normal(2 * count, np.float32).view(np.complex64)
    return unit(spectrum if width == RATE else fft.ifft(spectrum * (np.abs(fft.fftfreq(count, 1 / RATE)) < width / 2)))


def unit(samples: np.ndarray) -> Samples:
    return (samples / np.sqrt(np.mean(np.abs(samples) ** 2) + 1e-30)).astype(np.complex64)


def somewhere(count: int, rng: Generator) -> Samples:
    return carrier(np.full(count, rng.uniform(0.3e6, 2.9e6)))


def bpsk(count: int, rng: Generator, baud: float = 10e3, roll_off: float = 0.5) -> np.ndarray:
    length = round(RATE / baud)
    return shape(rng.choice([-1, 1], count // length + 2), length, roll_off)[rng.integers(length) :][:count]


def hopper(count: int, rng: Generator, rate: float, baud: float = 10e3, band=None, duty: float = 1.0) -> Samples:
    lower, upper = band or 1.6e6 * (rng.integers(2) + np.array([0, 1]))
    time = rng.random() + np.arange(count) * rate / RATE
    channels = rng.integers(1, 64, int(time[-1]) + 1).cumsum() % 64
    frequency = lower + (channels[time.astype(int)] + 0.5) * (upper - lower) / 64
    return carrier(frequency) * (bpsk(count, rng, baud) if baud else 1) * (time % 1 < duty)


def fm(count: int, rng: Generator, deviation: float, audio: float) -> Samples:
    return somewhere(count, rng) * carrier(deviation * noise(count, rng, 2 * audio).real.astype(float))


def fsk(count: int, rng: Generator, baud: float, tones: int, spacing: float) -> Samples:
    symbols = rng.integers(tones, size=int(count / RATE * baud) + 2) - (tones - 1) / 2
    return somewhere(count, rng) * carrier(held(symbols * spacing, 1 / baud, count, rng))


def sweep(count: int, rng: Generator, width: float, seconds: float, steps: int = 1 << 16) -> Samples:
    lowest = rng.uniform(0, 3.2e6 - width)
    order = np.roll(np.arange(steps) + 0.5, rng.integers(steps))
    return carrier(lowest + held(order * width / steps, seconds / steps, count, rng))


def lora(count: int, rng: Generator, width: float, chips: int) -> Samples:
    time = rng.random() + np.arange(count) / RATE * width / chips
    return somewhere(count, rng) * carrier(width * ((time + rng.random(int(time[-1]) + 1)[time.astype(int)]) % 1 - 0.5))


def gated(make: Maker, count: int, rng: Generator, on: float, period: float) -> np.ndarray:
    return make(count, rng) * ((rng.random() + np.arange(count) / RATE / period) % 1 < on / period)


def video(count: int, rng: Generator, deviation: float) -> Samples:
    """Lines of 64 us with sync pulses, and a picture of blocks; as FM, or with no deviation as AM."""
    time = rng.random() * 32 + np.arange(count) / RATE / 64e-6
    picture = rng.random((64, 8))[(time / rng.uniform(10, 40)).astype(int) % 64, (time % 1 * 8).astype(int)]
    level = np.where(time % 1 < 0.075, -0.4, np.where(time % 1 < 0.19, 0, picture))
    return somewhere(count, rng) * (carrier(deviation * level) if deviation else 1 - 0.7 * level)


TUNED_ON: dict[str, Maker] = {
    "hopper, 200 hop/s": partial(hopper, rate=200),
    "hopper, 320 hop/s": partial(hopper, rate=320),
    "hopper, 1,520 hop/s": partial(hopper, rate=1520),
    "hopper, 2,000 hop/s": partial(hopper, rate=2000),
    "hopper, 500 hop/s, 200 kBd": partial(hopper, rate=500, baud=200e3),
    "hopper, 1,000 hop/s, half blank": partial(hopper, rate=1000, duty=0.5),
    "FM, 75 kHz": partial(fm, deviation=50e3, audio=15e3),
    "FM, 75 kHz, bass only": partial(fm, deviation=50e3, audio=400),
    "4-FSK, 1 kBd": partial(fsk, baud=1e3, tones=4, spacing=25e3),
    "8-FSK, 500 Bd": partial(fsk, baud=500, tones=8, spacing=25e3),
    "sweep, 1 ms": partial(sweep, width=1.5e6, seconds=1e-3),
    "sweep, 100 ms": partial(sweep, width=3e6, seconds=0.1),
    "stepped sweep, 1 ms a step": partial(sweep, width=1.6e6, seconds=16e-3, steps=16),
    "chirps, 125 kHz": partial(lora, width=125e3, chips=128),
    "video, FM": partial(video, deviation=1e6),
    "TDMA, 2 ms of 4": partial(gated, lambda n, rng: somewhere(n, rng) * bpsk(n, rng), on=2e-3, period=4e-3),
}
