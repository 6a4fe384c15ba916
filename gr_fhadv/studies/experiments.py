"""The three kinds of evaluation: digital, over the air for a hop plan's bursts, and for any other windows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from gr_fhadv.attacks.air.window_channel import WindowChannel
from gr_fhadv.attacks.air.windows import WindowNoise
from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.iterative import IterativeAttack
from gr_fhadv.attacks.registry import AIR, DEFAULT_PSR_DB, DIGITAL, name_of
from gr_fhadv.attacks.settings import StreamSettings, make_attack
from gr_fhadv.datasets.arrays import ArrayWindows
from gr_fhadv.datasets.generated import WindowSet, take
from gr_fhadv.datasets.labelled import CaptureWindows, labelled_runs
from gr_fhadv.datasets.sources import Source
from gr_fhadv.errors import require
from gr_fhadv.evaluation.digital import DigitalSweep
from gr_fhadv.evaluation.example import Example, attack_example
from gr_fhadv.evaluation.over_air import OverAirSweep
from gr_fhadv.evaluation.rows import NO_ATTACK, Row
from gr_fhadv.evaluation.runner import Runner
from gr_fhadv.evaluation.samples import cleanest_sample, generated_samples, stored_samples
from gr_fhadv.evaluation.windows_over_air import WindowAirSweep
from gr_fhadv.models.base import Model
from gr_fhadv.models.behaviour import behaviour
from gr_fhadv.models.ridge import RidgeListener
from gr_fhadv.reports.layouts import digital_report, over_air_report, windows_over_air_report
from gr_fhadv.reports.report import Report
from gr_fhadv.studies.settings import Settings
from gr_fhadv.studies.warnings import model_warnings, row_warnings
from gr_fhadv.waveform.plan import HopPlan

_DIGITAL_METHODS, _AIR_METHODS = ("fgsm", "pgd", "bpnt-jsma", "strongest"), ("bpnt-jsma",)
_DIGITAL_SNRS, _WINDOW_SNRS, _ROOM_SNRS = (-10.0, 0.0, 10.0), (0.0, 10.0, 20.0), (10.0,)
_CABLE_SNRS = (-26.0, -24.0, -10.0, 0.0, 10.0, 20.0)  # the friendly link begins to fail at the first two
_SEED = 1000  # no shipped model was trained or tuned on it
_PER_CLASS = 10
_MOST_FROM_FILE, _MOST_SENT_FROM_FILE = 10_000, 1000  # these give an accuracy to 1% and 3%


class Experiment(NamedTuple):
    """settings: the defaults that were used. identity: gives all that decides the results. run: makes the report."""

    settings: Mapping[str, Any]
    identity: Callable[[], Mapping[str, Any]]
    run: Callable[[Runner], Report]


def _stored(
    model: Model, source: Source, given: Settings, most: int
) -> tuple[ArrayWindows | CaptureWindows, dict[str, Any]]:
    """The source's windows, and the keywords for choosing among them. most: by default, from a file of arrays."""
    given.refuse("is only for generated signals", "varied")
    if isinstance(source, ArrayWindows):
        return source, {"per_class": given.windows, "total": most if source.files else None}
    recordings = [each for each in source if each.fields.get("fhadv:split") == "test"] or source
    windows = CaptureWindows(labelled_runs(recordings, model, given.origin), model.window)
    return windows, {"per_class": given.windows or _PER_CLASS}


def _on_windows(
    sweep: DigitalSweep, source: Source, lay_out: Callable[[list[Row], Sequence[str]], Report], **used: Any
) -> Experiment:
    def run(runner: Runner) -> Report:
        findings = model_warnings(sweep.models, sweep.first_windows.iq)
        labels = source.names if isinstance(source, ArrayWindows) else sweep.models[0].labels
        report = lay_out(sweep.run(runner), labels)
        report.warnings = [*findings, *row_warnings(report.tables["summary"].rows)]
        return report

    methods = list(dict.fromkeys(name for name, _ in sweep.attacks))
    return Experiment({"methods": methods, **used}, lambda: sweep.identity, run)


def _example(sweep: DigitalSweep, rows: Sequence[Row]) -> Callable[[], Example] | None:
    """On the first model, at the PSR nearest the default; by BPNT-JSMA if it is there, as saliency guides it."""
    model = sweep.models[0]
    failed = {row["attack"] for row in rows if row["model"] == model.name and row.get("problem")}
    attacks = [(name, attack) for name, attack in sweep.attacks if attack and name not in failed]
    attacks.sort(key=lambda pair: (pair[0] != "bpnt-jsma", abs((pair[1].psr_db or 0) - DEFAULT_PSR_DB)))
    if not attacks:
        return None
    iq, labels, _, power = sweep.first_windows
    return partial(attack_example, model, iq, labels, attacks[0][1], targets=sweep.target, signal_power=power)


def digital(
    models: Sequence[Model], listeners: Sequence[Model], source: Source, plan: HopPlan, given: Settings
) -> Experiment:
    given.refuse("needs --over-air", "bursts", "trials", "patterns", "key", "radio_rate", "air")
    seed = _SEED if given.seed is None else given.seed
    attacks: list[tuple[str, Attack | None]] = [(NO_ATTACK, None)]
    for method, options in given.chosen(_DIGITAL_METHODS, DIGITAL):
        options |= given.given("seed") if source else {}  # generated signals differ by their seed already
        attacks += [(name_of(method), make_attack(method, psr, **options)) for psr in given.psrs]
    if source:
        windows, choice = _stored(models[0], source, given, _MOST_FROM_FILE)
        samples = stored_samples(windows, snrs=given.snrs, seed=seed, **choice)
    else:
        one = WindowSet(plan, (), given.windows or _PER_CLASS, seed, given.varied, length=models[0].window)
        samples = generated_samples([replace(one, snrs=(snr,)) for snr in given.snrs or _DIGITAL_SNRS])
    sweep = DigitalSweep(models, attacks, samples, listeners, given.target)

    def lay_out(rows: list[Row], labels: Sequence[str]) -> Report:
        return digital_report(rows, labels, _example(sweep, rows))

    return _on_windows(sweep, source, lay_out, snrs=[sample.snr_db for sample in samples], seed=seed)


def windows_over_air(
    models: Sequence[Model], listeners: Sequence[Model], source: Source, given: Settings
) -> Experiment:
    require(
        isinstance(source, ArrayWindows) or models[0].plan is None,
        "for a model with a hop plan, --over-air makes its own bursts; score a real capture with `fhadv score`",
    )
    given.refuse("is for a hop plan's bursts, not for your own windows", "bursts", "patterns", "key", "radio_rate")
    if not isinstance(given.air, WindowChannel):
        given.refuse("is for a hop plan's bursts, not for your own windows", "air")
    channel = replace(given.air if isinstance(given.air, WindowChannel) else WindowChannel(), **given.given("room"))
    snrs, seed = given.snrs or _WINDOW_SNRS, _SEED if given.seed is None else given.seed
    attacks: list[tuple[str, Attack | None]] = [(NO_ATTACK, None)]
    attacks += [("noise", WindowNoise(psr_db=psr, seed=seed)) for psr in given.psrs]
    for method, options in given.chosen(_AIR_METHODS, AIR):
        for psr in given.psrs if method != "noise" else ():
            attack = make_attack(method, psr, over_air=True, **options)
            assert isinstance(attack, IterativeAttack)
            attacks.append((name_of(method), replace(attack, channel=replace(channel, snr_db=(min(snrs), max(snrs))))))
    windows, choice = _stored(models[0], source, given, _MOST_SENT_FROM_FILE)
    samples = [cleanest_sample(windows, seed=seed, **choice)]
    sweep = WindowAirSweep(
        models, attacks, samples, listeners, given.target, channel, snrs, seed=seed, **given.given("trials")
    )
    way = "a room" if channel.room else f"noise and a carrier error of up to {channel.offset:g} cycles a sample"
    way += f", at any phase and shifted by up to {channel.timing:.0%} of their length"
    lay_out = partial(windows_over_air_report, channel=way)
    return _on_windows(sweep, source, lay_out, snrs=snrs, trials=sweep.trials, seed=seed)


def bursts_over_air(models: Sequence[Model], listeners: Sequence[Model], plan: HopPlan, given: Settings) -> Experiment:
    given.refuse("is for windows; over the air, --bursts sets how much is sent", "windows")
    given.refuse("is not for generated bursts over the air", "varied", "target")
    require(not isinstance(given.air, WindowChannel), "a WindowChannel is for your own windows, not for bursts")
    methods = [StreamSettings(method, over_air=True, **options) for method, options in given.chosen(_AIR_METHODS, AIR)]
    everyone = list(dict.fromkeys((*models, *listeners)))
    classical = [] if any(isinstance(model, RidgeListener) for model in everyone) else [RidgeListener(plan)]
    chosen = given.given("bursts", "trials", "seed", "radio_rate", "air", "room", "patterns", "key")
    snrs = given.snrs or (_ROOM_SNRS if given.room else _CABLE_SNRS)
    sweep = OverAirSweep(models, methods, given.psrs, snrs, [*listeners, *classical], plan, **chosen)
    used = {name: getattr(sweep, name) for name in ("snrs", "bursts", "trials", "seed")}

    def identity() -> dict[str, Any]:
        return (chosen | used) | {
            "model": [(model.name, behaviour(model)) for model in everyone],
            "listener": [len(models), [model.name for model in listeners]],
            "attack": [(method, method.files) for method in methods],
            "psr": given.psrs,
            "plan": plan,
        }

    def run(runner: Runner) -> Report:
        channel = "a room" if given.room else "GNU Radio's channel model" if given.air else "our channel"
        findings = model_warnings(models, take(WindowSet(plan, (10.0,), 1, _SEED, length=models[0].window), [0, 1]).iq)
        report = over_air_report(sweep.run(runner), plan.labels, channel)
        report.warnings = findings
        return report

    return Experiment(used | {"methods": [method.name for method in methods]}, identity, run)
