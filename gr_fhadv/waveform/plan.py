"""The hop plan: which classes of signal exist. The default is the paper's Table 1."""

import math
import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.errors import FhadvError, require


@dataclass(frozen=True)
class SignalClass:
    """`hop_rate` in hops a second; `band` as (lower, upper) edge in Hz from the plan's 0 Hz."""

    hop_rate: float
    band: tuple[float, float]
    name: str = ""

    @property
    def label(self) -> str:
        return self.name or f"{self.hop_rate:g} hop/s, {self.band[0] / 1e6:g}-{self.band[1] / 1e6:g} MHz"


PAPER_CLASSES = tuple(SignalClass(rate, band) for rate in (500.0, 1000.0) for band in ((0.0, 1.6e6), (1.6e6, 3.2e6)))


def _is_whole(ratio: float) -> bool:
    return ratio >= 1 and abs(ratio - round(ratio)) < 1e-6


@dataclass(frozen=True)
class HopPlan:
    """`sample_rate` in samples a second, `symbol_rate` in baud, `channels` in each band."""

    sample_rate: float = 12.8e6
    symbol_rate: float = 10e3
    channels: int = 64
    classes: tuple[SignalClass, ...] = PAPER_CLASSES

    def __post_init__(self) -> None:
        rates = [self.sample_rate, self.symbol_rate, *(kind.hop_rate for kind in self.classes)]
        require(all(0 < rate < math.inf for rate in rates), "a hop plan's rates must be positive numbers")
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
    def from_dict(cls, fields: dict[str, Any]) -> "HopPlan":
        try:
            classes = tuple(
                SignalClass(**{**kind, "band": (float(kind["band"][0]), float(kind["band"][1]))})
                for kind in fields["classes"]
            )
            return cls(**{**fields, "classes": classes})
        except FhadvError:
            raise
        except (KeyError, TypeError, IndexError, ValueError) as error:
            raise FhadvError(
                "a hop plan has sample_rate, symbol_rate, channels and [[classes]] with hop_rate, "
                f"band = [lower, upper] and name; this one fails on: {error}"
            ) from error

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
        lower, upper = self.classes[label].band
        return (upper - lower) / self.channels

    def centres(self, label: int) -> NDArray[np.float64]:
        """[channels] centre frequencies in Hz."""
        steps = np.arange(self.channels, dtype=np.float64) + 0.5
        return self.classes[label].band[0] + steps * self.spacing(label)

    def snr_db(self, ebn0_db: float) -> float:
        """The SNR over the whole sample rate that gives this Eb/N0."""
        return ebn0_db - 10 * math.log10(self.symbol_samples)
