"""Verdicts on a stream or a recording: one for each whole window."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from gr_fhadv.compute import across_cores, cores_for, rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.plans import plan_for
from gr_fhadv.models.verdict import REASONS, Verdict
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import Tuned, tune
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.stream import SampleBuffer

NO_SIGNAL = -1  # in a tensor of labels: no class, for whatever reason
_SILENT, _FOREIGN, _NOT_FINITE = range(-len(REASONS), 0)  # these index REASONS from its end


def decide(model: Model, spans: Tensor, detect: bool) -> tuple[Tensor, Tensor]:
    """As `judge`, but a window without a class has its reason's negative index."""
    with torch.no_grad():
        logits, present = model.observe(spans.to(model.device))
    probabilities = logits.float().softmax(1)
    codes = torch.where(present | (not detect), probabilities.argmax(1), _SILENT)
    codes = torch.where(probabilities.isfinite().all(1), codes, _NOT_FINITE)
    return codes.cpu(), torch.where(codes[:, None] >= 0, probabilities, 1 / logits.shape[1]).cpu()


def judge(model: Model, spans: Tensor, detect: bool = True) -> tuple[Tensor, Tensor]:
    """[batch, span] to each window's class (or NO_SIGNAL) [windows] and probabilities [windows, classes]."""
    codes, probabilities = decide(model, spans, detect)
    return codes.clamp_min(NO_SIGNAL), probabilities


class StreamClassifier:
    """Samples at the model's rate in, verdicts out. `detect=False` turns the presence detector off."""

    def __init__(self, model: Model, detect: bool = True) -> None:
        self.model, self._detect = model, detect
        self._cores = cores_for(model, model.device)
        # Without gradients, half as many rows again fit in the cache.
        self._batch = self._cores * (3 * rows_per_batch(model.presence_span, model.device) // 2) * model.presence_span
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
        share = math.ceil((stop - start) // span / self._cores) * span

        def judge_share(first: int) -> tuple[Tensor, Tensor]:
            samples = self._input.read(first, min(first + share, stop))
            return decide(self.model, torch.from_numpy(samples).view(-1, span), self._detect)

        labels, rows = map(torch.cat, zip(*across_cores(judge_share, range(start, stop, share)), strict=True))
        verdicts = [
            Verdict(first, window, label, row) if label >= 0 else Verdict(first, window, None, row, REASONS[label])
            for first, label, row in zip(range(start, stop, window), labels.tolist(), rows.tolist(), strict=True)
            if first >= self._position
        ]
        self._position = stop
        return verdicts


def tuned_for(recording: Recording, model: Model, origin: float | None = None, offset_hz: float = 0.0) -> list[Tuned]:
    """The recording's unbroken stretches as the model needs them; an error if none fills a window."""
    plan_for(model, None, (recording.name, recording.plan))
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
        yield from stretch.findings(StreamClassifier(model, detect))
