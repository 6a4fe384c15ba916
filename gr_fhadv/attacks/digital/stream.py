"""A digital attack on a stream."""

import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.budget import energy_of, features_of
from gr_fhadv.attacks.stream import StreamAttack
from gr_fhadv.compute import rows_per_batch
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import NO_SIGNAL, StreamClassifier
from gr_fhadv.models.plans import shares_classes
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan


class DigitalStream(StreamAttack):
    """The paper's attack, on the windows that a classifier of this very stream would cut."""

    def __init__(self, attack: Attack, model: Model, plan: HopPlan, target: int | None = None) -> None:
        super().__init__(model, 60.0 if attack.psr_db is None else attack.psr_db)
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
        for burst in self.bursts_between(start, start + count):
            first, last = max(burst.start - start, 0), min(burst.stop - start, count)
            inside[first:last] = True
            share = np.diff(np.clip(edges, first, last)) / window
            labels[share > filled], filled = burst.label, np.maximum(share, filled)
            power += np.where(share > 0, share * (burst.power or math.nan), 0)
        unknown = filled == 0
        own_power = energy_of(features_of(iq)).numpy() / window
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
