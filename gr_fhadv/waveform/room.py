"""The `room` preset: an ordinary indoor link between two cheap radios, drawn afresh for each trial."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from gr_fhadv.errors import require
from gr_fhadv.waveform.channel import Channel
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.impairments import Paths
from gr_fhadv.waveform.plan import HopPlan

# These values define the preset. Levels are in dB relative to the signal.
ROOM_SNR_DB = 10.0
_SATURATION_DB = (3.0, 6.0)
_DELAY_SPREAD = (50e-9, 300e-9)  # RMS, from an office to a large hall
_PATH_SPACING = 50e-9
_MOST_PPM, _CARRIER_HZ, _LINEWIDTH_HZ = 20.0, 2.4e9, 20.0
_TONE_DB, _DC_SPIKE_DB, _NOISE_BURST_DB = -10.0, 0.0, 0.0
_RECEIVER_WIDTH = 1.25  # times the span of the plan's bands: 4 MS/s for the paper's
_BITS, _HEADROOM_DB = 8, 16.0  # enough headroom for signal, spike and noise bursts together


def rayleigh_paths(delay_spread: float, rng: np.random.Generator) -> Paths:
    """Rayleigh paths with an exponential profile of this RMS delay spread in seconds, scaled to unit energy."""
    # A geometric profile's RMS spread is sqrt(decay) / (1 - decay) paths; this is that, solved for the decay.
    decay = math.exp(-2 * math.asinh(_PATH_SPACING / delay_spread / 2))
    profile = decay ** np.arange(math.ceil(math.log(1e-4, decay)))
    gains = np.sqrt(profile) * (rng.normal(size=(len(profile), 2)) @ [1, 1j])
    gains /= np.linalg.norm(gains)
    return tuple((number * _PATH_SPACING, gain) for number, gain in enumerate(gains.tolist()))


def draw_room(
    seed: int | Sequence[int],
    plan: HopPlan | None = None,
    *,
    sample_rate: float | None = None,
    origin: float = 0.0,
    snr_db: float = ROOM_SNR_DB,
    signal_power: float = 1.0,
) -> Channel:
    """One room. A seed gives the same room at any rate and tuning, less what lies outside the samples' band.

    seed: one or more whole numbers. plan: its bands decide where the tone and the receiver lie.
    sample_rate: of the samples, by default the plan's. origin: Hz from their centre to the plan's 0 Hz.
    snr_db: over the plan's sample rate, so the noise density does not depend on `sample_rate`.
    signal_power: the clean signal's mean power, to which all levels refer.
    """
    require(np.min(seed) >= 0, "the seed must not be negative")
    plan, rng = choose_plan(plan), np.random.default_rng(seed)
    rate = plan.sample_rate if sample_rate is None else sample_rate
    require(rate > 0, "the sample rate must be positive")
    lowest, highest = plan.span
    tuning, width = (lowest + highest) / 2 + origin, _RECEIVER_WIDTH * (highest - lowest)
    passband = max(tuning - width / 2, -rate / 2), min(tuning + width / 2, rate / 2)
    require(passband[0] < passband[1], f"with an origin of {origin:g} Hz the samples hold none of the plan's bands")
    ppm = rng.uniform(-_MOST_PPM, _MOST_PPM)
    paths = rayleigh_paths(rng.uniform(*_DELAY_SPREAD), rng)
    levels = [(rng.uniform(lowest, highest) + origin, _TONE_DB), (tuning, _DC_SPIKE_DB)]
    tones = [(hz, cmath.rect(10 ** (level / 20), rng.uniform(0, 2 * math.pi))) for hz, level in levels]
    return Channel(
        saturation_db=rng.uniform(*_SATURATION_DB),
        paths=tuple((delay, gain * cmath.exp(2j * math.pi * origin * delay)) for delay, gain in paths),
        clock_ppm=ppm,
        offset_hz=ppm * 1e-6 * (_CARRIER_HZ - origin),
        linewidth_hz=_LINEWIDTH_HZ,
        tones=tuple((hz, amplitude) for hz, amplitude in tones if abs(hz) <= rate / 2),
        snr_db=snr_db + 10 * math.log10(plan.sample_rate / rate),
        noise_burst_db=_NOISE_BURST_DB + 10 * math.log10(rate / width),
        passband=None if passband == (-rate / 2, rate / 2) else passband,
        bits=_BITS,
        headroom_db=_HEADROOM_DB,
        signal_power=signal_power,
        sample_rate=rate,
        seed=int(rng.integers(1 << 32)),
    )
