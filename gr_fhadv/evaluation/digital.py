"""The paper's experiment: models x attacks x SNR x PSR, on the very samples that the classifier sees."""

import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.job import mean_logits
from gr_fhadv.compute import rows_per_batch
from gr_fhadv.datasets.generated import Batch, Windows, WindowSet, take
from gr_fhadv.datasets.labelled import CaptureWindows, Run
from gr_fhadv.errors import require
from gr_fhadv.evaluation.metrics import decibels, mean, share, ssim
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.evaluation.runner import Cell, Runner
from gr_fhadv.models.base import Model

NO_ATTACK = "none"
ALL = "all"


@dataclass(frozen=True)
class Sample:
    """Windows at one SNR (None if unknown); `identity` tells them from any others."""

    snr_db: float | None
    windows: Windows
    indices: Sequence[int]
    identity: str


def generated_samples(sets: Sequence[WindowSet]) -> list[Sample]:
    return [Sample(each.snrs[0], each, range(len(each)), repr(each)) for each in sets]


def capture_samples(runs: Sequence[Run], window: int, most: int) -> list[Sample]:
    """At most `most` windows for each SNR, spread evenly over the captures."""
    groups = defaultdict(list)
    for run in runs:
        groups[None if math.isnan(run.snr_db) else float(run.snr_db)].append(run)
    samples = []
    for snr_db, own in sorted(groups.items(), key=lambda group: group[0] or 0):
        windows = CaptureWindows(own, window)
        indices = np.sort(np.random.default_rng(0).permutation(len(windows))[:most]).tolist()
        files = {file for run in own for file in run.source.recording.stored.files if file.exists()}
        stamps = sorted((str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        places = [(run.source.stretch.start, run.start, run.source.origin, run.source.recording.channel) for run in own]
        samples.append(Sample(snr_db, windows, indices, hashlib.sha256(repr((stamps, places)).encode()).hexdigest()))
    return samples


def _look(model: Model, iq: Tensor) -> tuple[Tensor, list[bool | None]]:
    """Logits, and where the presence detector finds nothing; that is unknown if a window is too short for it."""
    if model.presence_span != model.window:
        return mean_logits(model, iq), [None] * len(iq)
    with torch.no_grad():
        seen = [model.observe(part) for part in iq.split(rows_per_batch(model.window, iq.device))]
    return torch.cat([logits for logits, _ in seen]), [not found for _, present in seen for found in present.tolist()]


def _judged(listener: Model, batch: Batch, iq: Tensor) -> dict[str, list[Any]]:
    logits, unseen = _look(listener, iq)
    probabilities = logits.softmax(1).to(iq.device)
    before = probabilities if iq is batch.iq else mean_logits(listener, batch.iq)
    return {
        "label": batch.labels.tolist(),
        "before": before.argmax(1).tolist(),
        "after": probabilities.argmax(1).tolist(),
        "confidence": probabilities.amax(1).tolist(),
        "true_confidence": probabilities.gather(1, batch.labels[:, None])[:, 0].tolist(),
        "unseen": unseen,
    }


def _measure(
    model: Model,
    listeners: Sequence[Model],
    attack: Attack | None,
    target: int | None,
    windows: Windows,
    indices: Sequence[int],
) -> dict[str, dict[str, list[Any]]]:
    """For each listener, a column of facts about each window."""
    batch = take(windows, indices, model.device)
    require(batch.labels.max() < len(model.labels), f"the captures have more classes than model {model.name}")
    iq, facts = batch.iq, {}
    if attack:
        clock = time.thread_time if model.device.type == "cpu" else time.perf_counter
        began = clock()
        result = attack(model, iq, batch.labels, targets=target, signal_power=batch.power)
        facts = {"timed_out": result.timed_out.tolist()}  # reading it waits for a GPU to finish
        facts["seconds"] = [(clock() - began) / len(iq)] * len(iq)
        facts["ssim"] = ssim(iq, result.iq).tolist()
        facts["psr"] = (10 ** (result.psr_db / 10)).tolist()
        facts["changed"] = (torch.view_as_real(result.iq) != torch.view_as_real(iq)).float().mean((1, 2)).tolist()
        facts["power_known"] = batch.power.isfinite().tolist()
        iq = result.iq
    return {listener.name: facts | _judged(listener, batch, iq) for listener in listeners}


def summarise(facts: Mapping[str, list[Any]], target: int | None) -> Row:
    """Accuracy and success are those of the logits; `no_signal` counts the detector's nulls beside them."""
    label, before, after = (np.array(facts[name]) for name in ("label", "before", "after"))
    count, right = len(label), before == label
    row = {"windows": count, "right_before": int(right.sum()), **share("accuracy", (after == label).sum(), count)}
    row["no_signal"] = None if None in facts["unseen"] else sum(facts["unseen"])
    if "seconds" not in facts:
        return row
    won = after != label if target is None else after == target
    confidence, true_confidence = (np.array(facts[name])[won].tolist() for name in ("confidence", "true_confidence"))
    return row | {
        "successes": int(won.sum()),
        **share("asr", won.sum(), count),
        **share("asr_among_right", (won & right).sum(), right.sum()),
        **mean("acac", confidence),
        **mean("actc", true_confidence),
        "acac_over_all": sum(confidence) / count,
        "actc_over_all": sum(true_confidence) / count,
        "atc_seconds": sum(facts["seconds"]) / won.sum() if won.any() else None,
        **mean("ssim", facts["ssim"]),
        "psr_db": decibels(float(np.mean(facts["psr"]))),
        "psr_reference": "signal" if all(facts["power_known"]) else "input",
        **mean("changed", facts["changed"]),
        "timeouts": sum(facts["timed_out"]),
    }


@dataclass
class DigitalSweep:
    """`attacks`: (name, attack or None) pairs. Each model's attacks are also tried on all `listeners`."""

    models: Sequence[Model]
    attacks: Sequence[tuple[str, Attack | None]]
    samples: Sequence[Sample]
    listeners: Sequence[Model] = field(default_factory=list)
    target: int | None = None

    def run(self, runner: Runner) -> list[Row]:
        """A row for each model, attack, listener and SNR, and one over all SNRs."""
        everyone = {model.name: model for model in (*self.models, *self.listeners)}
        require(
            len({(model.window, model.sample_rate, len(model.labels)) for model in everyone.values()}) == 1,
            f"models {', '.join(everyone)} differ in window, rate or classes; evaluate them one at a time",
        )
        prints = {name: model.fingerprint() for name, model in everyone.items()}
        cells, places = [], []
        for model, (number, (_, attack)), sample in product(self.models, enumerate(self.attacks), self.samples):
            listeners = list({each.name: each for each in (model, *self.listeners)}.values())
            size = 5 * rows_per_batch(model.window, model.device)
            for first in range(0, len(sample.indices), size):
                indices = sample.indices[first : first + size]
                heard = [(each.name, prints[each.name]) for each in listeners]
                work = partial(_measure, model, listeners, attack, self.target, sample.windows, indices)
                cells.append(Cell((heard, attack, self.target, sample.identity, indices), work))
                places.append((model.name, number, sample.snr_db))
        pooled: dict[tuple[Any, ...], dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for (made_on, number, snr_db), result in zip(places, runner.run(cells, "digital attacks"), strict=True):
            for (listener, facts), snr in product(result.items(), (snr_db, ALL)):
                for name, column in facts.items():
                    pooled[made_on, number, listener, snr][name] += column
        rows = []
        for (made_on, number, listener, snr), facts in pooled.items():
            name, attack = self.attacks[number]
            settings = {"psr_cap_db": attack and attack.psr_db, "step_cap": attack and attack.step_cap}
            place = {
                "kind": "digital",
                "model": made_on,
                "listener": listener,
                "attack": name,
                **settings,
                "snr_db": snr,
            }
            rows.append(place | summarise(facts, self.target))
        return sorted(rows, key=lambda row: row["snr_db"] != ALL)
