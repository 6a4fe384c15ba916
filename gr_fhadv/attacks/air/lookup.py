"""Sending a prepared set: each burst's perturbation is looked up by its class and hop pattern."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import islice, product

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from gr_fhadv.attacks.air.cells import CellGrid, cross_fade
from gr_fhadv.attacks.air.interleave import Interleaver, condition_of
from gr_fhadv.attacks.air.pattern_set import PreparedSet, pattern_lengths
from gr_fhadv.attacks.air.scene import Scene, tagged_signal
from gr_fhadv.attacks.air.stream import OverAirStream, Shaper
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

_CACHED_PATTERNS = 32  # each takes 11 MB with the paper's plan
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
    """A pattern's tones and gain at every sample of the lead and one cycle, each real [samples, 2]."""
    grid, count = CellGrid(prepared.plan, device), sum(pattern_lengths(prepared.plan))
    cells, gains = (part.to(device) for part in prepared.parts(label, pattern))
    tones = grid.synthesise(cells * grid.in_band[label], torch.full((len(cells),), label, device=device), 0)
    return torch.view_as_real(tones.flatten()[:count]), cross_fade(gains[:, None], grid.step).view(-1, 2)[:count]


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
        self._reasons: dict[int, str] = {}  # why the set does not cover a burst, or "", by the burst's start
        self._noted_up_to = -1  # the start of the last burst whose method was noted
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

    def _is_covered(self, burst: Burst, start: int) -> bool:
        """Notes the method once: at the burst's start, or at `start` if the attack was enabled within it."""
        if self._interleaves and condition_of(burst, self.grid.plan) != "attacked":
            return False
        reason = self._reasons[burst.start]
        if burst.start > self._noted_up_to and burst.stop > start:
            self._noted_up_to, self._untagged = burst.start, False
            if reason:
                self._fall_back(max(burst.start, start), reason)
            else:
                self.note_method(max(burst.start, start), "prepared")
        return not reason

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

    def model_ready(self) -> AbstractContextManager[None]:
        return nullcontext()  # a look-up runs no model, and readying one would cost a tenth of its time

    def warm_up(self) -> None:
        places = product(range(len(self.grid.plan.classes)), range(self._set.patterns))
        for label, pattern in islice(places, _CACHED_PATTERNS):
            _samples(self._set, label, pattern, self.grid.device)

    def _look_up(self, delta: Tensor, samples: Tensor, start: int, burst: Burst, power: float) -> None:
        """Write a burst's part of `delta`, which like the input `samples` is real [n, 2] and begins at `start`."""
        first, stop = max(burst.start, start), min(burst.stop, start + len(samples))
        tones, gain = _samples(self._set, burst.label, burst.pattern, self.grid.device)
        scale = 10 ** ((self.psr_db - self._set.psr_db) / 20)
        while first < stop:
            offset = first - burst.start
            offset = min(offset, self._lead + (offset - self._lead) % self._cycle)
            count = min(stop - first, len(tones) - offset)
            here, stored = slice(first - start, first - start + count), slice(offset, offset + count)
            torch.mul(tones[stored], scale * math.sqrt(power), out=delta[here])
            delta[here].addcmul_(samples[here], gain[stored], value=min(scale, 1))
            first += count

    def perturbed_chunks(self, start: int, ready: int) -> Samples:
        stop, known = start + self.chunk, self._reasons
        bursts = self.bursts_between(start - self.look_back, stop + self.look_ahead)
        begun = [burst for burst in bursts if burst.start < stop]
        self._reasons = {b.start: known[b.start] if b.start in known else self._why_uncovered(b) for b in begun}
        self.had_bursts |= bool(bursts)
        if not self.enabled:
            with super().model_ready():
                return self.perturbed(start)
        covered = [burst for burst in begun if self._is_covered(burst, start)]
        others = [burst for burst in begun if burst not in covered]
        if covered and not others:  # windows that this burst fills need no shaper, and can go together
            stop += self.chunk * max(min(ready - 1, _WINDOWS_AT_ONCE - 1, (covered[-1].stop - stop) // self.chunk), 0)
        blocks = self.blocks(start, stop)
        finite, signal, _ = tagged_signal(self.grid, blocks, start // self.grid.step, covered)
        if others or (not bursts and signal[:, 1].any()):
            with super().model_ready():
                delta, shaped = self.shaped(start, others)
            signal[:, 0] += shaped[:, 0]
        else:
            filled = any(burst.start <= start and stop <= burst.stop for burst in covered)
            delta = torch.empty_like(blocks) if filled else torch.zeros_like(blocks)
        parts = [torch.view_as_real(each).view(-1, 2) for each in (delta, finite)]
        for burst in covered:
            self._look_up(parts[0], parts[1], start, burst, burst.power or float(signal[:, 0].max()))
        return self.limited(delta, blocks, signal, start, bursts)
