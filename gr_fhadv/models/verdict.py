"""What a classifier says of one window. It needs no torch."""

from dataclasses import dataclass
from typing import Any

NO_SIGNAL, FOREIGN, NOT_FINITE = REASONS = ("no signal", "foreign", "not finite")


@dataclass(frozen=True)
class Verdict:
    """The class of `sample_count` samples from `sample_start`, or the reason why they have none.

    label: the class's number, or None. probabilities: one for each class; all equal where there is no label.
    reason: None with a label. Otherwise "no signal", "foreign" (a signal that hops as no class of the model's
    plan does) or "not finite" (NaN or infinity in the samples or the logits).
    """

    sample_start: int
    sample_count: int
    label: int | None
    probabilities: list[float]
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.label is None and self.reason is None:  # as in annotations that state none
            object.__setattr__(self, "reason", NO_SIGNAL)

    @property
    def sample_stop(self) -> int:
        return self.sample_start + self.sample_count

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))
