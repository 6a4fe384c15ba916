"""Scoring a capture against the transmitter's own record, since tags do not cross a cable."""

import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from gr_fhadv.errors import require
from gr_fhadv.evaluation.levels import clipped_values, noise_density
from gr_fhadv.evaluation.metrics import decibels, share, share_by_burst
from gr_fhadv.evaluation.placement import AT_GAP, LOST, OUT_OF_BAND, RECEIVED, Placed, Placement, Record
from gr_fhadv.evaluation.reception import receive_recording
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.evaluation.scoring import BurstScore, Score, score_verdicts
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import classify_recording
from gr_fhadv.models.plans import check_fits_plan, plan_for
from gr_fhadv.recording.metadata import COUNT, SKIPPED, START
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import Tuned, tune
from gr_fhadv.waveform.burst import DEFAULT_KEY, to_bits
from gr_fhadv.waveform.convert import rate_ratio
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, BurstIndex

_SLACK_SYMBOLS = 2  # the receiver places a burst to well within one symbol
_NOISE_SAMPLES = 1 << 15  # of each burst, for its noise floor


@dataclass
class _Condition:
    """The totals of the bursts that were sent in one way, such as "clean" or "attacked"."""

    scores: list[BurstScore] = field(default_factory=list)
    snrs: list[float] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def row(self, classes: int) -> Row:
        counts, score = self.counts, Score(classes, self.scores)
        totals = score.totals

        def with_one_null(matrix: list[list[int]]) -> list[list[int]]:
            return [[*row[:classes], sum(row[classes:])] for row in matrix]

        return {
            "bursts": counts[RECEIVED] + counts[LOST] + counts[AT_GAP] + counts[OUT_OF_BAND],
            "bursts_received": counts[RECEIVED],
            "bursts_lost": counts[LOST],
            "bursts_not_scorable": counts[AT_GAP] + counts[OUT_OF_BAND],
            "bursts_out_of_band": counts[OUT_OF_BAND],
            "crc_failed": counts["crc_failed"],
            **{name: totals[name] for name in ("windows", "no_signal", "foreign", "not_finite")},
            **share_by_burst("wrong", [each.wrong for each in self.scores], [each.windows for each in self.scores]),
            **share("ber", counts["bit_errors"], counts["bits"]),
            "clipped": counts["clipped"] / max(counts["values"], 1),
            "snr_db": decibels(statistics.median(self.snrs)) if self.snrs else None,
            "confusion_by_window": with_one_null(score.confusion_by_window),
            "confusion_by_burst": with_one_null(score.confusion_by_burst),
        }

    def measure(self, placed: Placed, stretch: Tuned, plan: HopPlan, payload: bytes) -> None:
        """Add the level and the bit errors of a burst that lies in `stretch`, and was sent with `payload`."""
        burst, packet = placed.burst, placed.packet
        samples = stretch.recording.read(burst.start, burst.count)
        self.counts.update(clipped=clipped_values(samples), values=2 * len(samples))
        if packet:
            errors = to_bits(packet.payload) != to_bits(payload)
            self.counts.update(bits=len(errors), bit_errors=int(errors.sum()), crc_failed=not packet.crc_ok)
            lower, upper = (edge + stretch.origin for edge in plan.classes[burst.label].band)
            density = noise_density(samples[:_NOISE_SAMPLES], stretch.recording.sample_rate, (lower, upper))
            self.snrs += [packet.power / (density * plan.sample_rate)] if density > 0 else []


def _sent_bursts(sent: Recording) -> Iterator[Burst]:
    """Each with its condition. Bursts that an overloaded attacker passed on, even in part, are "skipped"."""
    index, skipped = BurstIndex(sent.bursts), set[Burst]()
    for entry in sent.annotations:
        if entry.get(SKIPPED):
            skipped.update(index.overlapping(entry[START], entry[START] + entry.get(COUNT, 0)))
    usual = "attacked" if "fhadv:attack" in sent.fields else "clean"
    return (replace(each, condition="skipped" if each in skipped else each.condition or usual) for each in sent.bursts)


def _read_record(
    sent: Recording, rate: float, plan: HopPlan, key: str
) -> tuple[Record, dict[tuple[int | None, int | None], bytes]]:
    """The record in samples at `rate`, and each burst's payload by its sequence number and nonce."""
    numbered = [burst for burst in _sent_bursts(sent) if burst.sequence is not None]
    require(numbered, f"{sent.name} is not a transmitter's record: it has no numbered bursts")
    payloads: dict[tuple[int | None, int | None], bytes] = {
        (packet.sequence, packet.nonce): packet.payload for packet in receive_recording(sent, plan, key)
    }
    ratio = rate_ratio(sent.sample_rate, rate)
    # A burst that the record's end cut short was never sent whole.
    bursts = [burst.resampled(ratio) for burst in numbered if (burst.sequence, burst.nonce) in payloads]
    require(bursts, f"no burst of {sent.name} can be read; give the transmitter's --key")
    underruns = [round(entry[START] * ratio) for entry in sent.annotations if entry.get("core:label") == "underrun"]
    drained = bool(sent.fields.get("fhadv:drained", True))
    return Record(bursts, round(sent.count * ratio), drained, underruns), payloads


def _on_air(placed: Sequence[Placed], scores: dict[Burst, BurstScore]) -> Iterable[Placed]:
    """Without the doubtful bursts at each end from where nothing is heard: the transmitter was not running then."""

    def heard(each: Placed) -> bool:
        score = scores.get(each.burst)
        return not each.doubtful or bool(score and 2 * (score.right + score.wrong) > score.windows)

    def unscorable(each: Placed) -> bool:
        return each.fate != LOST

    sure = [index for index, each in enumerate(placed) if heard(each)]
    before = list(takewhile(unscorable, reversed(placed[: sure[0]])))
    return [*before, *placed[sure[0] : sure[-1] + 1], *takewhile(unscorable, placed[sure[-1] + 1 :])]


def score_capture(
    received: Recording,
    sent: Recording,
    model: Model,
    key: str = DEFAULT_KEY,
    origin: float | None = None,
    correct_offset: bool = False,
    plan: HopPlan | str | Path | None = None,
) -> tuple[list[Row], float]:
    """A row for each condition that was sent, and the carrier offset in Hz that the friendly receiver measured.

    Every burst sent wholly within the capture counts as received, lost or not scorable. The rows' keys are those
    of `fhadv score --json`. Confusion matrices are [classes, classes + 1]: true class by verdict, and last no class.

    received: the capture. sent: the transmitter's record. key: the link's.
    origin: Hz from the capture's centre to the plan's 0 Hz, if not as stored.
    correct_offset: take the carrier offset out before classifying, which an adversary without the key could not.
    plan: needed only if neither recording nor the model has one.
    """
    plan = plan_for(model, plan, (sent.name, sent.plan), (received.name, received.plan))
    check_fits_plan(model, plan)
    stretches = tune(received, plan, plan.sample_rate, origin)
    record, payloads = _read_record(sent, received.sample_rate, plan, key)
    slack = round(_SLACK_SYMBOLS * received.sample_rate / plan.symbol_rate)
    placement = Placement(record, stretches, list(receive_recording(received, plan, key, origin)), slack)
    offsets = [each.packet.offset_hz for each in placement.placed if each.packet]
    require(
        offsets, f"no burst of {sent.name} was found in {received.name}; check --origin, the level and the file names"
    )
    offset = statistics.median(offsets)

    scorable = [each.burst for each in placement.placed if each.fate in (RECEIVED, LOST)]
    verdicts = classify_recording(received, model, origin, offset_hz=offset if correct_offset else 0.0)
    scores = dict(zip(scorable, score_verdicts(verdicts, scorable, len(plan.classes)).bursts, strict=True))
    conditions: dict[str | None, _Condition] = defaultdict(_Condition)
    for each in _on_air(placement.placed, scores):
        burst, condition = each.burst, conditions[each.burst.condition]
        condition.counts[each.fate] += 1
        if each.fate in (RECEIVED, LOST):
            condition.scores.append(scores[burst])
            stretch = stretches[bisect_right(stretches, burst.start, key=lambda tuned: tuned.stretch.start) - 1]
            condition.measure(each, stretch, plan, payloads[burst.sequence, burst.nonce])
    gaps = {"gaps": len(stretches) - 1, "untold_gaps": placement.untold_gaps}
    return [{"condition": name, **each.row(len(plan.classes)), **gaps} for name, each in conditions.items()], offset
