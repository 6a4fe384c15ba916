"""Sending a prepared set: each burst's perturbation is looked up by its class and hop pattern."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from gr_fhadv.attacks.air.cells import CellGrid, cross_fade
from gr_fhadv.attacks.air.interleave import Interleaver, condition_of
from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.pattern_set import PreparedSet, pattern_lengths
from gr_fhadv.attacks.air.scene import Scene, tagged_signal
from gr_fhadv.attacks.air.stream import OverAirStream, Shaper
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

_CACHED_PATTERNS = 32  # each takes 9 MB with the paper's plan
_OVERDRIVE = 1.03  # a window's power varies with where it lies; the limits cut back, but cannot add
_FEWEST_SYMBOLS = 4  # of a hop, to tell its channel


def follows(samples: Samples, plan: HopPlan, label: int, channels: Sequence[int]) -> bool:
    """Whether a burst's first samples hop on these channels: none of the band may hold twice the power."""
    length, lowest = plan.hop_samples(label), plan.classes[label].band[0]
    for start, channel in zip(range(0, len(samples), length), channels, strict=False):
        hop = np.nan_to_num(samples[start : start + length], posinf=0, neginf=0)
        if len(hop) >= min(_FEWEST_SYMBOLS * plan.symbol_samples, length):
            size = fft.next_fast_len(len(hop))
            places = (fft.fftfreq(size, 1 / plan.sample_rate) - lowest) / plan.spacing(label)
            inside = (places >= 0) & (places < plan.channels)
            power = np.bincount(places[inside].astype(int), np.abs(fft.fft(hop, size)[inside]) ** 2, plan.channels)
            if channel not in range(plan.channels) or 2 * power[channel] < power.max():
                return False
    return True


@lru_cache(_CACHED_PATTERNS)
def _samples(prepared: PreparedSet, label: int, pattern: int, more: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """A pattern's tones and gain at every sample of the lead and one cycle, and at `more` of the next cycle."""
    grid, (lead, cycle) = CellGrid(prepared.plan, device), pattern_lengths(prepared.plan)
    cells, gains = (part.to(device) for part in prepared.parts(label, pattern))
    classes = torch.full((len(cells),), label, device=device)
    tones = grid.synthesise(cells * grid.in_band[label] * _OVERDRIVE, classes, 0).flatten()
    gain = cross_fade(gains[:, None], grid.step).flatten()[::2]
    again = lead + torch.arange(more, device=device) % cycle
    return torch.cat([tones[: lead + cycle], tones[again]]), torch.cat([gain[: lead + cycle], gain[again]])


class LookupStream(OverAirStream):
    """A window at a time, half a window behind. Bursts that the set does not cover go to `fallback`, if there is one.

    controls: shapers for the conditions of an interleaved stream, or None to attack every burst.
    """

    def __init__(
        self,
        prepared: PreparedSet,
        fallback: Shaper | None,
        controls: dict[str, Shaper] | None,
        model: Model,
        plan: HopPlan,
        psr_db: float,
        peak: float,
    ) -> None:
        shaper = fallback if controls is None else Interleaver(controls | ({"attacked": fallback} if fallback else {}))
        # Half a window of context is all that a generator's convolutions reach.
        super().__init__(shaper, model, plan, psr_db, peak, chunk_windows=1, context=0.5)
        self._set, self._has_fallback, self._interleaves = prepared, fallback is not None, controls is not None
        self._lead, self._cycle = pattern_lengths(plan)
        self._covered: dict[int, bool] = {}  # by the start of each burst in view
        self._untagged = False

    def _why_uncovered(self, burst: Burst) -> str:
        if burst.pattern is None:
            return "it has fresh hops, not a recurring pattern"
        if burst.pattern not in range(self._set.patterns):
            return f"it follows pattern {burst.pattern}, and the set has 0 to {self._set.patterns - 1}"
        samples = self.input.read(burst.start, min(burst.stop, burst.start + self.look_ahead))
        channels = self._set.channels[self.grid.plan.check_class(burst.label), burst.pattern].tolist()
        known = follows(samples, self.grid.plan, burst.label, channels)
        return "" if known else "its hops are not the set's: it has another key or tuning, or its start is missing"

    def _fall_back(self, position: int, reason: str) -> None:
        require(
            self._has_fallback,
            f"the prepared set does not cover a burst ({reason}), and there is no generator for model "
            f"{self.model.name} to take it; send with the set's --patterns and key, or give --generator FILE",
        )
        self.tally.uncovered = self.tally.uncovered or reason
        self.note_method(position, "generator")

    def _is_covered(self, burst: Burst) -> bool:
        if self._interleaves and condition_of(burst, self.grid.plan) != "attacked":
            return False
        if burst.start not in self._covered:
            if reason := self._why_uncovered(burst):
                self._fall_back(burst.start, reason)
            else:
                self.note_method(burst.start, "prepared")
            self._covered[burst.start] = not reason
        return self._covered[burst.start]

    def cells(self, scene: Scene, limits: Limits) -> Tensor:
        if not scene.bursts and not self._untagged and not self._interleaves:
            self._fall_back(scene.first * self.grid.step + self.look_back, "nothing tells its class and pattern")
        self._untagged = not scene.bursts
        return super().cells(scene, limits)

    def perturbation(self, start: int, bursts: list[Burst], limits: Limits) -> tuple[Tensor, Tensor]:
        self._covered = {burst.start: self._covered[burst.start] for burst in bursts if burst.start in self._covered}
        begun = [burst for burst in bursts if burst.start < start + self.chunk]
        covered = [burst for burst in begun if self.enabled and self._is_covered(burst)]
        blocks = self.blocks(start, start + self.chunk)
        blocks, signal, _ = tagged_signal(self.grid, blocks, start // self.grid.step, covered)
        others = [burst for burst in begun if burst not in covered]
        if others or not (bursts or signal[:, 1].sum() == 0):
            delta, shaped = super().perturbation(start, others, limits)
            signal[:, 0] += shaped[:, 0]
        else:
            delta = torch.zeros_like(blocks)
        scale = 10 ** ((limits.psr_db - self._set.psr_db) / 20)
        for burst in covered:
            first, stop = max(burst.start, start), min(burst.stop, start + self.chunk)
            if first < stop and burst.pattern is not None:
                offset = first - burst.start
                offset = min(offset, self._lead + (offset - self._lead) % self._cycle)
                samples = _samples(self._set, burst.label, burst.pattern, self.chunk, self.model.device)
                tones, gain = (part[offset : offset + stop - first] for part in samples)
                own = slice(first - start, stop - start)
                rms = math.sqrt(burst.power or float(signal[:, 0].max()))
                part = delta.view(-1)[own].add_(tones, alpha=scale * rms)
                part.addcmul_(blocks.view(-1)[own], gain.to(blocks.dtype), value=min(scale, 1))
        return delta, signal
