"""From a method's name and options to an attack on windows or on a stream."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gr_fhadv.attacks import registry
from gr_fhadv.attacks.air.interleave import Interleaver
from gr_fhadv.attacks.air.lookup import LookupStream
from gr_fhadv.attacks.air.stream import OverAirStream, Shaper
from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.digital.stream import DigitalStream
from gr_fhadv.attacks.iterative import IterativeAttack
from gr_fhadv.attacks.methods.prepared import Prepared, load_prepared
from gr_fhadv.attacks.registry import AIR, DEFAULT_PSR_DB, DIGITAL, OVER_AIR_PEAK, MethodName
from gr_fhadv.attacks.stream import StreamAttack
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.plans import plan_for
from gr_fhadv.user_code import source_file
from gr_fhadv.waveform.plan import HopPlan

_CONVERSION_MARGIN = 1.0  # logits; a narrower win is lost again to resampling or to rounding to integers


def make_attack(
    method: MethodName, psr_db: float | None = None, over_air: bool = False, seed: int = 0, **options: Any
) -> Attack:
    """An attack on windows, from a method's name, "file.py:name" or a function `(model, iq, labels, psr_db)`.

    `options` are the method's own; one that it would not use is an error.
    """
    entry = registry.find_method(method)
    require(DIGITAL in entry.threats, f"{method} works only on streams, over the air")
    settings = registry.checked_options(method, AIR if over_air else DIGITAL, options)
    settings |= {"over_air": True} if over_air else {"method": method} if entry is registry.USERS_METHOD else {}
    attack: Attack = entry.load()(psr_db=psr_db, seed=seed, **settings)
    return attack


@dataclass(frozen=True, init=False)
class StreamSettings:
    """How to attack a stream. Further keywords are the method's own options, as for `make_attack`.

    psr_db: caps each window's perturbation, in dB over the clean signal. target: a class to aim at.
    over_air: survive a channel. Interleaving, and methods that have no digital form, always do.
    peak: over the air, the largest amplitude of the perturbation, relative to the signal's RMS.
    interleave: send clean, control and attacked bursts in turn.
    """

    method: MethodName
    psr_db: float
    over_air: bool
    target: int | None
    peak: float
    interleave: bool
    seed: int
    options: tuple[tuple[str, Any], ...]

    def __init__(
        self,
        method: MethodName = "bpnt-jsma",
        psr_db: float = DEFAULT_PSR_DB,
        over_air: bool = False,
        target: int | None = None,
        peak: float = OVER_AIR_PEAK,
        interleave: bool = False,
        seed: int = 0,
        options: Iterable[tuple[str, Any]] = (),
        **more_options: Any,
    ) -> None:
        on_windows = DIGITAL in registry.find_method(method).threats
        over_air = bool(over_air or interleave or not on_windows)
        given = registry.checked_options(method, AIR if over_air else DIGITAL, dict(options) | more_options)
        require(-200 <= psr_db <= 60, "the PSR must lie from -200 to 60 dB")
        require(target is None or on_windows, f"method {method} cannot aim at a target")
        require(over_air or peak == OVER_AIR_PEAK, "a digital attack takes no peak limit; use epsilon")
        values = (method, psr_db, over_air, target, peak, interleave, seed, tuple(sorted(given.items())))
        vars(self).update(zip(self.__dataclass_fields__, values, strict=True))

    @property
    def name(self) -> str:
        return registry.name_of(self.method)

    @property
    def files(self) -> list[Path]:
        """What the attack reads: a user's code, and any file among the options."""
        named = [
            Path(value)
            for name, value in self.options
            if registry.OPTIONS[name].kind is Path and isinstance(value, str | Path)
        ]
        return [*filter(None, [source_file(self.method)]), *named]

    def for_conversion(self) -> "StreamSettings":
        """The same attack, for output that will be resampled or rounded."""
        if self.over_air or not registry.takes(self.method, "margin", DIGITAL):
            return self
        options = dict(self.options)
        options["margin"] = max(options.get("margin", 0), _CONVERSION_MARGIN)
        return replace(self, options=tuple(options.items()))

    def preloaded(self, model: Model, plan: HopPlan) -> "StreamSettings":
        """The same, with any prepared set read once for all the streams that will be opened."""
        if self.method != "prepared":
            return self
        options = dict(self.options)
        options["prepared"] = load_prepared(model, plan, options.get("prepared"))
        return replace(self, options=tuple(options.items()))

    def open(self, model: Model, plan: HopPlan | None = None) -> StreamAttack:
        """A fresh attack on a stream at the model's rate (over the air: the plan's)."""
        plan, entry, options = plan_for(model, plan), registry.find_method(self.method), dict(self.options)
        require(
            self.target is None or self.target in range(len(model.labels)),
            f"the target must be a class of the model, 0 to {len(model.labels) - 1}",
        )
        shaper: Shaper | Prepared
        if DIGITAL in entry.threats:
            attack = make_attack(self.method, self.psr_db, self.over_air, self.seed, **options)
            if not self.over_air:
                return DigitalStream(attack, model, plan, self.target)
            assert isinstance(attack, IterativeAttack)
            shaper = attack.shaper(model, plan, self.target)
        else:
            shaper = entry.load()(model, plan, self.seed, **options)
        controls = {name: registry.METHODS[name].load()(model, plan, self.seed) for name in registry.CONTROLS}
        if isinstance(shaper, Prepared):
            return LookupStream(*shaper, controls if self.interleave else None, model, plan, self.psr_db, self.peak)
        if self.interleave:
            shaper = Interleaver(controls | {"attacked": shaper})
        return OverAirStream(shaper, model, plan, self.psr_db, self.peak)

    def describe(self, model: Model) -> dict[str, Any]:
        """What a recording's metadata says of the attack."""
        return {
            "method": self.name,
            "preset": dict(self.options).get("preset", "default"),
            "kind": AIR if self.over_air else DIGITAL,
            "model": model.name,
            "model_sha256": model.fingerprint(),
            "psr_cap_db": self.psr_db,
            "target": self.target,
            "interleaved": self.interleave,
            "seed": self.seed,
        }


def stream_attack(
    model: Model, method: MethodName = "bpnt-jsma", plan: HopPlan | None = None, **settings: Any
) -> StreamAttack:
    """An attack on a stream of complex64 samples, with `process(samples, bursts)` and `flush()`.

    model: from `load_model`. method: a name, "file.py:name" or a function. plan: must agree with the model's.
    settings: those of `StreamSettings`. The samples are at the model's rate, or over the air at the plan's.
    """
    return StreamSettings(method, **settings).open(model, plan)
