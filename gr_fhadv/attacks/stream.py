"""The stateful interface through which blocks and commands attack a stream, and its digital form."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from gr_fhadv.attacks.air.limits import block_power
from gr_fhadv.attacks.base import Attack
from gr_fhadv.compute import rows_per_batch
from gr_fhadv.models.adapter import evaluating
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import NO_SIGNAL, StreamClassifier
from gr_fhadv.models.plans import shares_classes
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, BurstIndex, SampleBuffer, join


@dataclass
class Tally:
    """Energy added so far, and the signal energy that it is measured against."""

    energy: float = 0.0
    reference: float = 0.0
    power_known: bool = False  # else the reference is the input's own power, noise included

    def add(self, other: "Tally") -> None:
        self.energy += other.energy
        self.reference += other.reference
        self.power_known |= other.power_known

    @property
    def psr_db(self) -> float | None:
        return 10 * math.log10(self.energy / self.reference) if self.energy and self.reference else None


class StreamAttack:
    """In all, as many samples out as in, at most `latency_samples` behind, however they are chunked.

    `enabled` and `psr_db` may change at any time, and hold from the next chunk on.
    """

    over_air = False
    chunk: int
    latency_samples: int
    look_ahead = look_back = 0

    def __init__(self, method: str, model: Model, psr_db: float) -> None:
        self.method, self.model, self.psr_db = method, model, psr_db
        self.enabled = True
        self.tally = Tally()
        self.input, self.bursts = SampleBuffer(), BurstIndex()
        self._position = 0

    def perturbed(self, start: int) -> Samples:
        """The output for the chunk at `start`."""
        raise NotImplementedError

    def process(self, samples: Samples, bursts: Iterable[Burst] = ()) -> Samples:
        """`bursts` tell the truth, each no later than with its first sample. Without them, the attack evades
        the class that the model gives wherever the presence detector finds a signal."""
        self.input.append(samples)
        self.bursts.extend(bursts)
        return self._work(self.input.stop - self.chunk - self.look_ahead + 1)

    def flush(self) -> Samples:
        return self._work(self.input.stop)

    def _work(self, before: int) -> Samples:
        parts = []
        while self._position < before:
            with torch.inference_mode(False), torch.enable_grad(), evaluating(self.model):
                parts.append(self.perturbed(self._position))
            self._position += self.chunk
            self.input.drop_before(self._position - self.look_back)
            self.bursts.drop_before(self._position - self.look_back)
        return join(parts)


class DigitalStream(StreamAttack):
    """The paper's attack, on the windows that a classifier of this very stream would cut."""

    def __init__(self, attack: Attack, model: Model, plan: HopPlan, target: int | None = None) -> None:
        super().__init__(attack.name, model, 60.0 if attack.psr_db is None else attack.psr_db)
        self._attack, self._target = attack, target
        self._truth_applies = shares_classes(model, plan)
        span = model.presence_span
        self.chunk = self.latency_samples = 3 * rows_per_batch(span, model.device) * span

    def _models_own_labels(self, samples: Samples, windows: int) -> NDArray[np.int64]:
        classifier, labels = StreamClassifier(self.model), np.full(windows, NO_SIGNAL)
        for number, verdict in enumerate(classifier.process(samples) + classifier.flush()):
            labels[number] = NO_SIGNAL if verdict.label is None else verdict.label
        return labels

    def perturbed(self, start: int) -> Samples:
        window = self.model.window
        count = min(self.chunk, self.input.stop - start)
        samples = self.input.read(start, start + math.ceil(count / window) * window)
        if not self.enabled:
            return samples[:count]
        iq = torch.from_numpy(samples).view(-1, window)
        inside = np.zeros(len(samples), bool)
        labels = np.full(len(iq), NO_SIGNAL)
        filled, power = np.zeros(len(iq)), np.zeros(len(iq))
        edges = np.arange(len(iq) + 1) * window
        for burst in self.bursts.overlapping(start, start + count):
            first, last = max(burst.start - start, 0), min(burst.stop - start, count)
            inside[first:last] = True
            share = np.diff(np.clip(edges, first, last)) / window
            labels[share > filled], filled = burst.label, np.maximum(share, filled)
            power += np.where(share > 0, share * (burst.power or math.nan), 0)
        unknown = filled == 0
        own_power = block_power(iq).numpy()
        guessed = (unknown & (own_power > 0)) if self._truth_applies else np.ones_like(unknown)
        if guessed.any():
            labels[guessed] = self._models_own_labels(samples[:count], len(iq))[guessed]
        inside.reshape(-1, window)[unknown] = samples.reshape(-1, window)[unknown] != 0
        power[unknown] = math.nan
        rows = np.flatnonzero((labels != NO_SIGNAL) & np.isfinite(own_power) & (own_power > 0))
        if not len(rows):
            return samples[:count]
        mask = inside.reshape(-1, window)[rows]
        result = replace(self._attack, psr_db=self.psr_db)(
            self.model,
            iq if len(rows) == len(iq) else iq[rows],
            labels[rows],
            targets=self._target,
            signal_power=power[rows],
            mask=None if mask.all() else torch.from_numpy(mask),
        )
        reference = np.fmin(power, own_power)[rows] * window
        self.tally.energy += float(reference @ 10 ** (result.psr_db.numpy() / 10))
        self.tally.reference += float(reference.sum())
        self.tally.power_known |= bool(np.isfinite(power[rows]).any())
        out = result.iq if len(rows) == len(iq) else iq.index_copy(0, torch.from_numpy(rows), result.iq)
        return np.asarray(out.flatten().numpy()[:count])
