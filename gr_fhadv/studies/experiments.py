"""From the settings of an evaluation to its sweep and report. Each setting is used, or refused by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from gr_fhadv.attacks import registry
from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.registry import AIR, DIGITAL, MethodName
from gr_fhadv.attacks.settings import StreamSettings, make_attack
from gr_fhadv.datasets.arrays import ArrayWindows
from gr_fhadv.datasets.generated import WindowSet
from gr_fhadv.datasets.labelled import CaptureWindows, labelled_runs
from gr_fhadv.datasets.sources import Source, refuse_unused
from gr_fhadv.errors import require
from gr_fhadv.evaluation.digital import DigitalSweep
from gr_fhadv.evaluation.example import attack_example
from gr_fhadv.evaluation.over_air import Air, OverAirSweep
from gr_fhadv.evaluation.rows import NO_ATTACK
from gr_fhadv.evaluation.runner import Runner
from gr_fhadv.evaluation.samples import Sample, generated_samples, stored_samples
from gr_fhadv.models.base import Model
from gr_fhadv.models.behaviour import behaviour
from gr_fhadv.models.ridge import RidgeListener
from gr_fhadv.reports.layouts import digital_report, over_air_report
from gr_fhadv.reports.report import Report
from gr_fhadv.studies.warnings import model_warnings, row_warnings
from gr_fhadv.waveform.plan import HopPlan

DIGITAL_METHODS, AIR_METHODS = ("fgsm", "pgd", "bpnt-jsma"), ("bpnt-jsma",)
DIGITAL_SNRS, AIR_SNRS = (-10.0, 0.0, 10.0), (-26.0, -24.0, -10.0, 0.0, 10.0, 20.0)  # the link fails below -24 dB
_SEED = 1000  # no shipped model was trained or tuned on it
_PER_CLASS = 10
_MOST_FROM_FILE = 10_000  # gives an accuracy to 1%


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
    radio_rate: float | None
    air: Air | None
    seed: int | None
    origin: float | None
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        for name in ("windows", "bursts", "trials", "patterns"):
            count = getattr(self, name)
            require(count is None or (count >= 1 and count % 1 == 0), f"--{name} must be a whole number from 1")

    def refuse(self, reason: str, *names: str) -> None:
        refuse_unused(reason, {"stock_channel" if name == "air" else name: getattr(self, name) for name in names})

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


class Experiment(NamedTuple):
    """settings: the defaults that were used. identity: gives all that decides the results. run: makes the report."""

    settings: Mapping[str, Any]
    identity: Callable[[], Mapping[str, Any]]
    run: Callable[[Runner], Report]


def _samples(model: Model, source: Source, plan: HopPlan, given: Settings) -> list[Sample]:
    seed = _SEED if given.seed is None else given.seed
    if not source:
        count, snrs = given.windows or _PER_CLASS, given.snrs or DIGITAL_SNRS
        return generated_samples(
            [WindowSet(plan, (snr,), count, seed, given.varied, length=model.window) for snr in snrs]
        )
    given.refuse("is only for generated signals", "varied")
    if isinstance(source, ArrayWindows):
        return stored_samples(source, given.windows, given.snrs, seed, _MOST_FROM_FILE if source.files else None)
    recordings = [each for each in source if each.fields.get("fhadv:split") == "test"] or source
    windows = CaptureWindows(labelled_runs(recordings, model, given.origin), model.window)
    return stored_samples(windows, given.windows or _PER_CLASS, given.snrs, seed)


def _example(sweep: DigitalSweep) -> Callable[[], Any] | None:
    """BPNT-JSMA's if it is there, as the attack that saliency guides; at the PSR nearest the default."""
    attacks = [(name, attack) for name, attack in sweep.attacks if attack]
    if not attacks:
        return None
    _, attack = min(
        attacks, key=lambda pair: (pair[0] != "bpnt-jsma", abs((pair[1].psr_db or 0) - registry.DEFAULT_PSR_DB))
    )
    iq, labels, _, power = sweep.first_windows
    return partial(attack_example, sweep.models[0], iq, labels, attack, targets=sweep.target, signal_power=power)


def digital(
    models: Sequence[Model], listeners: Sequence[Model], source: Source, plan: HopPlan, given: Settings
) -> Experiment:
    given.refuse("needs --over-air", "bursts", "trials", "patterns", "radio_rate", "air")
    attacks: list[tuple[str, Attack | None]] = [(NO_ATTACK, None)]
    seed = given.seed or 0 if source else 0  # generated signals differ by their seed already
    for method, options in given.chosen(DIGITAL_METHODS, DIGITAL):
        attacks += [(registry.name_of(method), make_attack(method, psr, seed=seed, **options)) for psr in given.psrs]
    sweep = DigitalSweep(models, attacks, _samples(models[0], source, plan, given), listeners, given.target)

    def run(runner: Runner) -> Report:
        findings, rows = model_warnings(models, sweep.first_windows.iq), sweep.run(runner)
        drawable = not any(row.get("problem") for row in rows if row["model"] == models[0].name)
        labels = source.names if isinstance(source, ArrayWindows) else models[0].labels
        report = digital_report(rows, labels, _example(sweep) if drawable else None)
        report.warnings = [*findings, *row_warnings(rows)]
        return report

    used = {"snrs": [sample.snr_db for sample in sweep.samples], "seed": _SEED if given.seed is None else given.seed}
    used |= {"methods": list(dict.fromkeys(name for name, _ in attacks))}
    return Experiment(used, lambda: sweep.identity, run)


def hopping_over_air(models: Sequence[Model], listeners: Sequence[Model], plan: HopPlan, given: Settings) -> Experiment:
    given.refuse("is for digital attacks; over the air, --bursts sets how much is sent", "windows")
    given.refuse("is only for digital attacks", "varied", "target")
    given.refuse("is not available", "room", "patterns")
    methods = [StreamSettings(method, over_air=True, **options) for method, options in given.chosen(AIR_METHODS, AIR)]
    everyone = list(dict.fromkeys((*models, *listeners)))
    classical = [] if any(isinstance(model, RidgeListener) for model in everyone) else [RidgeListener(plan)]
    names = ("bursts", "trials", "seed", "radio_rate", "air")
    chosen = {name: value for name in names if (value := getattr(given, name)) is not None}
    sweep = OverAirSweep(models, methods, given.psrs, given.snrs or AIR_SNRS, [*listeners, *classical], plan, **chosen)

    def identity() -> dict[str, Any]:
        return {
            "model": [(model.name, behaviour(model)) for model in everyone],
            "listener": [len(models), [model.name for model in listeners]],
            "attack": [(method, method.files) for method in methods],
            "psr": sweep.psrs,
            "snr": sweep.snrs,
            **{name.replace("_", " "): getattr(sweep, name) for name in ("plan", *names)},
        }

    channel = "GNU Radio's channel model" if given.air else "our channel"
    used = {name: getattr(sweep, name) for name in ("snrs", "bursts", "trials", "seed")}
    used |= {"methods": [method.name for method in methods]}
    return Experiment(used, identity, lambda runner: over_air_report(sweep.run(runner), plan.labels, channel))
