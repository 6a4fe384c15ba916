"""One burst over the air: attacked once, and then heard through several channels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gr_fhadv.attacks.settings import StreamSettings
from gr_fhadv.evaluation import link
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.evaluation.scoring import score_verdicts
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import StreamClassifier
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.synthetic import safe_gain
from gr_fhadv.waveform import Channel, ChannelStream
from gr_fhadv.waveform.burst import Header
from gr_fhadv.waveform.convert import Converter, centring_origin
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.receiver import Receiver
from gr_fhadv.waveform.room import draw_room
from gr_fhadv.waveform.stream import Burst, whole
from gr_fhadv.waveform.transmitter import Transmitter

Air = Callable[[Samples, Channel, int], Samples]  # samples, impairments, seed
PAYLOAD_BYTES = 32
_OFFSET_SHARE = 0.2  # of the channel spacing, either way: 5 kHz in the paper's plan
_TAIL = 4096  # samples of silence after the burst, which a channel's filters run into


def own_channel(samples: Samples, channel: Channel, seed: int) -> Samples:
    return whole(ChannelStream(channel, seed), samples)


def through_radio(samples: Samples, plan: HopPlan, rate: float, snr_db: float) -> Samples:
    """There and back through 16-bit samples at a radio's rate."""
    origin, ci16 = centring_origin(plan), Datatype.parse("ci16_le")
    narrow = whole(Converter(plan.sample_rate, rate, origin), samples) * np.float32(safe_gain(ci16, snr_db) / 2)
    return whole(Converter(rate, plan.sample_rate, -origin), ci16.decode(ci16.encode(narrow)[0].reshape(-1, 2)))


@dataclass(frozen=True)
class Trials:
    """The settings that all bursts of an `OverAirSweep` share."""

    plan: HopPlan
    snrs: tuple[float, ...]
    trials: int
    seed: int
    air: Air
    radio_rate: float | None
    room: bool
    patterns: int | None
    key: str

    def _channel(self, label: int, snr_db: float, rng: np.random.Generator) -> Channel:
        if self.room:
            return draw_room(int(rng.integers(1 << 62)), self.plan, snr_db=snr_db)
        return Channel(
            offset_hz=rng.uniform(-1, 1) * _OFFSET_SHARE * self.plan.spacing(label),
            phase=rng.uniform(0, 2 * math.pi),
            snr_db=snr_db,
            sample_rate=self.plan.sample_rate,
        )

    def _hear(
        self, sent: Samples, label: int, key: str, listeners: Sequence[Model], snr_db: float, rng: np.random.Generator
    ) -> Row:
        plan, lead = self.plan, int(rng.integers(self.plan.window))
        heard = self.air(np.pad(sent, (lead, _TAIL)), self._channel(label, snr_db, rng), int(rng.integers(1, 1 << 31)))
        if self.radio_rate:
            heard = through_radio(heard, plan, self.radio_rate, snr_db)
        counts = {}
        for listener in listeners:
            classifier = StreamClassifier(listener)
            verdicts = classifier.process(heard) + classifier.flush()
            (score,) = score_verdicts(verdicts, [Burst(lead, len(sent), label)], len(plan.classes)).bursts
            counts[listener.name] = score.counts
        receiver = Receiver(plan, key)
        packets = receiver.process(heard) + receiver.flush()
        return {"counts": counts, "bit_errors": packets[0].bit_errors if packets else None}

    def measure(
        self, model: Model, listeners: Sequence[Model], settings: StreamSettings | None, label: int, number: int
    ) -> Row:
        """Burst `number` of a class, attacked on `model` unless `settings` is None."""
        key, seed, lead = f"evaluation {self.seed} {label} {number}", self.seed, 0
        if self.patterns:  # these follow from the key, so the bursts share one, and begin anywhere in a window
            key, seed = self.key, self.seed + number
            lead = int(np.random.default_rng((seed, label)).integers(self.plan.window))
        transmitter = Transmitter(
            label, plan=self.plan, key=key, seed=seed, payload_bytes=PAYLOAD_BYTES, patterns=self.patterns
        )
        clean, (burst,) = transmitter.read(transmitter.period)
        sent, fell_back = clean, 0
        if settings:
            attack = replace(settings, seed=self.seed + number).open(model, self.plan)
            sent = whole(attack, np.pad(clean, (lead, 0)), [replace(burst, start=lead)])[lead:]
            fell_back = attack.tally.methods["generator"]
        header, delta = Header(0, burst.nonce or 0, PAYLOAD_BYTES, True).with_pattern(burst.pattern), sent - clean
        clean_distances, distances = link.decision_distances(transmitter.format, label, header, clean, sent)
        trials = []
        for snr_db in self.snrs:
            rng = np.random.default_rng((self.seed, label, number))  # every method meets the same channels
            trials.append([self._hear(sent, label, key, listeners, snr_db, rng) for _ in range(self.trials)])
        return {
            "class": label,
            "hops": number if burst.pattern is None else burst.pattern,
            "fell_back": fell_back,
            "psr": float(np.mean(np.abs(delta) ** 2) / np.mean(np.abs(clean) ** 2)),
            "out_of_band": link.out_of_band_share(delta, self.plan.classes[label].band, self.plan.sample_rate),
            "peak_to_average": link.peak_to_average(sent),
            "distances": distances,
            "clean_distances": clean_distances,
            "trials": trials,
        }
