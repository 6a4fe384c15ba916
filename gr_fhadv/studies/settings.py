"""The settings of an evaluation. Each is used, or refused by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gr_fhadv.attacks import registry
from gr_fhadv.attacks.air.window_channel import WindowChannel
from gr_fhadv.attacks.registry import MethodName
from gr_fhadv.datasets.sources import refuse_unused
from gr_fhadv.errors import require
from gr_fhadv.evaluation.over_air import Air
from gr_fhadv.evaluation.rows import NO_ATTACK


@dataclass(frozen=True)
class Settings:
    """Those of `evaluate`'s arguments that choose what is measured."""

    methods: Sequence[MethodName]
    psrs: Sequence[float]
    snrs: Sequence[float]
    windows: int | None
    varied: bool
    target: int | None
    over_air: bool
    room: bool
    bursts: int | None
    trials: int | None
    patterns: int | None
    key: str | None
    radio_rate: float | None
    air: Air | WindowChannel | None
    seed: int | None
    origin: float | None
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        for name in ("windows", "bursts", "trials", "patterns"):
            count = getattr(self, name)
            require(count is None or (count >= 1 and count % 1 == 0), f"--{name} must be a whole number from 1")

    def refuse(self, reason: str, *names: str) -> None:
        refuse_unused(reason, {"stock_channel" if name == "air" else name: getattr(self, name) for name in names})

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these settings that are not left to their defaults."""
        return {name: value for name in names if (value := getattr(self, name)) is not None and value is not False}

    def chosen(self, defaults: Sequence[str], threat: str) -> list[tuple[MethodName, dict[str, Any]]]:
        """Each method, with those options that it takes. An option that none takes is an error."""
        methods = [method for method in self.methods or defaults if method != NO_ATTACK]
        for option in self.options:
            able = ", ".join(name for name in registry.METHODS if registry.takes(name, option, threat))
            require(
                any(registry.takes(method, option, threat) for method in methods),
                f"--{option} is for the methods {able}" if able else f"an attack that is {threat} takes no --{option}",
            )
        names = [registry.name_of(method) for method in methods]
        require(len(set(names)) == len(names), f"two methods have the same name, among {', '.join(names)}")
        return [
            (method, {name: value for name, value in self.options.items() if registry.takes(method, name, threat)})
            for method in methods
        ]
