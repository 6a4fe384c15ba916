"""The columns that reports share, and picking rows for them."""

from collections.abc import Sequence
from typing import Any

from gr_fhadv.evaluation.rows import ALL, Row
from gr_fhadv.reports.tables import Column

MODEL, LISTENER, ATTACK = Column("Made on", "model"), Column("Listener", "listener"), Column("Attack", "attack")
CAP, PSR = Column("PSR cap (dB)", "psr_cap_db", "g"), Column("PSR (dB)", "psr_db", ".1f")
SNR, WINDOWS = Column("SNR (dB)", "snr_db", "g"), Column("Windows", "windows", "d")
NO_CLASS = (
    Column("No signal", "no_signal", "d", optional=True),
    Column("Foreign", "foreign", "d", optional=True),
    Column("Not finite", "not_finite", "d", optional=True),
)
ACCURACY, ASR = Column("Accuracy", "accuracy", ".1%"), Column("ASR", "asr", ".1%")
AMONG_RIGHT, WRONG = Column("ASR, right before", "asr_among_right", ".1%"), Column("Wrong class", "wrong", ".1%")
ATC, SSIM = Column("ATC (s)", "atc_seconds", ".3g"), Column("SSIM", "ssim", ".4f")
CHANGED, TIMEOUTS = Column("Changed", "changed", ".1%"), Column("Time-outs", "timeouts", "d")
OUT_OF_BAND = Column("Out of band", "out_of_band", ".3%")
FAILURES = Column("Stuck", "stuck", "d", optional=True), Column("No result", "problem", optional=True)


def where(rows: Sequence[Row], **wanted: Any) -> list[Row]:
    return [row for row in rows if all(row.get(key) == value for key, value in wanted.items())]


def values(rows: Sequence[Row], key: str) -> list[Any]:
    """The distinct values of a column in their order, without those of pooled rows."""
    return [value for value in dict.fromkeys(row.get(key) for row in rows) if value not in (None, ALL)]


def direct(rows: Sequence[Row]) -> list[Row]:
    """The white-box rows: the listener is the model that the attack was made on."""
    return [row for row in rows if row["model"] == row["listener"]]


def nearest(rows: Sequence[Row], key: str, wanted: float) -> Any:
    """The column's value that is nearest to `wanted`, or None if it has none."""
    return min(values(rows, key), key=lambda value: abs(value - wanted), default=None)
