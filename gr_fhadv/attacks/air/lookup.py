"""Sending a prepared set: each burst's perturbation is looked up by its class and hop pattern."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, product

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from gr_fhadv.attacks.air.cells import CellGrid, rise
from gr_fhadv.attacks.air.interleave import Interleaver, condition_of
from gr_fhadv.attacks.air.pattern_set import PreparedSet, pattern_lengths
from gr_fhadv.attacks.air.scene import Scene, tagged_signal
from gr_fhadv.attacks.air.stream import OverAirStream, Shaper
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

_CACHED_PATTERNS = 32  # each takes 8 MB with the paper's plan
_WINDOWS_AT_ONCE = 8  # when so many have arrived; more would not stay in a processor's cache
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
def _samples(prepared: PreparedSet, label: int, pattern: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """A pattern's tones and gain at every sample of the lead and one cycle."""
    grid, count = CellGrid(prepared.plan, device), sum(pattern_lengths(prepared.plan))
    cells, gains = (part.to(device) for part in prepared.parts(label, pattern))
    tones = grid.synthesise(cells * grid.in_band[label], torch.full((len(cells),), label, device=device), 0)
    gain = torch.lerp(gains[:-1, None], gains[1:, None], rise(grid.step, device)[::2].contiguous())
    return tones.flatten()[:count], gain.flatten()[:count]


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
            self._covered[burst.start], self._untagged = not reason, False
        return self._covered[burst.start]

    def cells(self, scene: Scene) -> Tensor:
        stump = not scene.bursts and self.had_bursts and not self._has_fallback  # of a burst that a gap has cut
        if not scene.bursts and not self._untagged:
            position = scene.first * self.grid.step + self.look_back
            if stump:
                self.note_method(position, "none")
            else:
                self._fall_back(position, "no tag or annotation tells its pattern")
        self._untagged = not scene.bursts
        return torch.zeros_like(scene.cells) if stump else super().cells(scene)

    def warm_up(self) -> None:
        places = product(range(len(self.grid.plan.classes)), range(self._set.patterns))
        for label, pattern in islice(places, _CACHED_PATTERNS):
            _samples(self._set, label, pattern, self.grid.device)

    def _add_looked_up(self, delta: Tensor, samples: Tensor, start: int, burst: Burst, power: float) -> None:
        """Add a burst's perturbation to `delta`, as far as it lies in the input `samples` from `start` on."""
        first, stop = max(burst.start, start), min(burst.stop, start + len(samples))
        tones, gain = _samples(self._set, burst.label, burst.pattern, self.grid.device)
        scale = 10 ** ((self.psr_db - self._set.psr_db) / 20)
        while first < stop:
            offset = first - burst.start
            offset = min(offset, self._lead + (offset - self._lead) % self._cycle)
            count = min(stop - first, len(tones) - offset)
            here, stored = slice(first - start, first - start + count), slice(offset, offset + count)
            delta[here].add_(tones[stored], alpha=scale * math.sqrt(power))
            delta[here].addcmul_(samples[here], gain[stored].to(samples.dtype), value=min(scale, 1))
            first += count

    def _in_view(self, start: int, stop: int) -> tuple[list[Burst], list[Burst], list[Burst]]:
        """The bursts around these samples, and of those that have begun, the covered ones and the others."""
        bursts = self.bursts_between(start - self.look_back, stop + self.look_ahead)
        self._covered = {burst.start: self._covered[burst.start] for burst in bursts if burst.start in self._covered}
        self.had_bursts |= bool(bursts)
        begun = [burst for burst in bursts if burst.start < stop]
        covered = list(filter(self._is_covered, begun))
        return bursts, covered, [burst for burst in begun if burst not in covered]

    def perturbed_chunks(self, start: int, ready: int) -> Samples:
        if not self.enabled:
            return self.perturbed(start)
        stop = start + self.chunk
        bursts, covered, others = self._in_view(start, stop)
        if covered and not others:  # windows that this burst fills need no shaper, and can go together
            stop += self.chunk * max(min(ready - 1, _WINDOWS_AT_ONCE - 1, (covered[-1].stop - stop) // self.chunk), 0)
        blocks = self.blocks(start, stop)
        finite, signal, _ = tagged_signal(self.grid, blocks, start // self.grid.step, covered)
        if others or (not bursts and signal[:, 1].any()):
            delta, shaped = self.shaped(start, others)
            signal[:, 0] += shaped[:, 0]
        else:
            delta = torch.zeros_like(blocks)
        for burst in covered:
            self._add_looked_up(delta.view(-1), finite.view(-1), start, burst, burst.power or float(signal[:, 0].max()))
        return self.limited(delta, blocks, signal, start, bursts)
