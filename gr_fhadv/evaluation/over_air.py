"""Evasion after a channel, beside controls of equal power and the cost to the friendly link."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from gr_fhadv.attacks.registry import CONTROLS, DEFAULT_PSR_DB
from gr_fhadv.attacks.settings import StreamSettings
from gr_fhadv.evaluation import link
from gr_fhadv.evaluation.digital import ALL, NO_ATTACK
from gr_fhadv.evaluation.metrics import decibels, share, share_by_burst
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.evaluation.runner import Cell, Runner
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import StreamClassifier
from gr_fhadv.models.plans import check_fits_plan
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.synthetic import safe_gain
from gr_fhadv.waveform.burst import Header
from gr_fhadv.waveform.channel import Channel, ChannelStream
from gr_fhadv.waveform.convert import Converter, centring_origin
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.receiver import Receiver
from gr_fhadv.waveform.stream import whole
from gr_fhadv.waveform.transmitter import Transmitter

Air = Callable[[Samples, Channel, int], Samples]  # samples, impairments, seed
PAYLOAD_BYTES = 32
_OFFSET_SHARE = 0.2  # of the channel spacing, either way: 5 kHz in the paper's plan
_TAIL = 4096


def own_channel(samples: Samples, channel: Channel, seed: int) -> Samples:
    return whole(ChannelStream(channel, seed), samples)


def through_radio(samples: Samples, plan: HopPlan, rate: float, snr_db: float) -> Samples:
    """There and back through 16-bit samples at a radio's rate."""
    origin, ci16 = centring_origin(plan), Datatype.parse("ci16_le")
    narrow = whole(Converter(plan.sample_rate, rate, origin), samples) * np.float32(safe_gain(ci16, snr_db) / 2)
    return whole(Converter(rate, plan.sample_rate, -origin), ci16.decode(ci16.encode(narrow)[0].reshape(-1, 2)))


def count_verdicts(labels: Sequence[int | None], truth: int) -> list[int]:
    """Windows, wrong ones, null ones, and whether a vote over those with a signal goes wrong."""
    votes = Counter(label for label in labels if label is not None)
    wrong = votes.total() - votes[truth]
    outvoted = any(count > votes[truth] for count in votes.values())
    return [len(labels), wrong, len(labels) - votes.total(), int(outvoted)]


@dataclass
class OverAirSweep:
    """Each burst has its own key, and is heard `trials` times at each SNR with fresh timing, phase and offset.

    The controls and no attack are always included. air: the channel, ours unless another is given.
    radio_rate: also pass what is heard through ci16 at this rate.
    """

    models: Sequence[Model]
    methods: Sequence[StreamSettings]
    psrs: Sequence[float] = (DEFAULT_PSR_DB,)
    snrs: Sequence[float] = (10.0,)
    listeners: Sequence[Model] = field(default_factory=list)
    plan: HopPlan = field(default_factory=HopPlan)
    bursts: int = 2
    trials: int = 3
    seed: int = 1000
    air: Air = own_channel
    radio_rate: float | None = None

    def _hear(
        self, sent: Samples, label: int, key: str, listeners: Sequence[Model], snr_db: float, rng: np.random.Generator
    ) -> Row:
        plan, lead = self.plan, int(rng.integers(self.plan.window))
        channel = Channel(
            offset_hz=rng.uniform(-1, 1) * _OFFSET_SHARE * plan.spacing(label),
            phase=rng.uniform(0, 2 * math.pi),
            snr_db=snr_db,
            sample_rate=plan.sample_rate,
        )
        heard = self.air(np.pad(sent, (lead, _TAIL)), channel, int(rng.integers(1, 1 << 31)))
        if self.radio_rate:
            heard = through_radio(heard, plan, self.radio_rate, snr_db)
        counts = {}
        for listener in listeners:
            classifier = StreamClassifier(listener)
            verdicts = classifier.process(heard) + classifier.flush()
            filled = [v.label for v in verdicts if lead <= v.sample_start <= lead + len(sent) - v.sample_count]
            counts[listener.name] = count_verdicts(filled, label)
        receiver = Receiver(plan, key)
        packets = receiver.process(heard) + receiver.flush()
        return {"counts": counts, "bit_errors": packets[0].bit_errors if packets else None}

    def _measure(
        self, model: Model, listeners: Sequence[Model], settings: StreamSettings | None, label: int, number: int
    ) -> Row:
        key = f"evaluation {self.seed} {label} {number}"
        transmitter = Transmitter(label, plan=self.plan, key=key, seed=self.seed, payload_bytes=PAYLOAD_BYTES)
        clean, bursts = transmitter.read(transmitter.period)
        sent = clean
        if settings:
            attack = replace(settings, seed=self.seed + number).open(model, self.plan)
            sent = whole(attack, clean, bursts)
        header, delta = Header(0, bursts[0].nonce or 0, PAYLOAD_BYTES, True), sent - clean
        clean_distances, distances = link.decision_distances(transmitter.format, label, header, clean, sent)
        trials = []
        for snr_db in self.snrs:
            rng = np.random.default_rng((self.seed, label, number))  # every method meets the same channels
            trials.append([self._hear(sent, label, key, listeners, snr_db, rng) for _ in range(self.trials)])
        return {
            "psr": float(np.mean(np.abs(delta) ** 2) / np.mean(np.abs(clean) ** 2)),
            "out_of_band": link.out_of_band_share(delta, self.plan.classes[label].band, self.plan.sample_rate),
            "peak_to_average": link.peak_to_average(sent),
            "distances": distances,
            "clean_distances": clean_distances,
            "trials": trials,
        }

    def run(self, runner: Runner) -> list[Row]:
        """A row for each model, method, PSR, listener, SNR and class, and one over all classes."""
        for model in (*self.models, *self.listeners):
            check_fits_plan(model, self.plan)
        methods = [*(StreamSettings(name) for name in CONTROLS), *(m for m in self.methods if m.method not in CONTROLS)]
        conditions = [None, *(replace(m, psr_db=psr, over_air=True) for m in methods for psr in self.psrs)]
        shared = (self.plan, tuple(self.snrs), self.trials, self.seed, self.air.__name__, self.radio_rate)
        cells, places = [], []
        for model in self.models:
            listeners = list({each.name: each for each in (model, *self.listeners)}.values())
            prints = sorted((each.name, each.fingerprint()) for each in listeners)
            for settings, number, label in product(conditions, range(self.bursts), range(len(self.plan.classes))):
                work = partial(self._measure, model, listeners, settings, label, number)
                weights = b"".join(file.read_bytes() for file in settings.files) if settings else b""
                made_on = model.name if settings and settings.method not in CONTROLS else None  # controls know no model
                cells.append(Cell((shared, prints, made_on, settings, zlib.crc32(weights), label, number), work))
                places.append((model.name, settings, label))
        pooled = defaultdict(list)
        for (made_on, settings, label), result in zip(places, runner.run(cells, "over the air"), strict=True):
            for group in (ALL, label):
                pooled[made_on, settings, group].append(result)
        rows = [row for place, results in pooled.items() for row in self._rows(*place, results)]
        return sorted(rows, key=lambda row: row["class"] != ALL)

    def _rows(self, made_on: str, settings: StreamSettings | None, group: Any, results: list[Row]) -> list[Row]:
        needed, needed_clean = (
            link.ebn0_needed_db([value for result in results for value in result[name]])
            for name in ("distances", "clean_distances")
        )
        costs = {
            "psr_db": decibels(float(np.mean([result["psr"] for result in results]))),
            "out_of_band": float(np.mean([result["out_of_band"] for result in results])) if settings else None,
            "papr_db": decibels(max(result["peak_to_average"] for result in results)),
            "ebn0_loss_db": None if needed is None or needed_clean is None else needed - needed_clean,
        }
        rows = []
        for (index, snr_db), listener in product(enumerate(self.snrs), results[0]["trials"][0][0]["counts"]):
            trials = [result["trials"][index] for result in results]
            windows, wrong, null, outvoted = (
                np.array([[t["counts"][listener] for t in own] for own in trials]).sum(1).T.tolist()
            )
            errors = [t["bit_errors"] for own in trials for t in own if t["bit_errors"] is not None]
            rows.append(
                {
                    "kind": "over the air (simulated channel)",
                    "model": made_on,
                    "listener": listener,
                    "attack": settings.name if settings else NO_ATTACK,
                    "psr_cap_db": settings.psr_db if settings else None,
                    "snr_db": snr_db,
                    "class": group,
                    "bursts": len(results),
                    "windows": sum(windows),
                    "no_signal": sum(null),
                    **share_by_burst("wrong", wrong, windows),
                    **share_by_burst("wrong_by_vote", outvoted, [self.trials] * len(results)),
                    **costs,
                    **share("ber", sum(errors), 8 * PAYLOAD_BYTES * len(errors)),
                    "bursts_lost": self.trials * len(results) - len(errors),
                }
            )
        return rows
