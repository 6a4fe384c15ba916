"""The one scoring of verdicts against the truth. It needs no torch.

Only a window that one burst fills is scored. It is right, wrong, or has no class for one of `REASONS`.
A window without a class is never wrong, so an attack gains nothing by it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gr_fhadv.errors import require
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.models.verdict import REASONS, Verdict
from gr_fhadv.waveform.stream import Burst, BurstIndex

RIGHT, WRONG = "right", "wrong"
OUTCOMES = (RIGHT, WRONG, *REASONS)


def column(verdict: Verdict) -> int:
    """Where a verdict is counted: at its class, or at its reason after the last class."""
    return len(verdict.probabilities) + REASONS.index(verdict.reason) if verdict.label is None else verdict.label


def outcome(verdict: Verdict, truth: BurstIndex) -> str | None:
    """One of `OUTCOMES`, or None if no burst fills the window."""
    burst = truth.filling(verdict.sample_start, verdict.sample_stop)
    if burst is None:
        return None
    return verdict.reason or (RIGHT if verdict.label == burst.label else WRONG)


class BurstScore(NamedTuple):
    """One burst's true class, and its windows counted by `column`. `BurstScore(*stored)` reads it back from JSON."""

    truth: int
    counts: list[int]

    @property
    def windows(self) -> int:
        return sum(self.counts)

    @property
    def right(self) -> int:
        return self.counts[self.truth]

    @property
    def wrong(self) -> int:
        return sum(self.counts[: -len(REASONS)]) - self.right

    @property
    def vote(self) -> int:
        """The column of the commonest class, or with none, of the commonest reason. The truth wins a tie."""
        classes, reasons = self.counts[: -len(REASONS)], self.counts[-len(REASONS) :]
        if not any(classes):
            return len(classes) + reasons.index(max(reasons))
        return self.truth if self.right == max(classes) else classes.index(max(classes))

    @property
    def outvoted(self) -> bool:
        """Whether a vote over the burst's windows gives a wrong class."""
        return max(self.counts[: -len(REASONS)]) > self.right


@dataclass(frozen=True)
class Score:
    """Several bursts' scores, from a model with so many `classes`."""

    classes: int
    bursts: list[BurstScore]

    @property
    def totals(self) -> Row:
        """Counts of windows: windows, right, wrong, no_signal, foreign and not_finite."""
        matrix = np.array(self.confusion_by_window)
        right, reasons = int(matrix.trace()), matrix[:, self.classes :].sum(0).tolist()
        return {
            "windows": int(matrix.sum()),
            RIGHT: right,
            WRONG: int(matrix[:, : self.classes].sum()) - right,
            **{reason.replace(" ", "_"): count for reason, count in zip(REASONS, reasons, strict=True)},
        }

    @property
    def confusion_by_window(self) -> list[list[int]]:
        """[classes, classes + 3]: a row for each true class; a column for each class, then for each of `REASONS`."""
        return self._confusion((burst.truth, burst.counts) for burst in self.bursts)

    @property
    def confusion_by_burst(self) -> list[list[int]]:
        """The same for the bursts' votes."""
        columns = np.arange(self.classes + len(REASONS))
        return self._confusion((burst.truth, columns == burst.vote) for burst in self.bursts)

    def _confusion(self, rows: Iterable[tuple[int, object]]) -> list[list[int]]:
        matrix = np.zeros((self.classes, self.classes + len(REASONS)), int)
        for truth, counts in rows:
            matrix[truth] += np.asarray(counts)
        return [row.tolist() for row in matrix]


def score_verdicts(verdicts: Iterable[Verdict], bursts: Iterable[Burst], classes: int) -> Score:
    """Score a stream's verdicts, which are read once and not kept, against its bursts, in the same samples.

    The result has an entry for each burst, in the order given, even if the burst fills no window.
    """
    scores = {burst: BurstScore(burst.label, [0] * (classes + len(REASONS))) for burst in bursts}
    for burst in scores:
        require(0 <= burst.label < classes, f"a burst has true class {burst.label}, but the model has only {classes}")
    truth = BurstIndex(scores)
    for verdict in verdicts:
        if filling := truth.filling(verdict.sample_start, verdict.sample_stop):
            scores[filling].counts[column(verdict)] += 1
    return Score(classes, list(scores.values()))
