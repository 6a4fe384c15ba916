"""Verdicts on a stream or a recording: one for each whole window."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.compute import across_cores, cores_for, rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.presence import signal_present
from gr_fhadv.models.screen.check import Finding
from gr_fhadv.models.screen.continuity import Continuity
from gr_fhadv.models.screen.screen import Screen, in_batches
from gr_fhadv.models.screen.view import Array
from gr_fhadv.models.verdict import REASONS, Verdict
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import Tuned, tune
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.stream import SampleBuffer

NO_SIGNAL = -1  # in a tensor of labels: no class, for whatever reason
_EMPTY, _FOREIGN, _NOT_FINITE = range(-len(REASONS), 0)  # these index REASONS from its end
_BATCHES_AT_ONCE = 4  # on each core: the hop check is many small steps, whose cost hardly grows with the batch
_MOST_READ = 1 << 22  # samples of a recording at a time


class _Observer:
    """Samples to probabilities, and apart from them, to what each window holds."""

    def __init__(self, model: Model, detect: bool, classes: Sequence[int] = ()) -> None:
        self._model, self._detect, plan = model, detect, model.plan
        self._screen = Screen(model, plan, classes or range(len(plan.classes))) if plan else None
        self._unheard = [label for label in range(len(model.labels)) if classes and label not in classes]

    def __call__(self, spans: Tensor) -> tuple[Array, Array]:
        """[batch, span] to probabilities [windows, classes], NaN where not finite, and a `Finding` for each window."""
        model, per_span = self._model, spans.shape[1] // self._model.window
        spans = spans.to(model.device, torch.complex64).resolve_conj()
        windows = spans.reshape(-1, model.window)
        with torch.no_grad():
            if self._screen:
                logits, findings = self._screen(spans)
            else:
                logits = in_batches(model, windows, model.window).masked_fill(
                    ~windows.isfinite().all(1, keepdim=True), torch.nan
                )
                findings = np.where(signal_present(spans).cpu(), Finding.HOPPING, Finding.EMPTY)
            logits = logits.float().cpu()
            if self._unheard:
                logits = logits.index_fill(1, torch.tensor(self._unheard), -torch.inf)
        findings = findings.repeat(per_span)
        if per_span > 1:
            findings[(windows == 0).all(1).cpu().numpy()] = Finding.EMPTY
        return logits.softmax(1).numpy(), findings if self._detect else np.full_like(findings, Finding.HOPPING)


def _conclude(probabilities: Array, findings: Array) -> tuple[Array, Array]:
    """Each window's class or its reason's negative index, and the probabilities, made equal where it has no class."""
    labels = np.where(findings == Finding.EMPTY, _EMPTY, _FOREIGN)
    labels = np.where(findings == Finding.HOPPING, probabilities.argmax(1), labels)
    labels[~np.isfinite(probabilities).all(1)] = _NOT_FINITE
    return labels, np.where(labels[:, None] >= 0, probabilities, np.float32(1 / probabilities.shape[1]))


def decide(model: Model, spans: Tensor, detect: bool = True) -> tuple[Tensor, Tensor]:
    """Verdicts on samples that need not follow one another.

    spans: complex [batch, model.presence_span].
    Returns labels [windows], where `REASONS[label]` explains a negative one, and probabilities [windows, classes].
    """
    labels, probabilities = _conclude(*_Observer(model, detect)(spans))
    return torch.from_numpy(labels), torch.from_numpy(probabilities)


def judge(model: Model, spans: Tensor, detect: bool = True) -> tuple[Tensor, Tensor]:
    """As `decide`, with NO_SIGNAL for every window that has no class."""
    labels, probabilities = decide(model, spans, detect)
    return labels.clamp_min(NO_SIGNAL), probabilities


class StreamClassifier:
    """Complex samples at the model's rate in, a `Verdict` for each whole window out.

    detect: False gives a class to every finite window, even to noise and to foreign signals.
    classes: those of the model's plan whose bands the stream holds, if not all; no other is given.
    `batch` is the number of samples that `process` handles fastest.
    """

    def __init__(self, model: Model, detect: bool = True, classes: Sequence[int] = ()) -> None:
        self.model, self._observe = model, _Observer(model, detect, classes)
        self._cores, span = cores_for(model, model.device), model.presence_span
        self.batch = self._cores * _BATCHES_AT_ONCE * rows_per_batch(span, model.device) * span
        self._input = SampleBuffer()
        self._position = 0
        self._continuity = Continuity()

    def process(self, samples: Samples) -> list[Verdict]:
        """complex64 [n] to the verdicts that they complete. `samples` may be overwritten afterwards."""
        self._input.append(samples)
        span = self.model.presence_span
        verdicts = []
        while count := min((self._input.stop - self._position) // span * span, self.batch):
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

        def observe_share(first: int) -> tuple[Array, Array]:
            return self._observe(torch.from_numpy(self._input.read(first, min(first + share, stop))).view(-1, span))

        shares = across_cores(observe_share, range(start, stop, share))
        probabilities, findings = map(np.concatenate, zip(*shares, strict=True))
        by_span = findings.reshape(-1, span // window)
        settled = np.array([self._continuity(finding) for finding in by_span.max(1).tolist()])[:, None]
        labels, rows = _conclude(probabilities, np.where(by_span == Finding.EMPTY, by_span, settled).ravel())
        verdicts = [
            Verdict(first, window, label, row) if label >= 0 else Verdict(first, window, None, row, REASONS[label])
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
    """Verdicts with positions in the recording's own samples. No window spans a retune or a gap.

    origin: Hz from the capture's centre to the plan's 0 Hz, if not as stored. detect: as for `StreamClassifier`.
    offset_hz: a carrier error to take out. A capture that holds only some of the bands gets only their classes.
    """
    for stretch in tuned_for(recording, model, origin, offset_hz):
        classifier = StreamClassifier(model, detect, stretch.classes)
        yield from stretch.findings(classifier, min(classifier.batch, _MOST_READ))
