"""Attacks by name, for commands, blocks and sweeps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gr_fhadv.attacks.air.interleave import Interleaver
from gr_fhadv.attacks.air.optimiser import Optimiser
from gr_fhadv.attacks.air.stream import OverAirStream, Shaper
from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.methods.controls import DecoyHopper, InBandNoise
from gr_fhadv.attacks.methods.generator import load_generator
from gr_fhadv.attacks.methods.gradient import FGSM, IFGSM, MIFGSM, PGD
from gr_fhadv.attacks.methods.saliency import BPNTJSMA, NTJSMA
from gr_fhadv.attacks.names import DEFAULT_PSR_DB, DIGITAL_METHODS, METHODS, OVER_AIR_PEAK
from gr_fhadv.attacks.stream import DigitalStream, StreamAttack
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.plan import HopPlan

ATTACKS: dict[str, type[Attack]] = {kind.name: kind for kind in (FGSM, IFGSM, MIFGSM, PGD, NTJSMA, BPNTJSMA)}


def make_attack(method: str, **settings: Any) -> Attack:
    require(method in ATTACKS, f"'{method}' is not an attack on windows; choose from {', '.join(DIGITAL_METHODS)}")
    return ATTACKS[method](**settings)


@dataclass(frozen=True)
class StreamSettings:
    """How to attack a stream. `generator`, `noise`, `decoy` and interleaving are always over the air.

    steps, step, margin: as for `Attack`. preset, trim: as for `BPNTJSMA`.
    target: a class to aim at. generator: a file from `fhadv train`.
    """

    method: str = "bpnt-jsma"
    psr_db: float = DEFAULT_PSR_DB
    over_air: bool = False
    target: int | None = None
    steps: int | None = None
    step: float | None = None
    margin: float = 0.0
    peak: float = OVER_AIR_PEAK
    generator: str | Path | None = None
    interleave: bool = False
    seed: int = 0
    preset: str = "default"
    trim: int | None = None

    def __post_init__(self) -> None:
        require(self.method in METHODS, f"unknown method '{self.method}'; choose from {', '.join(METHODS)}")
        require(-200 <= self.psr_db <= 60, "the PSR must lie from -200 to 60 dB")
        require(self.target is None or self.method in ATTACKS, f"method {self.method} cannot aim at a target")
        require(self.preset == "default" or self.method == "bpnt-jsma", "only the method bpnt-jsma has presets")
        require(self.trim is None or self.method == "bpnt-jsma", "only the method bpnt-jsma trims")
        require(not self.generator or self.method == "generator", "a generator file needs the method generator")

    @property
    def in_the_air(self) -> bool:
        return self.over_air or self.interleave or self.method not in ATTACKS

    def open(self, model: Model, plan: HopPlan | None = None) -> StreamAttack:
        """A fresh attack on a stream at the model's rate (over the air: the plan's)."""
        plan = model.plan or plan or HopPlan()
        require(
            self.target is None or self.target in range(len(model.labels)),
            f"the target must be a class of the model, 0 to {len(model.labels) - 1}",
        )
        shaper: Shaper
        if self.method in ATTACKS:
            shared = {name: getattr(self, name) for name in ("psr_db", "steps", "step", "margin", "seed")}
            shared |= {"preset": self.preset, "trim": self.trim} if self.method == "bpnt-jsma" else {}
            attack = make_attack(self.method, over_air=self.in_the_air, **shared)
            if not self.in_the_air:
                return DigitalStream(attack, model, plan, self.target)
            shaper = Optimiser(attack, model, plan, self.target)
        elif self.method == "generator":
            shaper = load_generator(model, plan, self.generator)
        else:
            shaper = InBandNoise(self.seed) if self.method == "noise" else DecoyHopper(self.seed)
        shaper = Interleaver(shaper, self.seed) if self.interleave else shaper
        return OverAirStream(shaper, model, plan, self.psr_db, self.peak)

    def describe(self, model: Model) -> dict[str, Any]:
        """What a recording's metadata says of the attack."""
        return {
            "method": self.method,
            "preset": self.preset,
            "kind": "over the air" if self.in_the_air else "digital",
            "model": model.name,
            "model_sha256": model.fingerprint(),
            "psr_cap_db": self.psr_db,
            "target": self.target,
            "interleaved": self.interleave,
            "seed": self.seed,
        }


def stream_attack(
    model: Model, method: str = "bpnt-jsma", plan: HopPlan | None = None, **settings: Any
) -> StreamAttack:
    """`settings` are the fields of `StreamSettings`."""
    return StreamSettings(method, **settings).open(model, plan)
