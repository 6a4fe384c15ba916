"""Verdicts on a stream or a recording: one for each whole window."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from gr_fhadv.compute import across_cores, rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import Tuned, tune
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.stream import SampleBuffer

NO_SIGNAL = -1


@dataclass(frozen=True)
class Verdict:
    """`label` is None where there is no signal, or the samples are not finite; all classes are then equal."""

    sample_start: int
    sample_count: int
    label: int | None
    probabilities: list[float]

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def judge(model: Model, spans: Tensor, detect: bool = True) -> tuple[Tensor, Tensor]:
    """[batch, span] to each window's class (or NO_SIGNAL) [windows] and probabilities [windows, classes]."""
    with torch.no_grad():
        logits, present = model.observe(spans.to(model.device))
    probabilities = logits.float().softmax(1)
    usable = probabilities.isfinite().all(1) & (present | (not detect))
    probabilities = torch.where(usable[:, None], probabilities, 1 / logits.shape[1])
    return torch.where(usable, probabilities.argmax(1), NO_SIGNAL).cpu(), probabilities.cpu()


class StreamClassifier:
    """Samples at the model's rate in, verdicts out. `detect=False` turns the presence detector off."""

    def __init__(self, model: Model, detect: bool = True) -> None:
        self.model, self._detect = model, detect
        # Without gradients, half as many rows again fit in the cache.
        self._batch = model.cores * (3 * rows_per_batch(model.presence_span, model.device) // 2) * model.presence_span
        self._input = SampleBuffer()
        self._position = 0

    def process(self, samples: Samples) -> list[Verdict]:
        """`samples` may be overwritten afterwards."""
        self._input.append(samples)
        span = self.model.presence_span
        verdicts = []
        while count := min((self._input.stop - self._position) // span * span, self._batch):
            verdicts += self._judge(self._position, self._position + count, span)
        self._input.keep_from(self._position + self.model.window - span)  # as far as `flush` can look back
        return verdicts

    def flush(self) -> list[Verdict]:
        """End the stream. Samples after the last whole window get no verdict."""
        stop = self._input.stop // self.model.window * self.model.window
        start = max(stop - self.model.presence_span, 0)  # the detector looks back for a full span
        return self._judge(start, stop, stop - start) if stop > self._position else []

    def _judge(self, start: int, stop: int, span: int) -> list[Verdict]:
        window = self.model.window
        share = math.ceil((stop - start) // span / self.model.cores) * span

        def judge_share(first: int) -> tuple[Tensor, Tensor]:
            samples = self._input.read(first, min(first + share, stop))
            return judge(self.model, torch.from_numpy(samples).view(-1, span), self._detect)

        labels, rows = map(torch.cat, zip(*across_cores(judge_share, range(start, stop, share)), strict=True))
        verdicts = [
            Verdict(first, window, None if label == NO_SIGNAL else label, row)
            for first, label, row in zip(range(start, stop, window), labels.tolist(), rows.tolist(), strict=True)
            if first >= self._position
        ]
        self._position = stop
        return verdicts


def tuned_for(recording: Recording, model: Model, origin: float | None = None, offset_hz: float = 0.0) -> list[Tuned]:
    """The recording's unbroken stretches as the model needs them; an error if none fills a window."""
    stretches = tune(recording, model.plan, model.sample_rate, origin, offset_hz)
    longest = max((stretch.count for stretch in stretches), default=0)
    require(
        longest >= model.window,
        f"{recording.name} is shorter than one window: model {model.name} needs {model.window} unbroken "
        f"samples at its rate, and the recording gives {longest}",
    )
    return stretches


def classify_recording(
    recording: Recording, model: Model, origin: float | None = None, detect: bool = True, offset_hz: float = 0.0
) -> Iterator[Verdict]:
    """Verdicts with positions in the recording's own samples. No window spans a retune or a gap."""
    for stretch in tuned_for(recording, model, origin, offset_hz):
        for verdicts in stretch.through(StreamClassifier(model, detect)):
            for verdict in verdicts:
                start, count = stretch.in_file(verdict.sample_start, verdict.sample_count)
                yield replace(verdict, sample_start=start, sample_count=count)
