"""Labelled windows drawn from seeds: the paper's dataset, and varied signals for training."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.compute import rows_per_batch
from gr_fhadv.resume import digest
from gr_fhadv.waveform.channel import Channel, unit_noise
from gr_fhadv.waveform.modulation import PULSE_REACH, ROLL_OFF, Samples, coherent_hops, shape, tone, tones
from gr_fhadv.waveform.plan import HopPlan

PAPER_SNRS = tuple(float(snr) for snr in range(-20, 20, 2))
Split = Literal["train", "validation", "test"]
SPLIT_SHARES: dict[Split, float] = {"train": 0.7, "validation": 0.2, "test": 0.1}
_LEAD = 128  # samples before a window, which echoes and delays draw on


class Window(NamedTuple):
    """iq: complex64 [n]. power: of the clean signal. snr_db and power are NaN where unknown."""

    iq: Tensor
    label: int
    snr_db: float
    power: float


class Batch(NamedTuple):
    """The fields of `Window`, stacked: iq [batch, n] and the others [batch]."""

    iq: Tensor
    labels: Tensor
    snr_db: Tensor
    power: Tensor


class Windows(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Window: ...


def take(windows: Windows, indices: Sequence[int], device: torch.device | str = "cpu") -> Batch:
    """The windows at these indices, stacked into one batch on `device`."""
    if read_together := getattr(windows, "batch", None):
        return Batch(*(column.to(device) for column in read_together(indices)))
    iq, *others = zip(*(windows[index] for index in indices), strict=True)
    return Batch(torch.stack(iq).to(device), *(torch.tensor(column, device=device) for column in others))


def content_digest(windows: Windows, indices: Sequence[int]) -> str:
    """Identifies these windows for resuming: by their seeds if generated, and else by samples, labels and SNRs."""
    if isinstance(windows, WindowSet):
        return digest(windows, indices)
    size = rows_per_batch(len(windows[0].iq), torch.device("cpu"))
    return digest([digest(take(windows, indices[first : first + size])) for first in range(0, len(indices), size)])


def signal_power(iq: Tensor, snr_db: Tensor) -> Tensor:
    """The power of the signal alone in noisy windows [..., n] whose SNRs are known; NaN where they are not."""
    return torch.view_as_real(iq).square().mean((-2, -1)) * 2 / (1 + 10 ** (-snr_db / 10))


def hopping_signal(plan: HopPlan, label: int, count: int, rng: np.random.Generator, varied: bool) -> Samples:
    """[count] of unit power from the middle of a burst, with fresh hops, timing, payload and phase.

    `varied` imitates other people's transmitters: half to twice the symbol rate, any pulse, hops that
    need not be coherent and may repeat a channel.
    """
    symbol_samples, roll_off, coherent, least_step = plan.symbol_samples, ROLL_OFF, True, 1
    if varied:
        symbol_samples = max(round(symbol_samples * 2 ** (rng.integers(-8, 9) / 8)), 2)
        roll_off = float(rng.choice([0, 0, 0.2, 0.35, 0.5, 0.9]))
        coherent, least_step = bool(rng.integers(2)), int(rng.integers(2))
    hop_samples = plan.hop_samples(label)
    into_hop = int(rng.integers(hop_samples))
    hops = math.ceil((into_hop + count) / hop_samples)
    channels = (rng.integers(plan.channels) + rng.integers(least_step, plan.channels, hops).cumsum()) % (plan.channels)
    frequencies = plan.centres(label)[channels] / plan.sample_rate
    if coherent:
        carrier = coherent_hops(frequencies, hop_samples)
    else:
        carrier = np.ravel(tones(frequencies, rng.random(hops), hop_samples))
    skipped = PULSE_REACH * symbol_samples + into_hop % symbol_samples
    symbols = rng.choice([-1, 1], count // symbol_samples + 2 * PULSE_REACH + 2)
    signal = carrier[into_hop : into_hop + count]
    signal *= shape(symbols, symbol_samples, roll_off)[skipped : skipped + count]
    signal *= np.complex64(_turned(1, rng))
    return signal


def _turned(size: float, rng: np.random.Generator) -> complex:
    return cmath.rect(size, rng.uniform(0, 2 * math.pi))


def _rough_channel(plan: HopPlan, snr_db: float, rng: np.random.Generator) -> Channel:
    echoes = int(rng.integers(1, 4)) if rng.random() < 0.4 else 0
    return Channel(
        echoes=tuple(
            (int(rng.integers(1, 64)), _turned(rng.uniform(0.1, 0.8) / math.sqrt(echoes), rng)) for _ in range(echoes)
        ),
        clock_ppm=rng.uniform(-50, 50) if rng.random() < 0.1 else 0,
        offset_hz=rng.uniform(-0.4, 0.4) * plan.spacing(0),
        snr_db=snr_db,
        dc=_turned(10 ** rng.uniform(-1.5, 0.5), rng) if rng.random() < 0.3 else 0,
        image=_turned(rng.uniform(0, 0.1), rng) if rng.random() < 0.3 else 0,
        gain_db=rng.uniform(-60, 60),
        sample_rate=plan.sample_rate,
    )


def _training_snr(rng: np.random.Generator) -> float:
    """Most weight goes where errors are made, and some reaches signals with no noise to speak of."""
    return float(rng.uniform(*[(-22, -10), (-10, 20), (20, 60)][rng.choice(3, p=[0.45, 0.45, 0.1])]))


@dataclass(frozen=True)
class WindowSet:
    """`per_cell` windows for every class at every SNR; each is a function of seed, class, SNR and number.

    `snrs` are in dB; NaN is drawn anew for each window. `varied` adds other transmitters and a rough channel.
    `length` is in samples; 0 takes the plan's window.
    `first` is the number of each cell's first window, so that sets with disjoint numbers share nothing.
    """

    plan: HopPlan
    snrs: tuple[float, ...]
    per_cell: int
    seed: int
    varied: bool = False
    first: int = 0
    length: int = 0  # samples a window; 0 takes the plan's

    @classmethod
    def paper(cls, split: Split, plan: HopPlan | None = None, seed: int = 0, per_cell: int = 400) -> "WindowSet":
        """One part of the paper's dataset (4 classes x 20 SNRs x 400), stratified 70/20/10."""
        edges = np.round(np.cumsum([0, *SPLIT_SHARES.values()]) * per_cell).astype(int).tolist()
        part = list(SPLIT_SHARES).index(split)
        return cls(plan or HopPlan(), PAPER_SNRS, edges[part + 1] - edges[part], seed, first=edges[part])

    def __len__(self) -> int:
        return len(self.plan.classes) * len(self.snrs) * self.per_cell

    def __getitem__(self, index: int) -> Window:
        # Class varies fastest, then SNR, so every prefix is balanced.
        number, snr_index, label = map(
            int, np.unravel_index(index, (self.per_cell, len(self.snrs), len(self.plan.classes)))
        )
        snr_db = self.snrs[snr_index]
        identity = (self.seed, self.first + number, label, int(np.float32(snr_db).view(np.uint32)))
        rng = np.random.default_rng(identity)
        snr_db = _training_snr(rng) if math.isnan(snr_db) else snr_db
        count = self.length or self.plan.window
        signal = hopping_signal(self.plan, label, count + 2 * _LEAD, rng, self.varied)
        channel = Channel(snr_db=snr_db)
        if self.varied:
            channel = _rough_channel(self.plan, snr_db, rng)
            if rng.random() < 0.15:  # a radio's own spur, such as the DC spike of another tuning
                spur = tone(rng.uniform(*self.plan.span) / self.plan.sample_rate, 0, len(signal))
                signal += spur * np.float32(10 ** rng.uniform(-1.25, 0))
        iq = channel(torch.from_numpy(signal), unit_noise(count, *identity), start=_LEAD, count=count)
        return Window(iq, label, snr_db, 10 ** (channel.gain_db / 10))
