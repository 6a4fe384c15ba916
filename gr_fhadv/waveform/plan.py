"""The hop plan: which classes of signal exist. The default is the paper's Table 1."""

import math
import tomllib
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.errors import FhadvError, require


def _is_number(value: Any) -> bool:
    return np.issubdtype(type(value), np.number) and bool(abs(value) < 1e15)


def _check_rate(name: str, value: Any) -> None:
    require(_is_number(value) and value >= 1e-3, f"{name} must be a positive number, not {value!r:.40}")


def _check_keys(table: object, kind: type, subject: str, *needed: str) -> None:
    known = [field.name for field in fields(kind)]
    if not isinstance(table, dict):
        raise FhadvError(f"{subject} must be a table with the keys {', '.join(known)}")
    for key in table:
        # In TOML, a key below [[classes]] belongs to that class, however it is indented.
        hint = "; put it above the first [[classes]]" if key in ("sample_rate", "symbol_rate", "channels") else ""
        require(key in known, f"{subject} has no key {key!r:.40}, only {', '.join(known)}{hint}")
    for key in needed:
        require(key in table, f"{subject} needs the key {key}")


@dataclass(frozen=True)
class SignalClass:
    """`hop_rate` in hops a second; `band` as (lower, upper) edge in Hz from the plan's 0 Hz."""

    hop_rate: float
    band: tuple[float, float]
    name: str = ""

    def __post_init__(self) -> None:
        _check_rate("hop_rate", self.hop_rate)
        edges = tuple(self.band) if isinstance(self.band, tuple | list | np.ndarray) else ()
        require(
            len(edges) == 2 and all(map(_is_number, edges)),
            f"band must be two numbers, [lower, upper] in Hz, not {self.band!r:.60}",
        )
        require(isinstance(self.name, str), f"a class's name must be text in quotes, not {self.name!r:.40}")
        object.__setattr__(self, "band", tuple(map(float, edges)))

    @property
    def label(self) -> str:
        return self.name or f"{self.hop_rate:g} hop/s, {self.band[0] / 1e6:g}-{self.band[1] / 1e6:g} MHz"


PAPER_CLASSES = tuple(SignalClass(rate, band) for rate in (500.0, 1000.0) for band in ((0.0, 1.6e6), (1.6e6, 3.2e6)))


def _is_whole(ratio: float) -> bool:
    return ratio >= 1 and abs(ratio - round(ratio)) < 1e-6


@dataclass(frozen=True)
class HopPlan:
    """`sample_rate` in samples a second, `symbol_rate` in baud, `channels` in each band, and the `classes`."""

    sample_rate: float = 12.8e6
    symbol_rate: float = 10e3
    channels: int = 64
    classes: tuple[SignalClass, ...] = PAPER_CLASSES

    def __post_init__(self) -> None:
        _check_rate("sample_rate", self.sample_rate)
        _check_rate("symbol_rate", self.symbol_rate)
        require(2 <= len(self.classes) <= 256, "a hop plan needs 2 to 256 classes")
        require(
            isinstance(self.channels, int) and 4 <= self.channels <= 4096,
            "a hop plan needs a whole number of channels from 4 to 4096",
        )
        require(
            _is_whole(self.sample_rate / self.symbol_rate / 4),
            "a symbol must last a multiple of 4 samples, but sample_rate / symbol_rate is "
            f"{self.sample_rate / self.symbol_rate:g}",
        )
        for kind in self.classes:
            lower, upper = kind.band
            require(
                _is_whole(self.symbol_rate / kind.hop_rate),
                f"a hop must hold whole symbols, but symbol_rate / hop_rate is "
                f"{self.symbol_rate / kind.hop_rate:g} in class '{kind.label}'",
            )
            require(
                -self.sample_rate / 2 <= lower < upper <= self.sample_rate / 2,
                f"the band of class '{kind.label}' must rise and lie within half the sample rate of 0 Hz",
            )
            require(
                (upper - lower) / self.channels >= 1.5 * self.symbol_rate,
                f"channels must be 1.5 symbol rates apart; class '{kind.label}' has too narrow a band",
            )
        distinct = {(kind.hop_rate, kind.band) for kind in self.classes}
        require(len(distinct) == len(self.classes), "two classes of the plan have the same hop rate and band")
        require(self.window <= 1 << 22, "the slowest hop may last at most 1.6 million samples")

    @classmethod
    def from_dict(cls, table: dict[str, Any]) -> "HopPlan":
        """From the keys of a TOML file, or of `to_dict`. A key that a plan does not have is refused by name."""
        _check_keys(table, cls, "a hop plan", "classes")
        require(isinstance(table["classes"], list | tuple), "write each class of a hop plan under [[classes]]")
        for kind in table["classes"]:
            _check_keys(kind, SignalClass, "a class", "hop_rate", "band")
        return cls(**{**table, "classes": tuple(SignalClass(**kind) for kind in table["classes"])})

    @classmethod
    def load(cls, source: "HopPlan | str | Path | None") -> "HopPlan":
        """Read a TOML file. None or "" gives the paper's plan."""
        if isinstance(source, HopPlan):
            return source
        if not source:
            return cls()
        try:
            return cls.from_dict(tomllib.loads(Path(source).read_text(encoding="utf-8-sig")))
        except (ValueError, OSError) as error:
            raise FhadvError(f"hop plan {source}: {error}") from error

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def check_class(self, label: int) -> int:
        require(
            label in range(len(self.classes)),
            f"class {label} is not in the plan, which has classes 0 to {len(self.classes) - 1}",
        )
        return int(label)

    @property
    def labels(self) -> tuple[str, ...]:
        """Each class's name, or else its hop rate and band in words."""
        return tuple(kind.label for kind in self.classes)

    @property
    def symbol_samples(self) -> int:
        return round(self.sample_rate / self.symbol_rate)

    def hop_symbols(self, label: int) -> int:
        return round(self.symbol_rate / self.classes[label].hop_rate)

    def hop_samples(self, label: int) -> int:
        return self.hop_symbols(label) * self.symbol_samples

    @property
    def window(self) -> int:
        """Samples that a classifier sees: about 2.56 of the slowest hops, in 512 equal frames."""
        slowest = max(self.hop_samples(label) for label in range(len(self.classes)))
        return 512 * math.ceil(slowest / 200)

    @property
    def span(self) -> tuple[float, float]:
        """Lowest and highest band edge, in Hz."""
        return min(kind.band[0] for kind in self.classes), max(kind.band[1] for kind in self.classes)

    def spacing(self, label: int) -> float:
        """Hz from one channel of a class to the next."""
        lower, upper = self.classes[label].band
        return (upper - lower) / self.channels

    def centres(self, label: int) -> NDArray[np.float64]:
        """[channels] centre frequencies in Hz."""
        steps = np.arange(self.channels, dtype=np.float64) + 0.5
        return self.classes[label].band[0] + steps * self.spacing(label)

    def snr_db(self, ebn0_db: float) -> float:
        """The SNR over the whole sample rate that gives this Eb/N0."""
        return ebn0_db - 10 * math.log10(self.symbol_samples)
