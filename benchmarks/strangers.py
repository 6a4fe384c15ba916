"""Signals that are not the paper plan's classes, and interference, at 12.8 MS/s and unit power."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import fft

from benchmarks.common import RATE
from gr_fhadv.waveform import ChannelStream, draw_room
from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.modulation import Samples, rotations, shape
from gr_fhadv.waveform.stream import whole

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


def analogue(count: int, rng: Generator, sideband: bool) -> np.ndarray:
    """Speech-like noise in syllables, as SSB or AM."""
    speech = noise(count, rng, 2.7e3) * carrier(np.full(count, 1650.0)) * np.abs(noise(count, rng, 60))
    return somewhere(count, rng) * (speech if sideband else 1 + 0.4 * speech.real)


def irregular(count: int, rng: Generator) -> Samples:
    """A hopper whose dwells are 0.2 to 4 ms at random."""
    ends = np.cumsum(rng.uniform(0.2e-3, 4e-3, count // 2000)) * RATE
    frequencies = rng.uniform(0, 1.6e6, len(ends) + 1)
    return carrier(frequencies[np.searchsorted(ends, np.arange(count))]) * bpsk(count, rng)


def uplink(count: int, rng: Generator) -> Samples:
    """Like LTE's: one resource block of 180 kHz, elsewhere in each millisecond."""
    return carrier(held(180e3 * rng.integers(1, 9, 999), 1e-3, count, rng)) * noise(count, rng, 180e3)


def crowd(count: int, rng: Generator) -> np.ndarray:
    """Five narrow channels, each keyed on and off in slots of 2 ms."""
    keyed = (somewhere(count, rng) * bpsk(count, rng) * held(rng.random(99) < 0.3, 2e-3, count, rng) for _ in range(5))
    return sum(keyed, np.zeros(count, np.complex64))


def in_room(make: Maker, count: int, rng: Generator) -> Samples:
    seed = int(rng.integers(1 << 30))
    return whole(ChannelStream(draw_room(seed), seed), unit(make(count, rng)))[:count]


def from_gnuradio(
    make: Callable[[], list[Any]], rate: float, count: int, rng: Generator, audio: bool = False
) -> Samples:
    """Random bytes or audio through GNU Radio's own blocks, which give `rate` samples a second."""
    from gnuradio import blocks, gr

    wanted = round(count * rate / RATE) + 4096
    source = (
        blocks.vector_source_f(0.5 * noise(1 << 14, rng, RATE / 8).real, True)
        if audio
        else blocks.vector_source_b(rng.integers(256, size=1 << 14).tolist(), True)
    )
    flowgraph, chain = gr.top_block(), [source, *make(), blocks.head(8, wanted), blocks.vector_sink_c()]
    flowgraph.connect(*chain)
    flowgraph.run()
    return whole(Converter(rate, RATE, rng.uniform(0.6e6, 2.6e6)), np.array(chain[-1].data(), np.complex64))[-count:]


def gnuradio_kinds() -> dict[str, Maker]:
    from gnuradio import analog, blocks, digital

    def ofdm() -> list[Any]:
        return [blocks.stream_to_tagged_stream(1, 1, 96, "length"), digital.ofdm_tx(packet_length_tag_key="length")]

    def psk() -> list[Any]:
        return [digital.generic_mod(digital.constellation_qpsk().base(), samples_per_symbol=8)]

    return {
        "GNU Radio: wide FM": partial(from_gnuradio, lambda: [analog.frequency_modulator_fc(1.0)], 320e3, audio=True),
        "GNU Radio: PM": partial(from_gnuradio, lambda: [analog.phase_modulator_fc(3.0)], 64e3, audio=True),
        "GNU Radio: GFSK, 800 Bd": partial(from_gnuradio, lambda: [digital.gfsk_mod(250, 1.1)], 200e3),
        "GNU Radio: GMSK, 100 kBd": partial(from_gnuradio, lambda: [digital.gmsk_mod(4)], 400e3),
        "GNU Radio: QPSK, 10 kBd": partial(from_gnuradio, psk, 80e3),
        "GNU Radio: OFDM": partial(from_gnuradio, ofdm, 1e6),
    }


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
    "AM": partial(analogue, sideband=False),
    "SSB": partial(analogue, sideband=True),
    "video, AM": partial(video, deviation=0),
}
# Three or four hops of these are often those of a class, so no check on one window can refuse them all.
AMBIGUOUS: dict[str, Maker] = {
    "hopper, 500 hop/s, over both bands": partial(hopper, rate=500, band=(0, 3.2e6)),
    "hopper, random dwells": irregular,
    "five TDMA channels": crowd,
}
HELD_OUT: dict[str, Maker] = {
    "hopper, 100 hop/s": partial(hopper, rate=100),
    "hopper, 250 hop/s": partial(hopper, rate=250),
    "hopper, 329 hop/s, tones": partial(hopper, rate=329, baud=0),
    "hopper, 1,501 hop/s": partial(hopper, rate=1501),
    "hopper, 3,000 hop/s": partial(hopper, rate=3000, baud=20e3),
    "hopper, 1,000 hop/s, 80 kBd": partial(hopper, rate=1000, baud=80e3),
    "hopper, 500 hop/s, over 12 MHz": partial(hopper, rate=500, band=(-6e6, 6e6)),
    "like Bluetooth": partial(hopper, rate=1600, baud=1e6, band=(-5e6, 5e6), duty=0.6),
    "like GSM": partial(hopper, rate=217, baud=270e3, duty=0.125),
    "agile radar, 1,000 pulses a second": partial(hopper, rate=1000, baud=0, duty=0.1),
    "chirp radar": partial(gated, partial(sweep, width=2e6, seconds=1e-4), on=1e-4, period=2e-3),
    "2-FSK, 500 Bd": partial(fsk, baud=500, tones=2, spacing=100e3),
    "16-FSK, 1 kBd": partial(fsk, baud=1000, tones=16, spacing=25e3),
    "stepped sweep, 2 ms a step": partial(sweep, width=1.5e6, seconds=60e-3, steps=30),
    "chirps, 500 kHz, 2 ms": partial(lora, width=500e3, chips=1000),
    "video, narrow FM": partial(video, deviation=150e3),
    "FM, 25 kHz, speech": partial(fm, deviation=25e3, audio=2e3),
    "like an LTE uplink": uplink,
    "hopper, 300 hop/s, in rooms": partial(in_room, partial(hopper, rate=300)),
    "hopper, 1,600 hop/s, in rooms": partial(in_room, partial(hopper, rate=1600)),
}
