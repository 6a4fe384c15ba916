"""Scoring a capture against the transmitter's own record, since tags do not cross a cable."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from gr_fhadv.errors import require
from gr_fhadv.evaluation.metrics import decibels, share, share_by_burst
from gr_fhadv.evaluation.reception import packets_in, receive_recording
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import StreamClassifier
from gr_fhadv.models.plans import check_fits_plan
from gr_fhadv.recording.metadata import COUNT, SKIPPED, START
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import Tuned, tune
from gr_fhadv.waveform.burst import DEFAULT_KEY, to_bits
from gr_fhadv.waveform.convert import rate_ratio
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.receiver import Packet
from gr_fhadv.waveform.stream import Burst, BurstIndex

_FFT = 1024


class Placed(NamedTuple):
    """A sent burst at its place in the capture, and its packet unless that was lost."""

    burst: Burst
    packet: Packet | None


def align(sent: Sequence[Burst], packets: Sequence[Packet], length: int, slack: int) -> Iterator[Placed]:
    """Received bursts are known by their headers; lost ones lie where their received neighbours imply."""
    known = {(burst.sequence, burst.nonce): index for index, burst in enumerate(sent)}
    anchors = [(known[p.sequence, p.nonce], p) for p in packets if (p.sequence, p.nonce) in known]
    free_from = 0
    for number, (index, packet) in enumerate(anchors):
        shift = packet.sample_start - sent[index].start
        limit = anchors[number + 1][1].sample_start if number + 1 < len(anchors) else length
        first = last = index
        while first > 0 and sent[first - 1].start + shift >= free_from - slack:
            first -= 1
        while last + 1 < len(sent) and sent[last + 1].stop + shift <= limit + slack:
            last += 1
        for other in range(first, last + 1):
            yield Placed(replace(sent[other], start=sent[other].start + shift), packet if other == index else None)
        free_from = sent[last].stop + shift


def clipped_values(samples: Samples) -> int:
    """I and Q values piled up at an extreme. That shows clipping whatever the converter's full scale."""
    parts, count = samples.view(np.float32), 0
    for values in (parts, -parts):
        at_top = values == values.max()
        piled, next_level = np.count_nonzero(at_top), values.max(where=~at_top, initial=-np.inf)
        count += piled if values.max() > 0 and piled >= max(16, 2 * np.count_nonzero(values == next_level)) else 0
    return int(count)


def noise_power(samples: Samples, plan: HopPlan) -> float:
    """Over the plan's whole sample rate, from the median cell of its bands, which a hopper leaves empty."""
    taper = np.blackman(_FFT).astype(np.float32)
    power = np.abs(fft.fft(samples[: len(samples) // _FFT * _FFT].reshape(-1, _FFT) * taper)) ** 2
    frequency = fft.fftfreq(_FFT, 1 / plan.sample_rate)
    inside = power[:, (frequency > plan.span[0]) & (frequency < plan.span[1])]
    return float(np.median(inside) / np.log(2) / np.sum(taper**2))


@dataclass
class _Condition:
    classes: int
    labels: list[tuple[int, list[int | None]]] = field(default_factory=list)  # truth and verdicts, by burst
    snrs: list[float] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def row(self, name: str) -> Row:
        by_window, by_burst = np.zeros((2, self.classes, self.classes + 1), int)
        for truth, verdicts in self.labels:
            columns = np.bincount([self.classes if v is None else v for v in verdicts], minlength=self.classes + 1)
            by_window[truth] += columns
            votes = columns[:-1] + 0.5 * (np.arange(self.classes) == truth)  # a tie is not an evasion
            by_burst[truth, votes.argmax() if columns[:-1].any() else self.classes] += 1
        wrong = [sum(v not in (None, truth) for v in verdicts) for truth, verdicts in self.labels]
        return {
            "condition": name,
            "bursts": len(self.labels),
            "bursts_lost": self.counts["lost"],
            "crc_failed": self.counts["crc_failed"],
            "windows": int(by_window.sum()),
            "no_signal": int(by_window[:, -1].sum()),
            **share_by_burst("wrong", wrong, [len(verdicts) for _, verdicts in self.labels]),
            **share("ber", self.counts["bit_errors"], self.counts["bits"]),
            "clipped": self.counts["clipped"] / max(self.counts["values"], 1),
            "snr_db": decibels(statistics.median(self.snrs)) if self.snrs else None,
            "confusion_by_window": by_window.tolist(),
            "confusion_by_burst": by_burst.tolist(),
        }


def _sent_bursts(sent: Recording) -> list[Burst]:
    """Bursts that an overloaded attacker passed on, even in part, are a condition of their own."""
    index, skipped = BurstIndex(sent.bursts), set[Burst]()
    for entry in sent.annotations:
        if entry.get(SKIPPED):
            skipped.update(index.overlapping(entry[START], entry[START] + entry.get(COUNT, 0)))
    return [replace(burst, condition="skipped") if burst in skipped else burst for burst in sent.bursts]


class _Scorer:
    def __init__(self, sent: Recording, model: Model, plan: HopPlan, key: str) -> None:
        self._model, self._plan, self._key = model, plan, key
        ratio = rate_ratio(sent.sample_rate, plan.sample_rate)
        self._bursts = [burst.resampled(ratio) for burst in _sent_bursts(sent) if burst.sequence is not None]
        require(self._bursts, f"{sent.name} is not a transmitter's record: it has no numbered bursts")
        self._payloads = {(p.sequence, p.nonce): p.payload for p in receive_recording(sent, plan, key)}
        require(self._payloads, f"no burst of {sent.name} can be read; give the transmitter's --key")
        # A burst that the record's end cut short could never be received.
        self._bursts = [burst for burst in self._bursts if (burst.sequence, burst.nonce) in self._payloads]
        self._unlabelled = "attacked" if "fhadv:attack" in sent.fields else "clean"
        self.conditions: dict[str, _Condition] = defaultdict(lambda: _Condition(len(plan.classes)))
        self.offsets: list[float] = []

    def add(self, stretch: Tuned) -> None:
        packets = list(packets_in(stretch, self._plan, self._key))
        placed = list(align(self._bursts, packets, stretch.count, 2 * self._plan.symbol_samples))
        if not placed:
            return
        offsets = [packet.offset_hz for _, packet in placed if packet]
        self.offsets += offsets
        corrected, window = (replace(stretch, origin=stretch.origin + statistics.median(offsets)), self._model.window)
        labels = [v.label for verdicts in corrected.through(StreamClassifier(self._model)) for v in verdicts]
        for burst, packet in placed:
            condition = self.conditions[burst.condition or self._unlabelled]
            condition.labels.append((burst.label, labels[max(-(-burst.start // window), 0) : burst.stop // window]))
            start = max(burst.start, 0)
            raw = stretch.recording.read(*stretch.in_file(start, burst.stop - start))
            condition.counts.update(clipped=clipped_values(raw), values=2 * len(raw), lost=packet is None)
            if packet:
                errors = to_bits(packet.payload) != to_bits(self._payloads[packet.sequence, packet.nonce])
                condition.counts.update(bits=len(errors), bit_errors=int(errors.sum()), crc_failed=not packet.crc_ok)
                noise = noise_power(corrected.read(start, min(self._plan.window, burst.count)), self._plan)
                condition.snrs += [packet.power / noise] if noise > 0 else []


def score_capture(
    received: Recording, sent: Recording, model: Model, key: str = DEFAULT_KEY, origin: float | None = None
) -> tuple[list[Row], float]:
    """A row for each condition, and the carrier offset in Hz, which is taken out before classifying.

    In the confusion matrices, rows are true classes; the last column is "no signal".
    """
    plan = sent.plan or model.plan or HopPlan()
    check_fits_plan(model, plan)
    scorer = _Scorer(sent, model, plan, key)
    for stretch in tune(received, plan, plan.sample_rate, origin):
        scorer.add(stretch)
    require(
        scorer.offsets,
        f"no burst of {sent.name} was found in {received.name}; check --origin, the level and the file names",
    )
    return [condition.row(name) for name, condition in scorer.conditions.items()], statistics.median(scorer.offsets)
